package sshhost

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/k3deck/k3deck/ops/internal/remote/shell"
)

// localCarrier serves ansible_connection: local.
type localCarrier struct{ pool *Pool }

func (localCarrier) id() string    { return "local" }
func (localCarrier) place() string { return "this machine" }
func (localCarrier) isRoot() bool  { return os.Geteuid() == 0 }

func (l localCarrier) start(_ context.Context, command string) (shell.Process, func(), error) {
	child, err := startChild(command, "/")
	if err != nil {
		return shell.Process{}, nil, fmt.Errorf("%s: cannot start a shell: %w", l.place(), err)
	}
	wait := func() (int, error) {
		if err := await(l.pool.ctx, child.exited); err != nil {
			return 0, err
		}
		return child.status, nil
	}
	// As over SSH, a script that is left behind is not killed in the middle of a change.
	return shell.Process{Stdin: child.stdin, Stdout: child.stdout, Stderr: child.stderr, Wait: wait}, child.closePipes, nil
}

func (l localCarrier) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: defaultConnectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; check that the service is running", l.place(), err)
	}
	return conn, nil
}
