package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// An input is a file that shows on a terminal how far it has been read, and that a signal interrupts.
type input struct {
	ctx  context.Context
	file io.ReadCloser
	bar  *progressbar.ProgressBar // nil unless it is shown
}

func openInput(cmd *cobra.Command, path string) (*input, error) {
	if path == "-" {
		// A read from a terminal or a pipe can block, so it happens aside.
		piped, pipe := io.Pipe()
		context.AfterFunc(cmd.Context(), func() { pipe.CloseWithError(cmd.Context().Err()) })
		go func() {
			_, err := io.Copy(pipe, cmd.InOrStdin())
			pipe.CloseWithError(err)
		}()
		return &input{ctx: cmd.Context(), file: piped}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	in := &input{ctx: cmd.Context(), file: file}
	if info, err := file.Stat(); err == nil && info.Size() > 32<<10 && term.IsTerminal(int(os.Stderr.Fd())) {
		in.bar = progressbar.NewOptions64(info.Size(), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(printable(info.Name())),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return in, nil
}

func (in *input) Read(p []byte) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := in.file.Read(p)
	if in.bar != nil {
		_ = in.bar.Add(n) // A bar that cannot be drawn stops nothing.
	}
	return n, err
}

func (in *input) clear() {
	if in.bar != nil {
		_ = in.bar.Clear()
	}
}

func (in *input) close() {
	in.clear()
	in.file.Close()
}
