package report

import (
	"slices"
	"time"
)

// Flux is what a cluster's API says of Flux.
type Flux struct {
	Cluster   string `json:"cluster"`
	Installed bool   `json:"installed"`
	Version   string `json:"version"`
	// Controllers and Objects are empty unless it is installed.
	Controllers []FluxController `json:"controllers"`
	// Objects has the sources, then the Kustomizations, then the HelmReleases.
	Objects  []FluxObject `json:"objects"`
	Findings []Finding    `json:"findings"`
}

// Healthy reports whether every controller is ready, no object has failed, and no finding is an error.
func (f Flux) Healthy() bool {
	return !Blocked(f.Findings) &&
		!slices.ContainsFunc(f.Controllers, func(c FluxController) bool { return !c.Ready }) &&
		!slices.ContainsFunc(f.Objects, func(o FluxObject) bool { return o.State == FluxFailed })
}

// FluxController is one of Flux's Deployments.
type FluxController struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Error says why it is not ready.
	Error string `json:"error"`
}

// The values of FluxObject.State.
const (
	FluxReady       = "ready"
	FluxReconciling = "reconciling"
	// FluxWaiting is an object whose dependency is not ready.
	FluxWaiting   = "waiting"
	FluxFailed    = "failed"
	FluxSuspended = "suspended"
)

// FluxObject is a source, a Kustomization or a HelmRelease.
type FluxObject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State     string `json:"state"`
	// Revision is the last one that was fetched or applied, such as main@sha1:HASH or a chart's version.
	Revision string `json:"revision"`
	// Source is a source's address, or the ID of the object that this one takes its files from.
	Source string `json:"source"`
	// Path is a Kustomization's folder, or a chart's name.
	Path string `json:"path"`
	// Message is the controller's last word. Error repeats it if the object has failed.
	Message string `json:"message"`
	Error   string `json:"error"`
	// Since is when it last turned ready, or stopped being so.
	Since time.Time `json:"since,omitzero"`
}

// ID is KIND/NAMESPACE/NAME.
func (o FluxObject) ID() string { return o.Kind + "/" + o.Namespace + "/" + o.Name }

// DeployKey is the public half of the key with which Flux reads its repository.
type DeployKey struct {
	Cluster string `json:"cluster"`
	// URL is empty while the bootstrap waits for the key.
	URL string `json:"url"`
	// Key is a line for authorized_keys.
	Key         string `json:"key"`
	Fingerprint string `json:"fingerprint"`
}
