package report

import "slices"

// Pin says how firmly a reference names one image.
type Pin string

// A reference is floating if it has no tag, or one that is meant to move, such as latest or 7.
const (
	PinDigest   Pin = "digest"
	PinTag      Pin = "tag"
	PinFloating Pin = "floating"
)

// AWX is the result of a check: every image that the AWX operators will run.
type AWX struct {
	// Cluster is empty for a check of files alone.
	Cluster string `json:"cluster"`
	// Live is set if a cluster was read, so that Rendered and Running count.
	Live      bool          `json:"live"`
	Instances []AWXInstance `json:"instances"`
	Images    []AWXImage    `json:"images"`
	Findings  []Finding     `json:"findings"`
}

// Faulty reports an error among the findings, or a floating image.
func (a AWX) Faulty() bool {
	return Blocked(a.Findings) || slices.ContainsFunc(a.Images, func(image AWXImage) bool { return image.Pin == PinFloating })
}

// AWXInstance is one AWX object.
type AWXInstance struct {
	// Name is NAMESPACE/NAME, or the name alone where a file gives no namespace.
	Name string `json:"name"`
	// Operator is such as "awx 2.19.1". It is empty if there is none.
	Operator string `json:"operator"`
	// State is "ready", "working", "failing" or "not installed". It is empty unless a cluster was read.
	State   string `json:"state,omitempty"`
	Version string `json:"version,omitempty"`
	URL     string `json:"url,omitempty"`
}

// AWXImage is one image that an operator runs.
type AWXImage struct {
	// Role is app, redis, control-plane-ee, init, init-projects, postgres, job-ee, metrics, backup, operator or proxy.
	Role string `json:"role"`
	// Image is the reference that will run. It is empty if the operator's default is not known, or the reconcile fails.
	Image string `json:"image"`
	// Pin is PinFloating for an image that is unknown or invalid too.
	Pin Pin `json:"pin"`
	// Source is the field, operator variable or default behind it.
	Source string `json:"source"`
	// State is the one word that matters most: "invalid", "unknown", the Lookup if it failed, "drift", "moved", or else the Pin.
	State string `json:"state"`
	// Instance is the object that it belongs to, or for the operator's own images the namespace.
	Instance string `json:"instance"`
	// Name is that of a job's execution environment.
	Name string `json:"name,omitempty"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Containers says where it runs.
	Containers string `json:"containers"`

	// Declared is what the files or the inventory say, or without either the cluster's object. Image may add the cluster's digest to it.
	Declared string `json:"declared"`
	// Rendered is what the operator wrote into the workloads, and Running what the pods were started with.
	Rendered []string `json:"rendered,omitempty"`
	Running  []string `json:"running,omitempty"`
	// RunningDigests is what the nodes report for those pods.
	RunningDigests []string `json:"running_digests,omitempty"`
	// Drift says how the three differ.
	Drift string `json:"drift,omitempty"`

	// Lookup is "found", "gone", "denied", "rate-limited" or "unreachable". It is empty if no registry was asked.
	Lookup string `json:"lookup,omitempty"`
	// TagDigest is what the tag names today: the index, where there is one.
	TagDigest string `json:"tag_digest,omitempty"`
	// Moved is set for a pin whose tag now names another image.
	Moved bool `json:"moved,omitempty"`
	// Platforms is read only if there are nodes to compare it with.
	Platforms []string `json:"platforms,omitempty"`

	// Findings repeats those of the check that are about this image.
	Findings []Finding `json:"-"`
}

// AWXPins is what pinning would change.
type AWXPins struct {
	Pins  []AWXPin   `json:"pins"`
	Files []FileDiff `json:"files"`
	// With an error among the findings, nothing can be written.
	Findings []Finding `json:"findings"`
}

// AWXPin is one reference that changes.
type AWXPin struct {
	Role     string `json:"role"`
	Instance string `json:"instance"`
	Name     string `json:"name,omitempty"`
	From     string `json:"from"`
	To       string `json:"to"`
}

// FileDiff is a change to one of the user's files.
type FileDiff struct {
	File string `json:"file"`
	// Diff is in unified form.
	Diff string `json:"diff"`
}

// AWXDiagnosis is what is wrong with the AWX instances of a cluster.
type AWXDiagnosis struct {
	Cluster   string        `json:"cluster"`
	Instances []AWXInstance `json:"instances"`
	Findings  []Finding     `json:"findings"`
}

// Faulty reports any finding that is more than a note.
func (d AWXDiagnosis) Faulty() bool {
	return slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Severity != Note })
}

// AWXLogin is the first administrator's. Its password is not masked.
type AWXLogin struct {
	Instance string `json:"instance"`
	User     string `json:"user"`
	Password string `json:"password"`
	URL      string `json:"url"`
}

// AWXExport is a folder of manifests for GitOps.
type AWXExport struct {
	// Files lists those that were written. One that was right already is left out.
	Files    []string  `json:"files"`
	Findings []Finding `json:"findings"`
}
