package sim_test

import (
	"testing"

	"github.com/k3deck/k3deck/ops/internal/contract"
	"github.com/k3deck/k3deck/ops/internal/sim"
)

func TestSimulatedHostKeepsTheContract(t *testing.T) {
	fleet := sim.NewFleet()
	defer fleet.Close()
	contract.Check(t, fleet.Host("one", "192.0.2.11"), "https://mirror.example.com")
}
