package k3s

import (
	"context"
	_ "embed"
	"errors"
	"strconv"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

//go:embed logs.sh
var logsScript string

// LogsCall prints a unit's journal as its log. since may be empty.
func LogsCall(unitName string, lines int, since string, follow bool) remote.Call {
	call := remote.Call{Script: remote.Script{Name: "k3s-logs", Body: logsScript}, Args: []string{unitName, strconv.Itoa(lines), since, "once"}}
	if follow {
		call.Args[3], call.Timeout = "follow", 365*24*time.Hour
	}
	return call
}

// Logs gives each line of the log of an observed member's k3s to line.
func (m *Member) Logs(ctx context.Context, lines int, since string, follow bool, line func(string)) error {
	switch {
	case !m.Answered:
		return m.Err
	case m.Err == nil && !m.Live.installed() && !follow:
		return errors.New("k3s is not installed; `k3deck apply` installs it")
	}
	call := LogsCall(m.unitName(), lines, since, follow)
	call.Log = line
	_, err := m.Host.Run(ctx, call)
	return err
}
