package report

import "time"

// Snapshot is a saved state of a cluster's datastore.
type Snapshot struct {
	Name string `json:"name"`
	// Node is the server that holds it.
	Node string `json:"node"`
	// Version is the k3s that the data belongs to.
	Version   string    `json:"version"`
	Datastore string    `json:"datastore"`
	Created   time.Time `json:"created,omitzero"`
	Size      int64     `json:"size"`
	// Restorable is false for one that k3s took by itself, whose version is not known.
	Restorable bool `json:"restorable"`
}

// Snapshots lists a cluster's, newest first.
type Snapshots struct {
	Snapshots []Snapshot `json:"snapshots"`
	Findings  []Finding  `json:"findings"`
}

// Certificate is one certificate of a node, or of the local kubeconfig if Node is empty.
type Certificate struct {
	Node     string    `json:"node"`
	File     string    `json:"file"`
	CA       bool      `json:"ca"`
	Expires  time.Time `json:"expires"`
	DaysLeft int       `json:"days_left"`
}

// Certificates lists a cluster's. Each finding is a fault.
type Certificates struct {
	Certificates []Certificate `json:"certificates"`
	Findings     []Finding     `json:"findings"`
}

// Target is a version that an upgrade could go to.
type Target struct {
	// Source is "inventory", or a channel's name.
	Source  string `json:"source"`
	Version string `json:"version"`
	// Error says why a channel could not be looked up.
	Error string `json:"error,omitempty"`
}

// Targets is what a cluster runs, and where it could go.
type Targets struct {
	// Running is the oldest version among the servers.
	Running string   `json:"running"`
	Targets []Target `json:"targets"`
}
