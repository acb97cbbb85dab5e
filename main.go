// Command k3deck installs and runs k3s clusters from an Ansible inventory.
package main

import (
	"os"

	"github.com/k3deck/k3deck/tui"
)

func main() { os.Exit(tui.Main()) }
