package sim

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/fluxstandin"
)

const (
	fluxLag = time.Second
	// fluxRetry, like the objects' intervals, is the same at every speed: an object that keeps failing would else keep the fleet busy.
	fluxRetry = 5 * time.Second
)

// fluxProcess is the controller in one of Flux's pods.
type fluxProcess struct {
	fluxstandin.Controller
	pod *corev1.Pod
	// seen is the version of the last write that it has looked at.
	seen int
	wake time.Time
}

func isFluxGroup(group string) bool { return strings.HasSuffix(group, ".toolkit.fluxcd.io") }

func fluxPartOf(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		if i := slices.IndexFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == fluxstandin.PartVariable }); i >= 0 {
			return container.Env[i].Value
		}
	}
	return ""
}

// runFlux lets each controller work that has a ready pod. Sources come first, as after a restart the others need their files.
func (c *cluster) runFlux() {
	pods := slices.DeleteFunc(c.podList(), func(pod *corev1.Pod) bool { return fluxPartOf(pod) == "" || !isReady(pod) || c.runOf(pod) == nil })
	for _, part := range []string{fluxstandin.PartSource, fluxstandin.PartKustomize, fluxstandin.PartHelm} {
		if p := c.flux[part]; p == nil || !c.stillReady(p.pod) {
			i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return fluxPartOf(pod) == part })
			if delete(c.flux, part); i < 0 {
				continue
			}
			c.flux[part] = &fluxProcess{pod: pods[i], Controller: fluxstandin.Controller{Part: part, Namespace: pods[i].Namespace, Args: pods[i].Spec.Containers[0].Args,
				API: fluxAPI{c, part}, Fetch: c.fleet.cloneForFlux, Artifacts: &fluxstandin.Artifacts{}, Download: c.downloadArtifact, Retry: fluxRetry, Log: &c.runOf(pods[i]).output}}
		}
		c.stepFlux(c.flux[part])
	}
}

func (c *cluster) downloadArtifact(address string) (map[string]string, error) {
	if source := c.flux[fluxstandin.PartSource]; source != nil {
		return source.Artifacts.Read(address)
	}
	return nil, errRefused
}

func (c *cluster) stepFlux(p *fluxProcess) {
	if p.seen == c.version {
		return
	}
	if p.seen, p.Lag = c.version, 0; c.fleet.speed > 0 {
		p.Lag = time.Duration(float64(fluxLag) / c.fleet.speed)
	}
	wake, _ := p.Step(time.Now()) // an error means that its kinds are gone, and it tries again
	if !wake.IsZero() && !wake.Equal(p.wake) {
		c.fleet.afterReal(time.Until(wake), func() {
			if p.wake.Equal(wake) {
				p.seen, p.wake = 0, time.Time{}
				c.reconcile()
			}
		})
	}
	p.wake = wake
}

// fluxAPI is a fluxstandin.API that already holds the lock.
type fluxAPI struct {
	c       *cluster
	manager string
}

func (a fluxAPI) find(wanted schema.GroupVersionKind, namespace string) (insider, schema.GroupVersionResource, error) {
	for _, k := range a.c.kinds {
		if k.in(wanted.Version) != wanted || !slices.Contains(k.versions, wanted.Version) {
			continue
		}
		if !k.namespaced {
			namespace = ""
		}
		return insider{a.c, namespace, a.manager}, k.WithVersion(wanted.Version), nil
	}
	return insider{}, schema.GroupVersionResource{}, &meta.NoKindMatchError{GroupKind: wanted.GroupKind(), SearchedVersions: []string{wanted.Version}}
}

func (a fluxAPI) Get(kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	client, resource, err := a.find(kind, namespace)
	if err != nil {
		return nil, err
	}
	return client.Get(resource, name)
}

func (a fluxAPI) List(kind schema.GroupVersionKind) (found []unstructured.Unstructured, err error) {
	_, resource, err := a.find(kind, "")
	for _, o := range all[object](&a.c.store, resource.GroupResource()) {
		found = append(found, unstructured.Unstructured{Object: fieldsOf(o)})
	}
	return found, err
}

func (a fluxAPI) Apply(o *unstructured.Unstructured) error {
	client, resource, err := a.find(o.GroupVersionKind(), o.GetNamespace())
	if err != nil {
		return err
	} else if a.c.kinds[resource.GroupResource()].namespaced && o.GetNamespace() == "" {
		return errors.New("namespace not specified")
	}
	if _, err = client.Apply(resource, o); resource.GroupResource() == definitionsResource {
		a.c.establishDefinitions()
	}
	return err
}

func (a fluxAPI) PatchStatus(kind schema.GroupVersionKind, namespace, name string, patch []byte) error {
	client, resource, err := a.find(kind, namespace)
	if err != nil {
		return err
	}
	return client.Patch(resource, name, patch, "status")
}

func (a fluxAPI) Delete(kind schema.GroupVersionKind, namespace, name string) error {
	client, resource, err := a.find(kind, namespace)
	if err != nil {
		return err
	}
	return client.Delete(resource, name)
}

// Flux is a bootstrap by hand.
type Flux struct {
	// Version is one of fluxstandin.Versions, and URL starts with ssh://. Branch is main if empty.
	Version, URL, Branch, Path string
	// Files go into the same commit, by their whole paths.
	Files map[string]string
}

// BootstrapFluxByHand does to the host's cluster and to the repository what `flux bootstrap git` would, and adds the deploy key.
func (h *Host) BootstrapFluxByHand(install Flux) error {
	address, err := url.Parse(install.URL)
	if err != nil {
		return err
	}
	r, branch, key := h.fleet.Repository(address.Hostname()+address.Path), cmp.Or(install.Branch, "main"), keyFrom(h.address)
	public := ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public())))
	r.AddDeployKey(string(public))
	files, objects := fluxstandin.Bootstrap(install.Version, install.URL, branch, install.Path)
	h.locked(func() {
		c, all := h.k3s.cluster, r.filesOn(branch)
		maps.Copy(all, files)
		maps.Copy(all, install.Files)
		r.commit(branch, "Add Flux "+install.Version, all)
		for _, fields := range objects {
			o := &unstructured.Unstructured{}
			must(o, o.UnmarshalJSON(must(json.Marshal(fields))))
			// The definitions are large, and every start of the demo would pay for checking them twice.
			if o.GetKind() == "CustomResourceDefinition" && c.get(definitionsResource, "", o.GetName()) == nil {
				c.put(definitionsResource, o)
				c.establishDefinitions()
			} else {
				err = errors.Join(err, fluxAPI{c, "flux"}.Apply(o))
			}
		}
		c.put(schema.GroupResource{Resource: "secrets"}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "flux-system", Name: "flux-system"}, Type: corev1.SecretTypeOpaque,
			Data: map[string][]byte{"identity": pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))), "identity.pub": public,
				"known_hosts": []byte(knownhosts.Line([]string{address.Host}, r.hostKey()))}})
		c.reconcile()
	})
	return err
}
