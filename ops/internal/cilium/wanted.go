// Package cilium installs and upgrades Cilium as a Helm release, and judges its
// health as the official command does. docs/cilium.md has the facts behind it.
package cilium

import (
	"cmp"
	"strings"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/helm"
)

const (
	// VersionVariable turns the stage on.
	VersionVariable = "cilium_version"
	chartName       = "cilium"
	repository      = "https://helm.cilium.io"
)

// Variables names all that this package reads. Playbooks set cilium_cli_version, which is not needed.
var Variables = []string{VersionVariable, "cilium_values", "cilium_repository", "cilium_l2", "cilium_timeout", "cilium_cli_version"}

// Wanted is the Cilium that the inventory asks for.
type Wanted struct {
	// Version is empty if the inventory asks for none.
	Version string

	source helm.Source
	values helm.Values
	// timeout bounds the time in which a rollout may make no progress.
	timeout      time.Duration
	l2           *l2
	at, valuesAt inventory.Position
}

// Decode reads the cluster's variables.
func Decode(cluster *inventory.Cluster) (w Wanted, err error) {
	version, values := cluster.Var(VersionVariable), cluster.Var("cilium_values")
	w.at, w.valuesAt = version.Position(), values.Position()
	text, err := version.Text()
	if w.Version = strings.TrimPrefix(strings.TrimSpace(text), "v"); err == nil && w.Version != "" && !isVersion(w.Version) {
		err = version.Errorf("write it whole, as in 1.18.2", "it is not a version of Cilium")
	}
	var sourceErr, valuesErr, timeoutErr, l2Err error
	w.source, sourceErr = helm.DecodeRepository(cluster.Var("cilium_repository"), cluster.Dir, chartName, repository)
	w.values, valuesErr = helm.DecodeValues(values)
	w.timeout, timeoutErr = helm.DecodeTimeout(cluster.Var("cilium_timeout"))
	w.l2, l2Err = decodeL2(cluster.Var("cilium_l2"))
	return w, cmp.Or(err, sourceErr, valuesErr, timeoutErr, l2Err)
}

// Secrets lists what must never be shown.
func (w Wanted) Secrets() []string { return append(w.source.Secrets(), w.values.Secrets()...) }

func (w Wanted) options() helm.Options {
	options := helm.DefaultOptions()
	// After a `cilium config set`, a conflict would leave new agents on the old ConfigMap, and fail the rollback too.
	options.Timeout, options.ForceConflicts = w.timeout, true
	return options
}
