package report

import "time"

// Release is the newest revision of a Helm release, or an entry of
// helm_releases that is not installed.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Revision
	// Manager is "inventory", "flux", "k3s", or empty for one that was installed by hand.
	Manager string `json:"manager"`
	// Error says why the release failed, or that it is pending.
	Error string `json:"error"`
}

// ID is NAMESPACE/NAME.
func (r Release) ID() string { return r.Namespace + "/" + r.Name }

// ReleaseNotInstalled is the State of a release that only the inventory has.
const ReleaseNotInstalled = "not-installed"

// Revision is one install, upgrade or rollback of a release.
type Revision struct {
	Number int `json:"revision"`
	// State is Helm's own, such as deployed, superseded, failed or pending-upgrade.
	State       string    `json:"state"`
	Chart       string    `json:"chart"`
	Version     string    `json:"version"`
	AppVersion  string    `json:"app_version"`
	Updated     time.Time `json:"updated,omitzero"`
	Description string    `json:"description"`
}

// Releases lists a cluster's, by namespace and name.
type Releases struct {
	Releases []Release `json:"releases"`
	Findings []Finding `json:"findings"`
}

// ReleaseDetail is all that is shown of one release.
type ReleaseDetail struct {
	Release
	// Values is the YAML of the values that were given, without the chart's own.
	Values string `json:"values"`
	// History is newest first.
	History []Revision `json:"history"`
}
