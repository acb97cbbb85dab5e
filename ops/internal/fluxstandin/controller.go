package fluxstandin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
)

const requestAnnotation = "reconcile.fluxcd.io/requestedAt"

// Controller is the process in one of Flux's pods. Only one goroutine may call Step.
type Controller struct {
	// Part and Namespace are the values of PartVariable and RUNTIME_NAMESPACE, and Args are the container's.
	Part, Namespace string
	Args            []string
	API             API
	// Fetch and Artifacts are for PartSource, and Download is for PartKustomize.
	Fetch     Fetch
	Artifacts *Artifacts
	Download  func(url string) (files map[string]string, err error)
	// Lag is how long an object shows as in progress after a change or a request. It may be 0.
	Lag time.Duration
	// Retry is the first pause after a failure that may pass. It doubles, up to the object's interval.
	Retry time.Duration
	// Log gets a line for each new outcome.
	Log io.Writer

	known map[types.UID]*memory
}

// memory is what a controller keeps of an object.
type memory struct {
	object *object
	// inputs is what the last run depended on, besides the object.
	inputs   string
	due      time.Time
	lagging  bool
	failures int
}

// duty is what a controller does for each object of a kind.
type duty struct {
	kind      kind
	reconcile func(*Controller, *object) outcome
	// inputs and finalize may be nil.
	inputs   func(*Controller, *object) string
	finalize func(*Controller, *object) error
}

var duties = map[string][]duty{
	PartSource: {
		{gitRepositories, (*Controller).fetchRepository, nil, nil},
		{helmRepositories, (*Controller).indexCharts, nil, nil},
		{helmCharts, (*Controller).pullChart, (*Controller).sourceRevision, nil},
	},
	PartKustomize: {{kustomizations, (*Controller).applyFolder, (*Controller).folderInputs, (*Controller).pruneAll}},
	PartHelm:      {{helmReleases, (*Controller).release, (*Controller).chartState, (*Controller).removeChart}},
}

// outcome is the condition Ready, and the other fields of the status that change.
type outcome struct {
	ready, reason, message string
	status                 fields
	// mayPass brings the next try forward. stalled marks a failure that only a new spec mends.
	mayPass, stalled bool
}

func succeeded(reason string, status fields, format string, args ...any) outcome {
	return outcome{ready: "True", reason: reason, message: fmt.Sprintf(format, args...), status: status}
}

func failed(reason, format string, args ...any) outcome {
	return outcome{ready: "False", reason: reason, message: fmt.Sprintf(format, args...)}
}

func (o outcome) retried() outcome { o.mayPass = true; return o }
func (o outcome) stalls() outcome  { o.stalled = true; return o }

// Step does all that is due. Call it after any change in the cluster, or every second, and at wake unless that is zero.
// An error is one of the API's, and the next Step tries again.
func (c *Controller) Step(now time.Time) (wake time.Time, err error) {
	if c.known == nil {
		c.known = map[types.UID]*memory{}
	}
	for _, d := range duties[c.Part] {
		err = errors.Join(err, c.perform(d, now))
	}
	for _, m := range c.known {
		if m.due.After(now) && (wake.IsZero() || m.due.Before(wake)) {
			wake = m.due
		}
	}
	return wake, err
}

func (c *Controller) perform(d duty, now time.Time) error {
	objects, err := c.API.List(d.kind)
	if err != nil {
		return err
	}
	for uid, m := range c.known {
		if m.object.GetKind() != d.kind.Kind || slices.ContainsFunc(objects, func(o object) bool { return o.GetUID() == uid }) {
			continue
		}
		// This stands in for a finalizer, and so misses what is deleted while the controller is down.
		if delete(c.known, uid); d.finalize != nil && !isIgnored(m.object) {
			err = errors.Join(err, d.finalize(c, m.object))
		}
	}
	for _, o := range objects {
		if o.GetNamespace() == c.Namespace || c.argument("--watch-all-namespaces") != "false" {
			err = errors.Join(err, c.visit(d, &o, now))
		}
	}
	return err
}

func (c *Controller) argument(name string) (value string) {
	for _, argument := range c.Args {
		if text, found := strings.CutPrefix(argument, name+"="); found {
			value = strings.ReplaceAll(text, "$(RUNTIME_NAMESPACE)", c.Namespace)
		}
	}
	return value
}

// isIgnored holds for what is suspended, and for a HelmRepository that has no index.
func isIgnored(o *object) bool {
	return valueAt(o.Object, "spec", "suspend") == true || textAt(o.Object, "spec", "type") == "oci"
}

func (c *Controller) visit(d duty, o *object, now time.Time) error {
	inputs, request := "", o.GetAnnotations()[requestAnnotation]
	if d.inputs != nil {
		inputs = d.inputs(c, o)
	}
	m := cmp.Or(c.known[o.GetUID()], &memory{inputs: inputs})
	m.object, c.known[o.GetUID()] = o, m
	changed := readiness(o) == nil || inputs != m.inputs || request != "" && request != textAt(o.Object, "status", "lastHandledReconcileAt")
	switch {
	case isIgnored(o):
		m.due, m.lagging = time.Time{}, false
		return nil
	case changed && !m.lagging && c.Lag > 0:
		m.due, m.lagging = now.Add(c.Lag), true
		return c.report(d.kind, o, outcome{ready: "Unknown", reason: "Progressing", message: "Reconciliation in progress"}, now)
	case now.Before(m.due) && (m.lagging || !changed):
		return nil
	}
	result := d.reconcile(c, o)
	if result.message != readiness(o)["message"] {
		fmt.Fprintf(c.Log, "%s\n", encode(fields{"ts": now.UTC(), "controllerKind": d.kind.Kind, "namespace": o.GetNamespace(), "name": o.GetName(), "msg": result.message}))
	}
	if err := c.report(d.kind, o, result, now); err != nil {
		return err
	}
	m.inputs, m.lagging, m.due = inputs, false, now.Add(c.pause(m, result))
	return nil
}

// pause is the time until the next run.
func (c *Controller) pause(m *memory, result outcome) time.Duration {
	interval := cmp.Or(durationOf(m.object, "interval"), time.Minute)
	if result.mayPass {
		m.failures++
		return min(interval, c.Retry<<min(m.failures-1, 10))
	}
	if m.failures = 0; result.ready != "True" {
		return cmp.Or(durationOf(m.object, "retryInterval"), interval)
	}
	return interval
}

func (c *Controller) report(k kind, o *object, result outcome, now time.Time) error {
	since := timestamp(now)
	if old := readiness(o); old["status"] == result.ready && old["message"] == result.message {
		since = textAt(old, "lastTransitionTime")
	}
	condition := func(name, truth, reason string) fields {
		return fields{"type": name, "status": truth, "reason": reason, "message": result.message, "observedGeneration": o.GetGeneration(), "lastTransitionTime": since}
	}
	conditions := []fields{condition("Ready", result.ready, result.reason)}
	// The status's own generation stays behind for as long as the controller tries again.
	status := fields{"observedGeneration": o.GetGeneration()}
	if result.stalled {
		conditions = append(conditions, condition("Stalled", "True", result.reason))
	} else if result.ready != "True" {
		conditions = append(conditions, condition("Reconciling", "True", map[string]string{"False": "ProgressingWithRetry", "Unknown": "Progressing"}[result.ready]))
		status["observedGeneration"] = cmp.Or(valueAt(o.Object, "status", "observedGeneration"), any(-1))
	}
	if request := o.GetAnnotations()[requestAnnotation]; request != "" && result.ready != "Unknown" {
		status["lastHandledReconcileAt"] = request
	}
	status["conditions"] = conditions
	maps.Copy(status, result.status)
	return unlessGone(c.API.PatchStatus(k, o.GetNamespace(), o.GetName(), encode(fields{"status": status})))
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}
