package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/allot/allot/fsm"
)

// release is set by the linker for an archive. Otherwise the go command knows the version.
var release string

func version() string {
	if info, built := debug.ReadBuildInfo(); built {
		return cmp.Or(release, info.Main.Version)
	}
	return release
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version, and the newest data format that it reads", Args: arguments(cobra.NoArgs),
		Run: func(cmd *cobra.Command, _ []string) {
			say(cmd, "allot %s, data format %d, %s %s/%s", version(), fsm.Format, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
