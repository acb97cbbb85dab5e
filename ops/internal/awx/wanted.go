package awx

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fields"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/localfile"
)

// Variable is the inventory's.
const Variable = "awx"

const (
	defaultTimeout = 15 * time.Minute
	// The longest of the operator's names, the volume NAME-application-credentials, must fit in 63 characters.
	maxNameLength = 39
)

// Wanted is the inventory's AWX.
type Wanted struct {
	release         release
	namespace, name string
	// source is the address or path of the operator's archive or checkout.
	source, sha256 string
	password       string
	timeout        time.Duration
	spec           map[string]any
	variable       inventory.Value
	manager, proxy setting
}

var (
	keys = []string{"operator", "operator_version", "operator_source", "operator_sha256", "operator_image", "proxy_image", "namespace", "name",
		"admin_password", "hostname", "tls_secret", "ingress_class", "storage_class", "storage_size", "timeout", "spec"}
	exactVersion = regexp.MustCompile(`^\d+\.\d+\.\d+[\w.-]*$`)
	sha256Form   = regexp.MustCompile(`^([0-9a-f]{64})?$`)
)

// Decode reads the variable. The result is nil if that is not set.
func Decode(cluster *inventory.Cluster) (*Wanted, error) {
	v := cluster.Var(Variable)
	if !v.Defined() {
		return nil, nil
	}
	e := fields.Of(v, keys...)
	w := &Wanted{variable: v, release: release{cmp.Or(e.Text("operator"), ansible), e.Text("operator_version")}, password: e.Text("admin_password")}
	stock, known := projects[w.release.project]
	e.Require(known, "operator", "write awx or ascender", "there is no such operator")
	e.Require(exactVersion.MatchString(w.release.version), "operator_version", "write a release's number, such as "+stock.newest, "it must name one release")
	w.namespace, w.name = cmp.Or(e.Text("namespace"), w.release.project), cmp.Or(e.Text("name"), w.release.project)
	e.Require(len(validation.IsDNS1123Label(w.namespace)) == 0, "namespace", "use at most 63 lower-case letters, digits and dashes", "it cannot be the name of a namespace")
	e.Require(len(validation.IsDNS1035Label(w.name)) == 0 && len(w.name) <= maxNameLength, "name",
		fmt.Sprintf("use at most %d lower-case letters, digits and dashes, with a letter first", maxNameLength), "the operator cannot make its names from it")
	e.Require(!strings.ContainsAny(w.password, "'\r\n"), "admin_password", "choose one without; in a block of text, write |- to drop the last line break",
		"it holds a single quote or a line break, and the operator pastes it between single quotes on a command line")

	w.source = cmp.Or(e.Text("operator_source"), fmt.Sprintf("https://github.com/%s/archive/refs/tags/%s.tar.gz", stock.github, w.release.version))
	if !strings.Contains(w.source, "://") {
		w.source = localfile.Resolve(w.source, cluster.Dir)
	}
	w.sha256 = strings.TrimPrefix(strings.ToLower(e.Text("operator_sha256")), "sha256:")
	e.Require(sha256Form.MatchString(w.sha256), "operator_sha256", "write the 64 digits that sha256sum prints", "it is not a SHA-256")
	w.manager = setting{e.Text("operator_image"), v.Get("operator_image").Position()}
	w.proxy = setting{e.Text("proxy_image"), v.Get("proxy_image").Position()}
	if w.timeout = defaultTimeout; v.Get("timeout").Defined() {
		var err error
		w.timeout, err = helm.DecodeTimeout(v.Get("timeout"))
		e.Fail(err)
	}
	w.decodeSpec(e)
	w.decodeShorthands(e)
	return w, e.Err
}

func (w *Wanted) decodeSpec(e *fields.Reader) {
	spec := e.Get("spec")
	entries, err := spec.Map()
	e.Fail(err)
	w.spec = map[string]any{}
	for _, entry := range entries {
		value, err := entry.Value.Any()
		if entry.Key != jobRule.field && slices.Contains(imageFields(), entry.Key) && value != nil {
			value, err = entry.Value.Text() // 7 and 20260708 are tags
		}
		if e.Fail(err); value != nil {
			w.spec[entry.Key] = value
		}
	}
}

// decodeShorthands turns the keys that stand for fields of the spec into those.
func (w *Wanted) decodeShorthands(e *fields.Reader) {
	set := func(key, field string, value any) {
		e.Require(w.spec[field] == nil, key, "keep one of the two", "spec."+field+" is set too")
		w.spec[field] = value
	}
	hostname, tlsSecret := e.Text("hostname"), e.Text("tls_secret")
	e.Require(hostname != "" || tlsSecret == "", "tls_secret", "set hostname too", "a certificate needs a host name")
	if hostname != "" {
		e.Require(len(validation.IsDNS1123Subdomain(hostname)) == 0 && net.ParseIP(hostname) == nil, "hostname",
			"write a name in lower case, such as awx.example.com, with no scheme, port or path", "an ingress cannot have it as its host")
		host := map[string]any{"hostname": hostname}
		if tlsSecret != "" {
			e.Require(len(validation.IsDNS1123Subdomain(tlsSecret)) == 0, "tls_secret", "name a Secret of type kubernetes.io/tls", "it cannot be the name of a Secret")
			host["tls_secret"] = tlsSecret
		}
		if kind, _ := w.spec["ingress_type"].(string); !strings.EqualFold(kind, "ingress") {
			set("hostname", "ingress_type", "ingress")
		}
		set("hostname", "ingress_hosts", []any{host})
	}
	for _, pair := range [][2]string{{"ingress_class", "ingress_class_name"}, {"storage_class", "postgres_storage_class"}} {
		if text := e.Text(pair[0]); text != "" {
			e.Require(len(validation.IsDNS1123Subdomain(text)) == 0, pair[0], "use lower-case letters, digits, dashes and dots", "it cannot be the name of a class")
			set(pair[0], pair[1], text)
		}
	}
	if size := e.Text("storage_size"); size != "" {
		quantity, err := resource.ParseQuantity(size)
		e.Require(err == nil && quantity.Value() >= 1<<20, "storage_size", "write one such as 20Gi", "it is not a size")
		set("storage_size", "postgres_storage_requirements", map[string]any{"requests": map[string]any{"storage": size}})
	}
}

// Secrets lists what must never be shown.
func (w *Wanted) Secrets() []string {
	if w == nil {
		return nil
	}
	_, signature, _ := strings.Cut(w.source, "?")
	return append(secretsIn(w.spec), w.password, signature)
}

// secretsIn goes by the keys. One of the operator's that ends in _secret only names a Secret.
func secretsIn(tree map[string]any) []string {
	return helm.Values(tree).Keep(func(path string) bool { return !strings.HasSuffix(path, "_secret") }).Secrets()
}

// Namespace is the operator's and the instance's.
func (w *Wanted) Namespace() string { return w.namespace }

// Setup is what the inventory declares. The images that it leaves to the cluster's object are that one's, unless live is nil.
func (w *Wanted) Setup(live *Live) *Setup {
	stock, at := projects[w.release.project], w.variable.Position()
	own := func(key string, given setting, fallback string) *ownImage {
		if given.text != "" {
			return &ownImage{setting: given, source: Variable + "." + key}
		}
		return &ownImage{setting: setting{fallback, at}, source: "k3deck's default for " + w.release.String()}
	}
	op := &operator{namespace: w.namespace, base: w.release, ours: true, at: w.variable.Get("operator_version").Position(),
		manager: own("operator_image", w.manager, stock.image+":"+w.release.version),
		proxy:   own("proxy_image", w.proxy, strings.Replace(stock.proxy, deadProxy, liveProxy, 1))}
	o := &object{kind: "AWX", namespace: w.namespace, name: w.name, spec: maps.Clone(w.spec), at: at, prefix: Variable + ".spec.", operator: op, places: map[string]inventory.Position{}}
	for key := range w.spec {
		o.places[key] = w.variable.Get("spec").Get(key).Position()
	}
	items, _ := w.variable.Get("spec").Get(jobRule.field).List()
	for n, item := range items {
		o.places[fmt.Sprintf("%s[%d]", jobRule.field, n)] = item.Get("image").Position()
	}
	setup := &Setup{operators: []*operator{op}, objects: []*object{o}, keepsDigests: true}
	o.checkSpelling(&setup.findings)
	if found := live.find(o); found != nil {
		o.keep(found)
	}
	return setup
}

func sortedKeys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }
