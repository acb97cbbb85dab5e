package kube

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/localfile"
)

// Login is the way to a cluster that was made elsewhere.
type Login struct {
	// Context is the name of the kubeconfig's context, if there is one.
	Context string
	// Namespace is that context's.
	Namespace string
	// LockNamespace holds the Lease.
	LockNamespace string

	config *rest.Config
}

// environment has the variables that stand in for the keys of `kubeconfig`, under Terraform's names.
var environment = map[string]string{
	"host": "KUBE_HOST", "cluster_ca_certificate": "KUBE_CLUSTER_CA_CERT_DATA", "client_certificate": "KUBE_CLIENT_CERT_DATA",
	"client_key": "KUBE_CLIENT_KEY_DATA", "token": "KUBE_TOKEN", "tls_server_name": "KUBE_TLS_SERVER_NAME",
}

// DecodeLogin reads the variable `kubeconfig`. Relative paths start at dir.
func DecodeLogin(variable inventory.Value, dir string) (Login, error) {
	given := map[string]string{}
	var err error
	if variable.IsMap() {
		keys := append(slices.Sorted(maps.Keys(environment)), "path", "context", "lock_namespace")
		err = variable.CheckKeys(keys...)
		for _, key := range keys {
			text, textErr := variable.Get(key).Text()
			given[key], err = strings.TrimSpace(text), cmp.Or(err, textErr)
		}
	} else {
		given["path"], err = variable.Text()
	}
	if err != nil {
		return Login{}, err
	}
	if err := checkFileKeys(variable, given); err != nil {
		return Login{}, err
	}
	var login Login
	if given["path"] == "" && given["context"] == "" {
		login.config, err = decodeDirect(variable, given)
	} else if key := firstGiven(given); key != "" {
		err = variable.Get(key).Errorf("give either path and context, or host with its credentials", "it is set beside a kubeconfig file")
	} else if login, err = LoadLogin(localfile.Resolve(given["path"], dir), given["context"], false); err != nil {
		err = variable.Errorf("", "%s", err)
	}
	login.LockNamespace = cmp.Or(given["lock_namespace"], "kube-system")
	return login, err
}

// checkFileKeys takes an empty value for a lookup that found nothing, which must not lead to another cluster.
func checkFileKeys(variable inventory.Value, given map[string]string) error {
	if !variable.IsMap() && given["path"] == "" {
		return variable.Errorf("give a file's path, or write {} to use KUBE_HOST and the like", "it is empty")
	}
	for _, key := range []string{"path", "context"} {
		if variable.IsMap() && variable.Get(key).Defined() && given[key] == "" {
			return variable.Get(key).Errorf("give it a value, or leave it out", "it is empty")
		}
	}
	if name := given["lock_namespace"]; name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return variable.Get("lock_namespace").Errorf("use at most 63 lower-case letters, digits and dashes", "it cannot be the name of a namespace")
	}
	return nil
}

func firstGiven(given map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(environment)) {
		if given[key] != "" {
			return key
		}
	}
	return ""
}

func decodeDirect(variable inventory.Value, given map[string]string) (*rest.Config, error) {
	fail := func(key, fix, message string) (*rest.Config, error) {
		if variable.IsMap() && variable.Get(key).Defined() {
			return nil, variable.Get(key).Errorf(fix, "it %s", message)
		}
		return nil, variable.Errorf(fix, "%s, from %s, %s", key, environment[key], message)
	}
	for key, name := range environment {
		// A key that is there but empty is a lookup that found nothing: another cluster's variable must not fill it.
		if !variable.IsMap() || !variable.Get(key).Defined() {
			given[key] = strings.TrimSpace(os.Getenv(name))
		}
	}
	config := &rest.Config{Host: given["host"], BearerToken: given["token"]}
	if config.Host == "" {
		return fail("host", "give path and context, or host with its credentials", "is empty")
	}
	if !strings.Contains(config.Host, "://") {
		config.Host = "https://" + config.Host
	}
	if address, err := url.Parse(config.Host); err != nil || address.Scheme != "https" || address.Hostname() == "" {
		return fail("host", "write it as https://HOST:PORT", "is not an https address")
	}
	config.ServerName = given["tls_server_name"]
	for _, field := range []struct {
		key  string
		data *[]byte
	}{{"cluster_ca_certificate", &config.CAData}, {"client_certificate", &config.CertData}, {"client_key", &config.KeyData}} {
		if *field.data = asPEM(given[field.key]); *field.data == nil && given[field.key] != "" {
			return fail(field.key, "give the file's content, as it is or in base64", "is not in PEM form")
		}
	}
	if config.CertData == nil && config.KeyData == nil && config.BearerToken == "" {
		return nil, variable.Errorf("give client_certificate and client_key, or token", "it has a host but no credentials")
	}
	if _, err := tls.X509KeyPair(config.CertData, config.KeyData); err != nil && (config.CertData != nil || config.KeyData != nil) {
		return fail("client_key", "give client_certificate and client_key as a pair", "is missing, or is not the certificate's key")
	}
	return config, nil
}

// asPEM takes PEM as CI systems store it: plain, with \n for its line ends, or in base64.
func asPEM(text string) []byte {
	data := []byte(strings.ReplaceAll(text, `\n`, "\n"))
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
		data = decoded
	}
	if block, _ := pem.Decode(data); block == nil {
		return nil
	}
	return data
}

// LoadLogin reads a kubeconfig: the file, or else kubectl's own. With no context
// named, it takes the only one, or with orCurrent the file's current one.
func LoadLogin(file, context string, orCurrent bool) (Login, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: file, Precedence: filepath.SplitList(os.Getenv("KUBECONFIG"))}
	if len(rules.Precedence) == 0 {
		rules.Precedence = []string{localfile.Resolve("~/.kube/config", "")}
	}
	place := cmp.Or(file, strings.Join(rules.Precedence, " and "))
	all, err := rules.Load()
	if unreadable := (*fs.PathError)(nil); errors.As(err, &unreadable) {
		return Login{}, fmt.Errorf("cannot read the kubeconfig: %w", unreadable)
	} else if err != nil {
		return Login{}, fmt.Errorf("cannot read %s as a kubeconfig: %s", place, explainKubeconfig(err))
	}
	names := slices.Sorted(maps.Keys(all.Contexts))
	switch {
	case len(names) == 0:
		return Login{}, fmt.Errorf("%s is missing, or has no contexts; name a kubeconfig that has", place)
	case context != "":
	case len(names) == 1:
		context = names[0]
	case orCurrent:
		context = all.CurrentContext
	}
	if context == "" {
		return Login{}, fmt.Errorf("%s has several contexts; name one of %s", place, strings.Join(names, ", "))
	}
	if all.Contexts[context] == nil {
		return Login{}, fmt.Errorf("%s has no context %q; it has %s", place, context, strings.Join(names, ", "))
	}
	if chosen := all.Contexts[context]; all.Clusters[chosen.Cluster] == nil {
		return Login{}, fmt.Errorf("the context %s of %s names the cluster %q, which is not among its clusters", context, place, chosen.Cluster)
	} else if chosen.AuthInfo != "" && all.AuthInfos[chosen.AuthInfo] == nil {
		return Login{}, fmt.Errorf("the context %s of %s names the user %q, who is not among its users", context, place, chosen.AuthInfo)
	} else if user := all.AuthInfos[chosen.AuthInfo]; user != nil && (user.Token == "REDACTED" || base64.StdEncoding.EncodeToString(user.ClientKeyData) == "DATA+OMITTED") {
		return Login{}, fmt.Errorf("the credentials in %s are blanked out; write it with `kubectl config view --raw`", place)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*all, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return Login{}, fmt.Errorf("the context %s of %s is unusable: %w", context, place, err)
	}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable, config.ExecProvider.StdinUnavailableMessage = true, "k3deck has the terminal; log in with that program first"
	}
	return Login{Context: context, Namespace: cmp.Or(all.Contexts[context].Namespace, "default"), LockNamespace: "kube-system", config: config}, nil
}

// These quote no value. The parser's other messages may quote a key.
var kubeconfigFault = regexp.MustCompile(`(yaml: line \d+: [a-z][^"\]]*|found character that cannot start any token|invalid \w+ UTF-8 octet|illegal base64 data|is a directory|permission denied)`)

func explainKubeconfig(err error) string {
	switch fault := kubeconfigFault.FindString(err.Error()); {
	case fault != "":
		return fault
	case strings.Contains(err.Error(), "no kind"):
		return "it must have apiVersion: v1 and kind: Config"
	case strings.Contains(err.Error(), "cannot unmarshal string into Go value"):
		return "it is one text, not YAML keys; if that is base64, decode it first"
	}
	return "its keys are not those of one; `kubectl config view` says more"
}

// Secrets lists what must never be shown.
func (l Login) Secrets() []string {
	return []string{l.config.BearerToken, l.config.Password, base64.StdEncoding.EncodeToString(l.config.KeyData)}
}

// Server is the API's address.
func (l Login) Server() string { return l.config.Host }

// Client makes no connection yet.
func (l Login) Client(connect Connector) (*Client, error) {
	return newClient(connect, nil, rest.CopyConfig(l.config))
}
