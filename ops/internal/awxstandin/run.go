package awxstandin

import (
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// role is what the operator does for each object of a kind.
type role struct {
	name  string
	kind  kind
	tasks []task
}

// dependent is an object that a run has written, and that the operator watches.
type dependent struct {
	kind kind
	name string
}

// run is the current or last run of a role for one object.
type run struct {
	*Operator
	role role
	now  time.Time
	// object is as it was when the run began. Later edits, in latest, wait for the next run.
	object, latest *unstructured.Unstructured
	name           string
	spec           fields
	conditions     map[string]fields

	running bool
	// next is the task at work, since that time.
	next  int
	since time.Time
	// due is the end of the task's wait or, between runs, the start of the next.
	due      time.Time
	failures int
	written  map[dependent]string

	// These are found by one task for the later ones.
	app, cache, version         string
	adminSecret, databaseSecret string
	managed                     bool
	// webImage is that of the web pod which the run has asked for its version.
	webImage *string
}

var errTimedOut = errors.New("timed out")

// wait has the task called again until it is done, or fails it after limit.
func (r *run) wait(done bool, limit time.Duration) error {
	if r.due = r.since.Add(limit); done {
		return nil
	} else if r.now.Before(r.due) {
		return errWaiting
	}
	return errTimedOut
}

// outdated reports a change that calls for another run.
func (r *run) outdated() bool {
	if r.object == nil || r.object.GetGeneration() != r.latest.GetGeneration() {
		return true
	}
	for d, written := range r.written {
		if live, err := r.get(d.kind, d.name); err == nil && revisionOf(live) != written {
			return true
		}
	}
	if r.webImage == nil {
		return false
	}
	pod, _ := r.webPod()
	return pod != nil && imageOf(pod.Object, r.name+"-web", "spec") != *r.webImage
}

// revisionOf changes with an object's spec or data, and not with its status.
func revisionOf(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	return fmt.Sprint(object.GetUID(), object.GetGeneration(), object.Object["data"])
}

// imageOf finds a container's image in the pod spec at path.
func imageOf(object fields, container string, path ...string) string {
	for _, item := range itemsAt(object, append(path, "containers")...) {
		if item["name"] == container {
			return textAt(item, "image")
		}
	}
	return ""
}

func (r *run) text(path ...string) string { return textAt(r.spec, path...) }

func (r *run) items(field string) []fields { return itemsAt(r.spec, field) }

// get returns nil for an object that is not there.
func (r *run) get(k kind, name string) (*unstructured.Unstructured, error) {
	if name == "" {
		return nil, nil
	}
	object, err := r.API.Get(k.GroupVersionResource, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

func (r *run) remove(k kind, name string) error {
	if err := r.API.Delete(k.GroupVersionResource, name); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (r *run) setStatus(status fields) error {
	return r.API.Patch(r.role.kind.GroupVersionResource, r.name, encode(fields{"status": status}), "status")
}

const labelPrefix = "app.kubernetes.io/"

// labels returns those that every object has, and the given keys and values.
func (r *run) labels(more ...string) fields {
	labels := fields{labelPrefix + "part-of": r.name, labelPrefix + "managed-by": "awx-operator", labelPrefix + "component": "awx",
		labelPrefix + "operator-version": r.Getenv("OPERATOR_VERSION")}
	for i := 0; i < len(more); i += 2 {
		labels[labelPrefix+more[i]] = more[i+1]
	}
	return labels
}

// write applies an object. body may have metadata of its own.
func (r *run) write(k kind, name string, owned bool, body fields) (*unstructured.Unstructured, error) {
	metadata := fields{"name": name, "namespace": r.object.GetNamespace(), "labels": r.labels()}
	if owned {
		metadata["ownerReferences"] = []fields{{"apiVersion": r.object.GetAPIVersion(), "kind": r.role.kind.name, "name": r.name, "uid": r.object.GetUID()}}
	}
	own, _ := body["metadata"].(fields)
	maps.Copy(metadata, own)
	body["apiVersion"], body["kind"], body["metadata"] = k.GroupVersion().String(), k.name, metadata
	object := &unstructured.Unstructured{}
	must(object.UnmarshalJSON(encode(body)))
	return r.API.Apply(k.GroupVersionResource, object)
}

// apply writes an object that goes with its owner, and that the operator puts back if it is edited.
func (r *run) apply(k kind, name string, body fields) error {
	live, err := r.write(k, name, true, body)
	if err == nil {
		r.written[dependent{k, name}] = revisionOf(live)
	}
	return err
}

// create writes an object only if it is not there.
func (r *run) create(k kind, name string, owned bool, body fields) error {
	live, err := r.get(k, name)
	if live == nil && err == nil {
		_, err = r.write(k, name, owned, body)
	}
	return err
}

// claimSpec leaves the class out if there is none, so that the cluster's default applies.
func claimSpec(mode, size, class string) fields {
	spec := fields{"accessModes": []string{mode}, "resources": fields{"requests": fields{"storage": size}}}
	if class != "" {
		spec["storageClassName"] = class
	}
	return spec
}
