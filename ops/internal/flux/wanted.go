// Package flux hands a cluster over to Flux as `flux bootstrap git` does, and shows and steers a Flux that runs.
package flux

import (
	"cmp"
	"crypto/x509"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fields"
	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
)

// Variable is the inventory's.
const Variable = "flux"

const (
	defaultNamespace = "flux-system"
	defaultSource    = "https://github.com/fluxcd/flux2/releases/download"
)

var (
	commonKeys = []string{"version", "url", "branch", "path", "namespace", "interval", "components", "components_extra", "registry", "image_pull_secret",
		"toleration_keys", "network_policy", "watch_all_namespaces", "log_level", "cluster_domain", "source", "sha256", "author_name", "author_email", "timeout"}
	sshKeys    = []string{"push_key_file", "deploy_key"}
	httpsKeys  = []string{"username", "password", "bearer_token", "ca_file", "push_username", "push_password"}
	sha256Form = regexp.MustCompile(`^([0-9a-f]{64})?$`)
)

// Wanted is the inventory's Flux. What it does not name is as the cluster or the repository has it, or else the default.
type Wanted struct {
	// place has a default for the branch and the path.
	place     Place
	namespace string
	interval  time.Duration
	named     settings
	// source is the address or folder of the releases.
	source, sha256 string
	author, email  string
	timeout        time.Duration
	// reader is the cluster's HTTPS log-in, and pusher is k3deck's own.
	reader, pusher git.Login
	deployKey      string
	variable       inventory.Value
}

// Decode reads the variable. The result is nil if that is not set.
func Decode(cluster *inventory.Cluster) (*Wanted, error) {
	v := cluster.Var(Variable)
	if !v.Defined() {
		return nil, nil
	}
	e := fields.Of(v, slices.Concat(commonKeys, sshKeys, httpsKeys)...)
	w := &Wanted{variable: v, place: decodePlace(cluster, e), namespace: e.Text("namespace"), author: cmp.Or(e.Text("author_name"), "Flux"), email: e.Text("author_email")}
	if e.Err != nil {
		return nil, e.Err
	}
	e.Require(w.namespace == "" || len(validation.IsDNS1123Label(w.namespace)) == 0, "namespace", "use at most 63 lower-case letters, digits and dashes", "it cannot be the name of a namespace")
	for _, key := range []string{"author_name", "author_email"} {
		e.Require(!strings.ContainsAny(e.Text(key), "<>") && !strings.ContainsFunc(e.Text(key), unicode.IsControl), key, "write it on one line, without < and >", "a commit cannot hold it")
	}
	var err error
	w.timeout, err = helm.DecodeTimeout(v.Get("timeout"))
	if e.Fail(err); w.names("interval") {
		w.interval, err = helm.DecodeTimeout(v.Get("interval"))
		e.Fail(err)
	}
	if w.source = strings.TrimSuffix(cmp.Or(e.Text("source"), defaultSource), "/"); !strings.Contains(w.source, "://") {
		w.source = localfile.Resolve(w.source, cluster.Dir)
	}
	w.sha256 = strings.TrimPrefix(strings.ToLower(e.Text("sha256")), "sha256:")
	e.Require(sha256Form.MatchString(w.sha256), "sha256", "write the 64 digits that sha256sum prints for "+archiveName, "it is not a SHA-256")
	w.decodeSettings(e)
	if w.place.URL.IsSSH() {
		w.decodeSSH(e, cluster.Dir)
	} else {
		w.decodeHTTPS(e, cluster.Dir)
	}
	return w, e.Err
}

func (w *Wanted) names(key string) bool { return w.variable.Get(key).Defined() }

// at is the place of a key, or of the variable if that is not set.
func (w *Wanted) at(key string) inventory.Position {
	if w.names(key) {
		return w.variable.Get(key).Position()
	}
	return w.variable.Position()
}

func decodePlace(cluster *inventory.Cluster, e *fields.Reader) Place {
	place := Place{Branch: cmp.Or(e.Text("branch"), "main"), Path: cmp.Or(e.Text("path"), "clusters/"+cluster.Name)}
	var err error
	if text := strings.TrimSpace(e.Text("url")); text == "" {
		e.Fail(e.Errorf("add one such as url: ssh://git@git.example.com/team/fleet.git", "it names no repository"))
	} else if place.URL, err = git.ParseURL(text); err != nil {
		e.Require(false, "url", "write ssh://git@HOST/PATH, or https://HOST/PATH with flux.password", err.Error())
	}
	e.Require(git.ValidBranch(place.Branch) && !strings.HasPrefix(place.Branch, "refs/"), "branch", "write a name such as main", "git would not take it as a branch's name")
	parts := strings.Split(strings.ToLower(place.Path), "/")
	e.Require(!path.IsAbs(place.Path) && !slices.Contains(parts, "..") && !slices.Contains(parts, ".git") && plainPath.MatchString(place.Path), "path",
		"write one such as clusters/dev, or . for the top, in letters, digits and . _ - + @ /", "it is not a folder inside the repository")
	place.Path = path.Clean(place.Path)
	return place
}

// plainPath is what kustomize's file system in memory can hold.
var plainPath = regexp.MustCompile(`^[\w./+@-]+$`)

func (w *Wanted) decodeSettings(e *fields.Reader) {
	s := &w.named
	if s.version = e.Text("version"); s.version != "" {
		s.version = "v" + strings.TrimPrefix(s.version, "v")
	}
	s.components = slices.Concat(words(e, "components"), words(e, "components_extra"))
	s.registry, s.pullSecret, s.logLevel, s.clusterDomain = strings.TrimSuffix(e.Text("registry"), "/"), e.Text("image_pull_secret"), e.Text("log_level"), e.Text("cluster_domain")
	s.tolerations = words(e, "toleration_keys")
	e.Flag("network_policy", &s.networkPolicy)
	e.Flag("watch_all_namespaces", &s.watchAll)
	for _, key := range []string{"components", "components_extra"} {
		for _, name := range words(e, key) {
			e.Require(slices.Contains(allComponents, name), key, "choose from "+strings.Join(allComponents, ", "), "Flux has no component "+name)
		}
	}
	if key, fault, fix := w.over(defaults(cmp.Or(s.version, newestKnown), ""), false).check(); key != "" {
		e.Require(false, key, fix, fault)
	}
}

// words reads a list, or a text with commas as flux's flags take.
func words(e *fields.Reader, key string) (all []string) {
	items := []inventory.Value{e.Get(key)}
	if e.Get(key).IsList() {
		var err error
		items, err = e.Get(key).List()
		e.Fail(err)
	}
	for _, item := range items {
		text, err := item.Text()
		e.Fail(err)
		all = append(all, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
	}
	return all
}

func (w *Wanted) decodeSSH(e *fields.Reader, dir string) {
	for _, key := range httpsKeys {
		e.Require(!w.names(key), key, "remove it, or write an https:// address", "it is for HTTPS, and flux.url is an SSH address")
	}
	if w.pusher.KeySetting = Variable + ".push_key_file"; e.Text("push_key_file") != "" {
		w.pusher.KeyFile = localfile.Resolve(e.Text("push_key_file"), dir)
	}
	if text := strings.TrimSpace(strings.ReplaceAll(e.Text("deploy_key"), "\r\n", "\n")); text != "" {
		w.deployKey = text + "\n"
		_, err := ssh.ParsePrivateKey([]byte(w.deployKey))
		e.Require(err == nil, "deploy_key", "give the key's text, from a vault or lookup('file', …), or leave it out to have one made", "it is not a private key without a passphrase")
	}
}

func (w *Wanted) decodeHTTPS(e *fields.Reader, dir string) {
	for _, key := range sshKeys {
		e.Require(!w.names(key), key, "remove it, or write an ssh:// address", "it is for SSH, and flux.url is an HTTPS address")
	}
	line := func(key string) string { // a vaulted or block value often ends in a line end
		text := strings.TrimRight(e.Text(key), "\r\n")
		e.Require(!strings.ContainsFunc(text, unicode.IsControl), key, "correct it", "it is not one line of text")
		e.Require(text != "" || !w.names(key), key, "if it comes from the environment, set that variable", "it is empty")
		return text
	}
	w.reader = git.Login{Username: line("username"), Password: line("password"), BearerToken: line("bearer_token")}
	w.pusher = git.Login{Username: line("push_username"), Password: line("push_password")}
	e.Require(w.reader.Password == "" || w.reader.BearerToken == "", "bearer_token", "keep one of the two", "password is set too")
	e.Require(w.pusher.Username == "" || w.pusher.Password != "", "push_username", "set push_password too", "it has no password")
	if file := e.Text("ca_file"); file != "" {
		file = localfile.Resolve(file, dir)
		data, err := yamlfile.Read(file)
		if _, missing := os.Stat(file); missing != nil || err != nil {
			e.Require(false, "ca_file", "correct the path, which starts at the playbook directory", "cannot read "+file)
		}
		w.reader.CA = strings.TrimPrefix(string(data), "\uFEFF")
		e.Require(x509.NewCertPool().AppendCertsFromPEM([]byte(w.reader.CA)), "ca_file", "give the Git host's authority in PEM form", "it holds no certificate")
		e.Require(!strings.Contains(w.reader.CA, "PRIVATE KEY"), "ca_file", "give only the certificate", "it holds a private key, which would go to the cluster")
	}
}

// Secrets lists what must never be shown.
func (w *Wanted) Secrets() []string {
	if w == nil {
		return nil
	}
	return []string{w.reader.Password, w.reader.BearerToken, w.pusher.Password}
}
