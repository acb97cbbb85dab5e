package console

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Suspend stops this job until a shell continues it. The interface must have let go of the terminal.
//
// With no shell above, as under ssh -t, the system drops the signal. Bubble Tea's own suspend then waits forever.
func Suspend() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return err
	}
	select {
	case <-continued:
	case <-time.After(300 * time.Millisecond):
	}
	return nil
}
