package sshhost

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

func (l localCarrier) shell(ctx context.Context, terminal remote.Terminal) (int, error) {
	cmd := exec.Command(cmp.Or(os.Getenv("SHELL"), "/bin/sh"))
	cmd.Dir, _ = os.UserHomeDir() // with no home, the current directory will do
	start := startOnPipes
	if terminal.Name != "" {
		start = startOnTerminal
	}
	input, output, err := start(cmd, terminal)
	if err != nil {
		return 0, fmt.Errorf("%s: cannot start a shell: %w; check $SHELL", l.place(), err)
	}
	defer closeFiles(input, output)
	defer func() { _ = cmd.Process.Signal(syscall.SIGHUP) }() // as sshd does; it may have ended
	go func() {
		_, _ = io.Copy(input, terminal.In)
		if input != output {
			closeFiles(input)
		}
	}()
	drained, ended := make(chan struct{}), make(chan ending, 1)
	go func() {
		_, _ = io.Copy(terminal.Out, output) // a terminal ends with an error
		close(drained)
	}()
	go func() {
		_ = cmd.Wait() // the status says it all
		select {
		case <-drained:
		case <-time.After(flushGrace): // a background job holds the output open
		}
		end := ending{status: cmd.ProcessState.ExitCode()}
		if end.status < 0 {
			end = ending{err: fmt.Errorf("%s: the shell was ended (%s); open another", l.place(), cmd.ProcessState)}
		}
		ended <- end
	}()
	return attend(ctx, ended, terminal.Resized, func(width, height int) {
		_ = pty.Setsize(output, localSize(width, height)) // a pipe has no size
	})
}

func startOnTerminal(cmd *exec.Cmd, terminal remote.Terminal) (input, output *os.File, err error) {
	cmd.Env = append(cmd.Environ(), "TERM="+terminal.Name)
	master, err := pty.StartWithSize(cmd, localSize(terminal.Width, terminal.Height))
	return master, master, err
}

func startOnPipes(cmd *exec.Cmd, _ remote.Terminal) (input, output *os.File, err error) {
	inRead, input, inErr := os.Pipe()
	output, outWrite, outErr := os.Pipe()
	defer closeFiles(inRead, outWrite)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inRead, outWrite, outWrite
	if err = cmp.Or(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeFiles(input, output)
	}
	return input, output, err
}

func localSize(width, height int) *pty.Winsize {
	return &pty.Winsize{Cols: uint16(cmp.Or(width, 80)), Rows: uint16(cmp.Or(height, 24))}
}
