//go:build lab

package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

// logf writes a line in the format of k3s's logger.
func logf(level, format string, args ...any) {
	now := time.Now().UTC().Format(time.RFC3339)
	_, _ = fmt.Fprintf(os.Stderr, "time=%q level=%s msg=%q\n", now, level, fmt.Sprintf(format, args...))
}

func infof(format string, args ...any) { logf("info", format, args...) }

// await repeats try until it succeeds or the service ends. Like k3s it has no
// deadline. It starts quickly, slows down, and logs the cause every few seconds.
func await(ctx context.Context, what string, try func() error) error {
	start := time.Now()
	logged := start.Add(-3 * time.Second)
	for {
		err := try()
		if err == nil {
			return nil
		}
		if time.Since(logged) >= 5*time.Second {
			infof("Waiting %s: %v", what, err)
			logged = time.Now()
		}
		interval := 200 * time.Millisecond
		if time.Since(start) > 30*time.Second {
			interval = 2 * time.Second
		}
		if !pause(ctx, interval) {
			return context.Cause(ctx)
		}
	}
}

// pause waits, and reports whether the service still runs.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
