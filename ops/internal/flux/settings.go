package flux

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	sourceController    = "source-controller"
	kustomizeController = "kustomize-controller"

	partOfLabel   = "app.kubernetes.io/part-of"
	instanceLabel = "app.kubernetes.io/instance"
	versionLabel  = "app.kubernetes.io/version"
)

var (
	usualComponents = []string{sourceController, kustomizeController, "helm-controller", "notification-controller"}
	allComponents   = slices.Concat(usualComponents, []string{"image-reflector-controller", "image-automation-controller", "source-watcher"})
	versionForm     = regexp.MustCompile(`^v2\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})(-rc\.\d{1,3})?$`)
	registryForm    = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*$`)
)

// settings are all that gotk-components.yaml is made from, besides the namespace. They are compared in
// place of its bytes, so that a file from another version of the flux program needs no download and no commit.
type settings struct {
	version                                       string
	components, tolerations                       []string
	registry, pullSecret, logLevel, clusterDomain string
	networkPolicy, watchAll                       bool
}

func defaults(version, clusterDomain string) settings {
	return settings{version: version, components: usualComponents, registry: "ghcr.io/fluxcd", logLevel: "info",
		clusterDomain: cmp.Or(clusterDomain, "cluster.local"), networkPolicy: true, watchAll: true}
}

// over puts what the inventory names over a base. No component that exists is dropped, as its CRDs and their objects would go too.
func (w *Wanted) over(s settings, exists bool) settings {
	if w.names("components") && !exists {
		s.components = nil
	}
	s.components = slices.Clone(s.components)
	for _, name := range w.named.components {
		if !slices.Contains(s.components, name) {
			s.components = append(s.components, name)
		}
	}
	s.version, s.registry = cmp.Or(w.named.version, s.version), cmp.Or(w.named.registry, s.registry)
	s.logLevel, s.clusterDomain = cmp.Or(w.named.logLevel, s.logLevel), cmp.Or(w.named.clusterDomain, s.clusterDomain)
	if w.names("image_pull_secret") {
		s.pullSecret = w.named.pullSecret
	}
	if w.names("toleration_keys") {
		s.tolerations = w.named.tolerations
	}
	if w.names("network_policy") {
		s.networkPolicy = w.named.networkPolicy
	}
	if w.names("watch_all_namespaces") {
		s.watchAll = w.named.watchAll
	}
	return s
}

func (s settings) equal(other settings) bool {
	for _, list := range []*[]string{&s.components, &s.tolerations, &other.components, &other.tolerations} {
		*list = slices.Sorted(slices.Values(*list))
	}
	return reflect.DeepEqual(s, other)
}

// check names the first key that is wrong. Flux's generator pastes each value into YAML as it is.
func (s settings) check() (key, fault, fix string) {
	isName := func(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }
	switch {
	case !versionForm.MatchString(s.version):
		return "version", "it must name one release of Flux 2", "write one such as " + newestKnown
	case !slices.Contains(s.components, sourceController) || !slices.Contains(s.components, kustomizeController):
		return "components", "Flux cannot follow a repository without " + sourceController + " and " + kustomizeController, "add them, or list the others in components_extra"
	case !registryForm.MatchString(s.registry):
		return "registry", "it cannot be the start of an image's name", "write one such as registry.example.com/fluxcd, with no scheme"
	case s.pullSecret != "" && (!isName(s.pullSecret) || !yamlWord(s.pullSecret)):
		return "image_pull_secret", "it cannot be the name of a Secret here", "use lower-case letters, digits, dashes and dots"
	case !slices.Contains([]string{"debug", "info", "error"}, s.logLevel):
		return "log_level", "Flux has no such level", "write debug, info or error"
	case !isName(s.clusterDomain):
		return "cluster_domain", "it is not a domain", "write one such as cluster.local, with no dot at the end"
	}
	for _, taint := range s.tolerations {
		if len(validation.IsQualifiedName(taint)) > 0 {
			return "toleration_keys", fmt.Sprintf("%q cannot be the key of a taint", taint), "write the key alone, such as node-role.kubernetes.io/control-plane"
		}
	}
	return "", "", ""
}

// yamlWord reports whether a name is still text when it stands in YAML without quotes.
func yamlWord(name string) bool {
	return strings.Trim(name, "0123456789.-") != "" && !slices.Contains([]string{"true", "false", "null"}, name)
}

// settingsOf reads them back from what they made. It is nil without source-controller.
func settingsOf(deployments []appsv1.Deployment, hasPolicies bool) *settings {
	i := slices.IndexFunc(deployments, func(d appsv1.Deployment) bool { return d.Name == sourceController })
	if i < 0 || len(deployments[i].Spec.Template.Spec.Containers) == 0 {
		return nil
	}
	s, pod := defaults(deployments[i].Labels[versionLabel], ""), deployments[i].Spec.Template.Spec
	s.components, s.networkPolicy = nil, hasPolicies
	for _, name := range allComponents {
		if slices.ContainsFunc(deployments, func(d appsv1.Deployment) bool { return d.Name == name }) {
			s.components = append(s.components, name)
		}
	}
	if registry, _, found := strings.Cut(pod.Containers[0].Image, "/"+sourceController); found {
		s.registry = registry
	}
	if len(pod.ImagePullSecrets) > 0 {
		s.pullSecret = pod.ImagePullSecrets[0].Name
	}
	for _, toleration := range pod.Tolerations {
		if toleration.Key != "" {
			s.tolerations = append(s.tolerations, toleration.Key)
		}
	}
	for _, argument := range pod.Containers[0].Args {
		switch flag, value, _ := strings.Cut(argument, "="); flag {
		case "--log-level":
			s.logLevel = value
		case "--watch-all-namespaces":
			s.watchAll = value != "false"
		case "--storage-adv-addr":
			if _, domain, found := strings.Cut(value, ".svc."); found {
				s.clusterDomain = strings.TrimSuffix(domain, ".")
			}
		}
	}
	return &s
}
