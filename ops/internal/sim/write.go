package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"
)

func (in *apiCall) mediaType() string {
	media, _, _ := strings.Cut(in.Header.Get("Content-Type"), ";")
	return media
}

func (in *apiCall) applies() bool { return in.mediaType() == string(types.ApplyYAMLPatchType) }

// strict reports a write that may have no unknown field.
func (in *apiCall) strict() bool {
	return in.param("fieldValidation") == metav1.FieldValidationStrict || in.applies()
}

// sent is the body as JSON.
func (in *apiCall) sent() ([]byte, error) {
	if in.mediaType() == runtime.ContentTypeProtobuf {
		typed, _, err := protobuf.NewSerializer(typedKinds(), typedKinds()).Decode(in.body, nil, nil)
		if err != nil {
			return nil, err
		}
		return json.Marshal(typed)
	}
	if json.Valid(in.body) {
		return in.body, nil
	}
	return yaml.YAMLToJSON(in.body)
}

// write serves a creation, an update and a patch. old is nil if there is no object yet.
func (c *cluster) write(in *apiCall, old object) (any, error) {
	sent, err := in.sent()
	if err != nil {
		return nil, err
	}
	if in.applies() && in.param("fieldManager") == "" {
		return nil, errors.New("fieldManager is required for apply patch")
	}
	wanted := sent
	if in.appliesExactly() {
		wanted, err = in.applyExactly(old, sent)
	} else if in.Method == http.MethodPatch && old != nil {
		wanted, err = c.patch(in, old, sent)
	}
	if err != nil {
		return nil, err
	}
	o, err := in.decode(wanted, old)
	if err == nil {
		err = cmp.Or(c.checkPlace(in, o, old), c.admit(in, o, old))
	}
	if err != nil {
		return nil, err
	}
	in.noteManager(o, old)
	if o.SetGeneration(1); old != nil {
		if o.SetGeneration(old.GetGeneration()); !equality.Semantic.DeepEqual(fieldsOf(old)["spec"], fieldsOf(o)["spec"]) {
			o.SetGeneration(old.GetGeneration() + 1)
		}
	}
	if in.created = old == nil; in.param("dryRun") != "" {
		return in.present(o), nil
	}
	c.put(in.kind.GroupResource, o)
	if in.created {
		c.applied[o.GetUID()] = map[string][]byte{in.param("fieldManager"): sent}
	} else if in.applies() && c.applied[o.GetUID()] != nil {
		c.applied[o.GetUID()][in.param("fieldManager")] = sent
	}
	return in.present(o), nil
}

func fieldsOf(o object) map[string]any {
	return must(runtime.DefaultUnstructuredConverter.ToUnstructured(o))
}

func (c *cluster) patch(in *apiCall, old object, sent []byte) ([]byte, error) {
	current := must(json.Marshal(in.present(old)))
	_, custom := old.(*unstructured.Unstructured)
	switch media := types.PatchType(in.mediaType()); {
	case media == types.MergePatchType:
		return jsonpatch.MergePatch(current, sent)
	case media == types.StrategicMergePatchType && !custom:
		return strategicpatch.StrategicMergePatch(current, sent, in.kind.empty())
	case media == types.JSONPatchType:
		steps, err := jsonpatch.DecodePatch(sent)
		if err != nil {
			return nil, err
		}
		return steps.Apply(current)
	case in.applies():
		var live, last map[string]any
		_ = utiljson.Unmarshal(current, &live)
		_ = utiljson.Unmarshal(c.applied[old.GetUID()][in.param("fieldManager")], &last) // none if this manager is new
		withdraw(live, last)
		return jsonpatch.MergePatch(must(json.Marshal(live)), sent)
	}
	return nil, failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType, "the body of the request was in an unknown format: "+in.mediaType())
}

// withdraw takes a manager's fields out of an object, and leaves those of others. A list counts as one field.
func withdraw(live, last map[string]any) {
	for key, value := range last {
		owned, wasMap := value.(map[string]any)
		inner, isMap := live[key].(map[string]any)
		if wasMap && isMap {
			withdraw(inner, owned)
		}
		if value != nil && len(inner) == 0 {
			delete(live, key)
		}
	}
}

// decode keeps the old status: only the controllers write that.
func (in *apiCall) decode(text []byte, old object) (object, error) {
	var content map[string]any
	if err := utiljson.Unmarshal(text, &content); err != nil || content == nil {
		return nil, errors.New("the body is not an object")
	}
	if name := textAt(content, "kind"); name != "" && name != in.kind.name {
		return nil, fmt.Errorf("a %s cannot be handled as a %s", name, in.kind.name)
	}
	if delete(content, "status"); old != nil {
		if status, has := fieldsOf(old)["status"]; has {
			content["status"] = status
		}
	}
	content["apiVersion"], content["kind"] = in.kind.in(in.version).ToAPIVersionAndKind()
	decoder, o := json.NewDecoder(bytes.NewReader(must(json.Marshal(content)))), in.kind.empty()
	if in.strict() {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(o); err != nil {
		return nil, fmt.Errorf("%s in version %q cannot be handled as a %[1]s: %[3]w", in.kind.name, in.version, err)
	}
	if o.GetNamespace() == "" || !in.kind.namespaced {
		o.SetNamespace(in.namespace)
	}
	return o, nil
}

// checkPlace refuses an object that is not the one of the URL, or not the latest.
func (c *cluster) checkPlace(in *apiCall, o, old object) error {
	if o.GetName() == "" && o.GetGenerateName() != "" {
		o.SetName(o.GetGenerateName() + c.suffix())
	}
	switch resource := in.kind.GroupResource; {
	case o.GetNamespace() != in.namespace, in.name != "" && o.GetName() != in.name:
		return errors.New("the name or namespace of the object does not match that on the URL")
	case in.kind.namespaced && c.get(namespacesResource, "", in.namespace) == nil:
		return apierrors.NewNotFound(namespacesResource, in.namespace)
	case old == nil && c.get(resource, in.namespace, o.GetName()) != nil:
		return apierrors.NewAlreadyExists(resource, o.GetName())
	case old != nil && o.GetResourceVersion() != "" && o.GetResourceVersion() != old.GetResourceVersion():
		return apierrors.NewConflict(resource, in.name, errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	return nil
}

// suffix tells apart the names of objects that are made one after another.
func (s *store) suffix() string { return checksum(fmt.Sprint(s.version))[:5] }

func (in *apiCall) checkPreconditions(options *metav1.DeleteOptions, o object) error {
	if options == nil || options.Preconditions == nil {
		return nil
	}
	if uid := options.Preconditions.UID; uid != nil && *uid != o.GetUID() {
		return apierrors.NewConflict(in.kind.GroupResource, in.name, fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s)", *uid, o.GetUID()))
	}
	if version := options.Preconditions.ResourceVersion; version != nil && *version != o.GetResourceVersion() {
		return apierrors.NewConflict(in.kind.GroupResource, in.name, errors.New("the ResourceVersion in the precondition does not match the one in record"))
	}
	return nil
}

func (in *apiCall) readInto(value any) error {
	sent, err := in.sent()
	if err != nil {
		return err
	}
	return json.Unmarshal(sent, value)
}

var success = metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusSuccess, Code: http.StatusOK}

func (c *cluster) delete(in *apiCall, o object) (any, error) {
	var options metav1.DeleteOptions
	if err := in.readInto(&options); err != nil {
		return nil, err
	}
	if err := in.checkPreconditions(&options, o); err != nil || len(options.DryRun) > 0 {
		return success, err
	}
	switch resource := in.kind.GroupResource; {
	case resource == namespacesResource && slices.Contains([]string{"default", "kube-system", "kube-public"}, in.name):
		return nil, apierrors.NewForbidden(resource, in.name, errors.New("this namespace may not be deleted"))
	case resource == nodesResource:
		c.removeMember(in.name)
	case resource == podsResource:
		c.fleet.bypassed = append(c.fleet.bypassed, keyOf(o))
	}
	c.remove(in.kind.GroupResource, o)
	return success, nil
}
