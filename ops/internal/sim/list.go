package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

func (in *apiCall) metadataOnly() bool {
	return strings.Contains(in.Header.Get("Accept"), "as=PartialObjectMetadata")
}

// present gives an object the form and version that were asked for.
func (in *apiCall) present(o object) any {
	if in.metadataOnly() {
		partial := meta.AsPartialObjectMetadata(o)
		partial.TypeMeta = metav1.TypeMeta{Kind: "PartialObjectMetadata", APIVersion: "meta.k8s.io/v1"}
		return partial
	}
	if custom, ok := o.(*unstructured.Unstructured); ok {
		shown := maps.Clone(custom.Object)
		shown["apiVersion"] = in.kind.in(in.version).GroupVersion().String()
		return shown
	}
	return o
}

func selectable(o object) fields.Set {
	set := fields.Set{"metadata.name": o.GetName(), "metadata.namespace": o.GetNamespace()}
	switch o := o.(type) {
	case *corev1.Pod:
		set["spec.nodeName"], set["status.phase"] = o.Spec.NodeName, string(o.Status.Phase)
	case *corev1.Secret:
		set["type"] = string(o.Type)
	case *corev1.Service:
		set["spec.type"] = string(o.Spec.Type)
	case *corev1.Event:
		about := o.InvolvedObject
		set["involvedObject.name"], set["involvedObject.kind"], set["involvedObject.uid"], set["type"] = about.Name, about.Kind, string(about.UID), o.Type
	}
	return set
}

func (in *apiCall) selector() (func(object) bool, error) {
	byLabel, err := labels.Parse(in.param("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(in.param("fieldSelector"))
	if err != nil {
		return nil, err
	}
	for _, term := range byField.Requirements() {
		if !selectable(in.kind.empty()).Has(term.Field) {
			return nil, apierrors.NewBadRequest("field label not supported: " + term.Field)
		}
	}
	return func(o object) bool {
		return o != nil && (in.namespace == "" || o.GetNamespace() == in.namespace) &&
			byLabel.Matches(labels.Set(o.GetLabels())) && (byField.Empty() || byField.Matches(selectable(o)))
	}, nil
}

func (c *cluster) list(in *apiCall) (any, error) {
	selects, err := in.selector()
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(all[object](&c.store, in.kind.GroupResource), func(o object) bool { return !selects(o) })
	if watching, _ := strconv.ParseBool(in.param("watch")); watching {
		return c.watch(in, selects, found)
	}
	items := []any{}
	for _, o := range found {
		items = append(items, in.present(o))
	}
	apiVersion, name := in.kind.in(in.version).ToAPIVersionAndKind()
	if in.metadataOnly() {
		apiVersion, name = "meta.k8s.io/v1", "PartialObjectMetadata"
	}
	return map[string]any{"apiVersion": apiVersion, "kind": name + "List", "metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(c.version)}, "items": items}, nil
}

func (c *cluster) watch(in *apiCall, selects func(object) bool, present []object) (any, error) {
	s := in.stream()
	send := func(what watch.EventType, o any) {
		_ = json.NewEncoder(&s.pending).Encode(map[string]any{"type": what, "object": o})
	}
	seen, _ := strconv.Atoi(in.param("resourceVersion"))
	asList := in.param("sendInitialEvents") == "true"
	if seen == 0 || asList {
		seen = c.version
		for _, o := range present {
			send(watch.Added, in.present(o))
		}
	}
	if asList {
		mark := in.kind.empty()
		mark.GetObjectKind().SetGroupVersionKind(in.kind.in(in.version))
		mark.SetResourceVersion(strconv.Itoa(seen))
		mark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		send(watch.Bookmark, in.present(mark))
	}
	s.fill = func() bool {
		if seen > c.version || c.version-seen > len(c.history) {
			send(watch.Error, statusOf(apierrors.NewResourceExpired("too old resource version")))
			return false
		}
		for _, r := range c.history[len(c.history)-(c.version-seen):] {
			switch seen++; {
			case r.resource != in.kind.GroupResource:
			case selects(r.after) && selects(r.before):
				send(watch.Modified, in.present(r.after))
			case selects(r.after):
				send(watch.Added, in.present(r.after))
			case selects(r.before):
				last := r.before.DeepCopyObject().(object)
				last.SetResourceVersion(strconv.Itoa(seen))
				send(watch.Deleted, in.present(last))
			}
		}
		return true
	}
	return s, nil
}

// stream is a response that grows as the fleet changes. Its reader does the work, so it needs no goroutine.
type stream struct {
	server  *Host
	ctx     context.Context
	cancel  func()
	pending bytes.Buffer
	// fill adds what is new to pending, under the lock, and says whether more may come.
	fill  func() bool
	ended bool
}

func (in *apiCall) stream() *stream {
	ctx, cancel := context.WithCancel(in.Context())
	return &stream{server: in.server, ctx: ctx, cancel: cancel}
}

func (s *stream) Read(p []byte) (int, error) {
	for s.pending.Len() == 0 {
		if s.ended {
			return 0, io.EOF
		}
		var changed <-chan struct{}
		s.server.locked(func() {
			s.ended = s.server.fleet.closed || !s.server.serving() || !s.fill()
			changed = s.server.fleet.nextChange()
		})
		if s.pending.Len() == 0 && !s.ended {
			select {
			case <-changed:
			case <-s.ctx.Done():
				return 0, s.ctx.Err()
			}
		}
	}
	return s.pending.Read(p)
}

func (s *stream) Close() error {
	s.cancel()
	return nil
}
