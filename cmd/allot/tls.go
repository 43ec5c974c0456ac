package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/security"
)

func tlsCommand() *cobra.Command {
	var dir string
	var hosts []string
	cmd := &cobra.Command{
		Use:   "init --dir DIR [--host NAME_OR_IP]... NODE...",
		Short: "Make a CA, and a certificate for each node",
		Long: `Write ca.pem and ca-key.pem, and NODE.pem and NODE-key.pem for each node. A
certificate is good for the node's name, localhost, 127.0.0.1, ::1 and each --host.

Run again, it uses the same CA and makes what is missing. It overwrites no file.`,
		Example: "  allot tls init --dir tls n1 n2 n3\n  allot tls init --dir tls --host 10.0.0.4 --host allot.example.com n4",
		Args:    arguments(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if dir == "" {
				return usageError(cmd, errors.New("dir: a directory is required"))
			}
			pairs, err := security.Issue(dir, nodes, hosts)
			for _, pair := range pairs {
				verb := "Wrote"
				if pair.Kept {
					verb = "Kept"
				}
				fmt.Fprintln(cmd.OutOrStdout(), verb, printable(pair.Cert), "and", printable(pair.Key))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the `directory` for the files (required)")
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "a further DNS `name` or IP address by which clients reach these nodes; may be repeated")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	return parentCommand("tls", "Make certificates", cmd)
}
