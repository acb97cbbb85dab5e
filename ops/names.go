package ops

import (
	"io/fs"
	"os"
	"slices"

	"github.com/k3deck/k3deck/inventory"
)

// Stages names the stages of an apply, in their order.
func Stages() []string { return slices.Clone(applyStages) }

// DemoInventory reads the demo's inventory alone, which is far quicker than to start its fleet.
func DemoInventory() (*inventory.Fleet, error) {
	dir, err := os.MkdirTemp("", "k3deck-demo-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	files, _ := fs.Sub(demoInventory, "demo")
	if err := os.CopyFS(dir, files); err != nil {
		return nil, err
	}
	return inventory.Load(inventory.Options{Sources: []string{"inventory"}, Dir: dir, KeepEncrypted: true})
}
