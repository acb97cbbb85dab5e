package node

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
)

//go:embed exec.sh
var execScript string

// CommandCall runs the operator's own command line. Both of its outputs are its log.
func CommandCall(command string, timeout time.Duration) remote.Call {
	return remote.Call{Script: remote.Script{Name: "node-exec", Body: execScript}, Args: []string{command}, Timeout: timeout}
}

// RunCommand runs a command line for a step.
func RunCommand(ctx context.Context, task *run.Task, host remote.Host, command string, timeout time.Duration) error {
	err := Exec(ctx, task, host, CommandCall(command, timeout))
	if failed := (*remote.ScriptError)(nil); errors.As(err, &failed) {
		return fmt.Errorf("exit status %d", failed.Status)
	}
	return err
}
