package flux

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// appliedByLabel is on whatever a Kustomization has applied.
const appliedByLabel = "kustomize.toolkit.fluxcd.io/name"

var partOfFlux = metav1.ListOptions{LabelSelector: partOfLabel + "=flux"}

// Cluster is the ways to a cluster's API, to Flux's releases and to Git.
type Cluster struct {
	Name      string
	API       kube.API
	Transport http.RoundTripper
	Start     remote.Starter
	// Relay is nil for a cluster with no hosts.
	Relay   remote.Dial
	Secrets *secret.Masker
	// Command spells a command of k3deck's on this cluster.
	Command func(name string, args ...string) string

	// Kubernetes and Domain are as k3s's settings have them, or empty.
	Kubernetes, Domain string
	Neighbours         []Neighbour
}

// live is a cluster's Flux. Any part of it may be missing.
type live struct {
	namespace, kubernetes string
	// definition is the CRD of GitRepository, whose labels tell who installed which Flux, and where.
	definition  *unstructured.Unstructured
	controllers []appsv1.Deployment
	settings    *settings
	// source and root are the GitRepository and the Kustomization of the bootstrap.
	source, root *object
	secret       *corev1.Secret
}

// observe looks in the namespace where Flux is, or else in the one given, which may be empty.
func (c Cluster) observe(ctx context.Context, namespace string) (l *live, err error) {
	err = c.API(ctx, func(client *kube.Client) error {
		l = &live{}
		if err := kube.Together(func() (err error) {
			l.definition, err = client.Object(ctx, kube.Definitions, "", gitRepository.resource("").GroupResource().String())
			return err
		}, func() error {
			version, err := client.Version(ctx)
			if err == nil {
				l.kubernetes = version.GitVersion
			}
			return err
		}); err != nil {
			return err
		}
		l.namespace = cmp.Or(l.label(instanceLabel), namespace, defaultNamespace)
		return l.readNamespace(ctx, client)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's Flux: %w", err)
	}
	if l.secret != nil {
		c.Secrets.Add(string(l.secret.Data[passwordKey]), string(l.secret.Data[bearerKey]))
	}
	return l, nil
}

func (l *live) readNamespace(ctx context.Context, client *kube.Client) error {
	var hasPolicies bool
	err := kube.Together(func() (err error) {
		l.controllers, err = listControllers(ctx, client, l.namespace)
		return err
	}, func() error {
		policies, err := kube.List(ctx, client.Typed().NetworkingV1().NetworkPolicies(l.namespace).List, partOfFlux)
		hasPolicies = err == nil && len(policies.Items) > 0
		return err
	}, func() (err error) {
		l.root, err = getObject(ctx, client, kustomization.resource("v1"), l.namespace, l.namespace)
		return err
	}, func() (err error) {
		if l.source, err = getObject(ctx, client, gitRepository.resource("v1"), l.namespace, l.namespace); err == nil {
			l.secret, err = kube.Get(ctx, client.Typed().CoreV1().Secrets(l.namespace).Get, secretName(l.source))
		}
		return err
	})
	l.settings = settingsOf(l.controllers, hasPolicies)
	return err
}

func listControllers(ctx context.Context, client *kube.Client, namespace string) ([]appsv1.Deployment, error) {
	list, err := kube.List(ctx, client.Typed().AppsV1().Deployments(namespace).List, partOfFlux)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (l *live) label(key string) string {
	if l.definition == nil {
		return ""
	}
	return l.definition.GetLabels()[key]
}

// version is that of the CRDs, which come first in an upgrade.
func (l *live) version() string { return l.label(versionLabel) }

// applied is the revision that Flux last applied whole.
func (l *live) applied() string { return l.root.text("status", "lastAppliedRevision") }

func (l *live) bootstrapped() bool { return l.applied() != "" && l.source != nil && l.settings != nil }

// running reports whether all controllers are rolled out, and the two that a bootstrap needs have a pod.
func (l *live) running() bool {
	hasPod := func(name string) bool {
		return slices.ContainsFunc(l.controllers, func(d appsv1.Deployment) bool { return d.Name == name && d.Status.ReadyReplicas > 0 })
	}
	return hasPod(sourceController) && hasPod(kustomizeController) &&
		!slices.ContainsFunc(l.controllers, func(d appsv1.Deployment) bool { return slices.Contains(allComponents, d.Name) && !kube.RolledOut(&d) })
}

// managesItself reports whether a commit is enough to change Flux.
func (l *live) managesItself() bool {
	return l.bootstrapped() && l.running() && l.label(appliedByLabel) == l.namespace && l.source.state() != report.FluxFailed && l.root.state() != report.FluxFailed
}
