// Package tui is everything that a terminal sees of k3deck: its commands and
// its interface.
package tui

import (
	"log/slog"
	"os"

	"k8s.io/klog/v2"

	"github.com/k3deck/k3deck/tui/internal/cli"
	"github.com/k3deck/k3deck/tui/internal/earlyterm"
)

// Main runs k3deck with the process's arguments, and returns its exit status.
func Main() int {
	earlyterm.Restore()
	silenceLibraries()
	return cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// silenceLibraries drops what Helm and client-go log, which would garble the screen, unmasked.
func silenceLibraries() {
	silent := slog.New(slog.DiscardHandler)
	slog.SetDefault(silent) // which package log then writes to as well
	klog.SetSlogLogger(silent)
}
