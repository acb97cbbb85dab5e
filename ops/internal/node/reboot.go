package node

import (
	"context"
	_ "embed"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
)

//go:embed reboot.sh
var rebootScript string

const rebootTimeout = 15 * time.Minute

// RebootCall reboots the host ("now"), or only tells which boot it is in ("look").
func RebootCall(when string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "node-reboot", Body: rebootScript}, Args: []string{when}, Timeout: 20 * time.Second}
}

// Reboot returns once the host answers from a new boot, with the time, by its clock, at which it went down.
func Reboot(ctx context.Context, task *run.Task, host remote.Host) (since string, err error) {
	before, err := remote.Do(ctx, host, RebootCall("now"))
	if err != nil {
		return "", err
	}
	defer task.ExpectOutage()(ctx)
	return before.Get("now"), task.Await(ctx, rebootTimeout, func(ctx context.Context) (string, error) {
		switch now, err := remote.Do(remote.WithoutQuestions(ctx), host, RebootCall("look")); {
		case err != nil:
			return "the host to come back", nil
		case now.Get("boot") == before.Get("boot"):
			return "the host to go down", nil
		}
		return "", nil
	})
}
