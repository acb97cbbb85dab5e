//go:build lab

package lab

import (
	"testing"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/contract"
	"github.com/k3deck/k3deck/ops/internal/remote/sshhost"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

func TestRealHostKeepsTheContract(t *testing.T) {
	reset(t, 1)
	p := newProject(t)
	t.Setenv("HOME", p.home)
	t.Setenv("SSH_AUTH_SOCK", "")
	fleet, err := inventory.Load(inventory.Options{Dir: p.dir})
	if err != nil {
		t.Fatal(err)
	}
	pool := sshhost.NewPool(sshhost.Options{Secrets: &secret.Masker{}})
	defer pool.Close()
	host, _, err := pool.Host(fleet.Clusters[0], fleet.Clusters[0].Nodes[0])
	if err != nil {
		t.Fatal(err)
	}
	contract.Check(t, host, nodeMirror)
}
