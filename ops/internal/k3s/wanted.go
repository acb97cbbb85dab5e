package k3s

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

const defaultStartTimeout = 5 * time.Minute

// Wanted is the k3s that the inventory wants on one node.
type Wanted struct {
	settings settings
	// join holds the token, server and cluster-init that the inventory gives.
	// They count only while a node joins.
	join settings
	// apiLabels are those that a kubelet may not give itself, such as node-role.kubernetes.io/worker.
	apiLabels settings
	// registries is nil when the inventory leaves registries.yaml alone.
	registries   map[string]any
	env          []envVar
	endpoint     string
	binDir       string
	startTimeout time.Duration
	warnings     finding.List
}

// Decode reads a node's variables.
func Decode(host *inventory.Node) (Wanted, error) {
	var w Wanted
	for _, decode := range []func(*inventory.Node) error{
		w.decodeConfig, w.decodeArgs, w.decodeEndpoint, w.decodeToken, w.decodeEnv,
		w.checkSettings, w.decodeRegistries, w.decodeInstall,
	} {
		if err := decode(host); err != nil {
			return Wanted{}, err
		}
	}
	// One k3s_config usually serves both roles.
	w.settings = w.settings.filter(func(s setting) bool { return host.Role == inventory.RoleServer || !flags[s.Key].serverOnly })
	w.join, w.settings = w.settings.only(joinKeys...), w.settings.without(joinKeys...)
	w.apiLabels = w.settings.filter(needsAPI)
	w.settings = w.settings.filter(func(s setting) bool { return !needsAPI(s) })
	return w, nil
}

var dnsName = regexp.MustCompile(`^[[:alnum:]]([[:alnum:].-]*[[:alnum:]])?$`)

func (w *Wanted) decodeEndpoint(host *inventory.Node) (err error) {
	variable := FirstSet(host, endpointNames...)
	if w.endpoint, err = variable.Text(); err != nil || w.endpoint == "" {
		return err
	}
	w.endpoint = strings.Trim(w.endpoint, "[]")
	if _, err := netip.ParseAddr(w.endpoint); err != nil && !dnsName.MatchString(w.endpoint) {
		return variable.Errorf("leave out the scheme and the port, as in k8s.example.com", "is neither a host name nor an IP address")
	}
	if !w.settings.has(setting{Key: "tls-san", Value: w.endpoint}) {
		w.settings = w.settings.add(setting{Key: "tls-san", Value: w.endpoint, At: variable.Position(), From: fromEndpoint})
	}
	return nil
}

func (w *Wanted) decodeToken(host *inventory.Node) error {
	variable := FirstSet(host, tokenNames...)
	token, err := variable.Text()
	if token = strings.TrimSpace(token); token != "" {
		w.settings = w.settings.add(setting{Key: "token", Value: token, At: variable.Position()})
	}
	return err
}

var (
	flagName  = regexp.MustCompile(`^[A-Za-z0-9][\w-]*$`)
	plainPath = regexp.MustCompile(`^(/[\w.@+-]+)+/?$`)
)

func settingError(s setting, fix, format string, args ...any) error {
	return &inventory.Error{Position: s.At, Message: s.Key + " " + fmt.Sprintf(format, args...), Fix: fix}
}

func (w *Wanted) checkSettings(host *inventory.Node) error {
	for _, s := range w.settings {
		if err := checkSetting(s); err != nil {
			return err
		}
	}
	for _, key := range w.settings.keys() {
		if !known(key) {
			fix := "check its spelling; k3s skips a key that it does not know"
			if nearest := nearestFlag(key); nearest != "" {
				fix = "did you mean " + nearest + "?"
			}
			w.warnings.Add(report.Warning, "unknown-setting", host.Name, "%s is not a k3s setting that k3deck knows; it is passed on as it is", key).
				At(w.settings.find(key).At).Fix("%s", fix)
		}
	}
	return nil
}

func checkSetting(s setting) error {
	switch {
	case !flagName.MatchString(s.Key):
		return &inventory.Error{Position: s.At, Message: "a k3s setting has a name that no flag can have", Fix: "use letters, digits and dashes, as in write-kubeconfig-mode"}
	case strings.ContainsRune(s.Value, 0):
		return settingError(s, "remove it", "holds a NUL character")
	case flags[s.Key].kind == boolean && booleanWords[s.Value] == "":
		return settingError(s, "write true or false", "is a switch")
	}
	switch s.Key {
	case "config":
		return settingError(s, "put that file's settings in k3s_config", "cannot be set: k3deck writes k3s's configuration itself")
	case "cluster-reset", "cluster-reset-restore-path":
		return settingError(s, "remove it", "would reset the cluster at every start")
	case "data-dir", "private-registry":
		if !plainPath.MatchString(s.Value) || path.Clean(s.Value) != strings.TrimSuffix(s.Value, "/") {
			return settingError(s, "use an absolute path of letters, digits and . _ - @ +", "is not a plain path")
		}
	case "cluster-cidr", "service-cidr":
		for part := range strings.SplitSeq(s.Value, ",") {
			if _, err := netip.ParsePrefix(part); err != nil {
				return settingError(s, "write it as 10.42.0.0/16", "is not an address range")
			}
		}
	case "node-ip", "node-external-ip", "cluster-dns", "advertise-address", "bind-address":
		for part := range strings.SplitSeq(s.Value, ",") {
			if _, err := netip.ParseAddr(part); err != nil {
				return settingError(s, "give an address, not a name or a range", "is not an IP address")
			}
		}
	case "node-label":
		return checkLabel(s)
	case "node-taint":
		return checkTaint(s)
	}
	return nil
}

func (w *Wanted) decodeEnv(host *inventory.Node) error {
	for _, name := range envNames {
		variable := FirstSet(host, name)
		entries, err := variable.Map()
		if variable.IsList() { // of NAME=VALUE
			var items []inventory.Value
			items, err = variable.List()
			for _, item := range items {
				entries = append(entries, inventory.Entry{Value: item})
			}
		}
		for i := 0; i < len(entries) && err == nil; i++ {
			err = w.addEnv(entries[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Wanted) addEnv(entry inventory.Entry) error {
	name := entry.Key
	value, err := entry.Value.Text()
	if name == "" {
		name, value, _ = strings.Cut(value, "=")
	}
	switch {
	case err != nil:
		return err
	case !envName.MatchString(name):
		return entry.Value.Errorf("use letters, digits and underscores", "does not name a variable")
	case name == "K3S_CONFIG_FILE":
		return entry.Value.Errorf("put that file's settings in k3s_config", "cannot be set: k3deck writes k3s's configuration itself")
	case strings.ContainsAny(value, "\r\n\x00"):
		return entry.Value.Errorf("write it on one line", "has a line break")
	case envFlags[name] == "":
		w.env = append(slices.DeleteFunc(w.env, func(v envVar) bool { return v.Name == name }), envVar{Name: name, Value: value})
	case w.settings.value(envFlags[name]) == "": // as in k3s, a flag beats its variable
		w.settings = w.settings.add(setting{Key: envFlags[name], Value: value, At: entry.Value.Position()})
	}
	return nil
}

func (w *Wanted) decodeInstall(host *inventory.Node) error {
	binDir, timeout := FirstSet(host, binDirNames...), host.Var("k3s_start_timeout")
	dir, err := binDir.Text()
	if err != nil {
		return err
	}
	if dir != "" && !plainPath.MatchString(dir) {
		return binDir.Errorf("use an absolute path such as /opt/bin", "is not a plain path")
	}
	seconds, err := timeout.Int()
	if err != nil {
		return err
	}
	if timeout.Defined() && (seconds < 1 || seconds > 86400) {
		return timeout.Errorf("give seconds, from 1 to 86400", "is out of range")
	}
	w.binDir, w.startTimeout = strings.TrimSuffix(dir, "/"), cmp.Or(time.Duration(seconds)*time.Second, defaultStartTimeout)
	return nil
}

// Proxies returns the proxy variables as NAME=VALUE lines, for downloads on
// the node. curl and apt read only the lower-case http_proxy.
func (w Wanted) Proxies() string {
	var lines string
	for _, variable := range w.env {
		if name := strings.ToLower(variable.Name); slices.Contains([]string{"http_proxy", "https_proxy", "no_proxy"}, name) {
			lines += name + "=" + variable.Value + "\n"
		}
	}
	return lines
}

// Secrets lists what must be masked.
func (w Wanted) Secrets() []string {
	return slices.Concat(w.settings.secrets(), w.join.secrets(), envSecrets(w.env), registrySecrets(w.registries))
}
