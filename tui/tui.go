// Package tui is everything that a terminal sees of k3deck: its commands and
// its interface.
package tui

import (
	"os"

	"github.com/k3deck/k3deck/tui/internal/cli"
	"github.com/k3deck/k3deck/tui/internal/earlyterm"
)

// Main runs k3deck with the process's arguments, and returns its exit status.
func Main() int {
	earlyterm.Restore()
	return cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}
