package remote

import (
	"context"
	"io"
)

// Terminal is the operator's terminal, lent to a shell on a host.
type Terminal struct {
	In  io.Reader
	Out io.Writer
	// Name is the value of TERM. If it is empty, the shell gets no terminal, as with `ssh -T`.
	Name          string
	Width, Height int
	// Resized gives each new width and height. It may be nil.
	Resized <-chan [2]int
}

// Interactive is a Host that can give the operator a shell.
type Interactive interface {
	// Shell runs the log-in user's own shell until it ends, and returns its exit
	// status. A read of In may still be pending when it returns.
	Shell(ctx context.Context, terminal Terminal) (int, error)
}
