package k3s

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

//go:embed observe.sh
var observeScript string

const (
	adminKubeconfig = "/etc/rancher/k3s/k3s.yaml"
	nodePassword    = "/etc/rancher/node/password"
)

// Live is the k3s that a host has, read from its disk and from systemd.
type Live struct {
	// Binary is the path of the k3s program, and Version what it says it is.
	Binary, Version string
	// Identity is the hash of the cluster's CA. It is empty until the host has joined.
	Identity string
	// NodeName is the name in the kubelet's certificate.
	NodeName string
	// Datastore is "etcd", "sqlite", "external", or empty if the host never served.
	Datastore string

	units          []*unit
	configFile     string
	dataDir        string
	kubeletExpires time.Time
	// settings is what k3s would start with now.
	settings settings
	facts    remote.Facts
}

// ObserveCall asks a host about its k3s, wherever that is installed. dataDir
// and binary are looked at besides.
func ObserveCall(dataDir, binary string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "k3s-observe", Body: observeScript}, Args: []string{dataDir, binary}}
}

// ParseLive reads the answer to ObserveCall. An error means that the host
// has something that k3deck cannot be sure of.
func ParseLive(facts remote.Facts) (Live, error) {
	live := Live{Binary: facts.Get("binary"), Version: facts.Get("version"), facts: facts}
	if err := live.readUnits(); err != nil {
		return live, err
	}
	u := live.unit()
	live.configFile = cmp.Or(envValue(u.Env, "K3S_CONFIG_FILE"), u.Flags.value("config"), defaultConfigFile)
	var err error
	if live.settings, err = live.effective(facts.Files, u.Flags); err != nil {
		return live, err
	}
	live.dataDir = strings.TrimRight(live.settings.effective("data-dir"), "/")
	scanned := facts.All("data-dir")
	for i := range scanned {
		scanned[i] = strings.TrimRight(scanned[i], "/")
	}
	if !slices.Contains(scanned, live.dataDir) || !slices.Contains(facts.All("config"), live.configFile) {
		return live, fmt.Errorf("k3s keeps its files in %s and %s, where k3deck cannot follow; paths must be absolute, with no spaces", live.dataDir, live.configFile)
	}
	// With no unit to say where the data is, data in any of the usual places counts.
	for _, dir := range append([]string{live.dataDir}, scanned...) {
		if live.readIdentity(dir); live.Identity != "" || len(live.units) > 0 {
			live.dataDir = dir
			break
		}
	}
	return live, nil
}

func (l *Live) readUnits() error {
	for _, line := range l.facts.All("unit") {
		words := strings.Fields(line)
		dropIns := slices.DeleteFunc(l.facts.Paths(), func(file string) bool {
			return path.Dir(file) != path.Join(unitDir, path.Base(words[0])+".d")
		})
		if _, readable := l.facts.Files[words[0]]; !readable {
			return fmt.Errorf("%s is masked; run `systemctl unmask` on it", words[0])
		}
		u, err := readUnit(l.facts.Files, words[0], dropIns)
		if err != nil {
			return err
		}
		if u != nil {
			u.service = parseService(words[1:])
			l.units = append(l.units, u)
		}
	}
	// The one that runs speaks for the host.
	if i := slices.IndexFunc(l.units, func(u *unit) bool { return u.State == "active" }); i > 0 {
		l.units[0], l.units[i] = l.units[i], l.units[0]
	}
	if len(l.units) > 0 && l.units[0].Binary != l.Binary && path.IsAbs(l.units[0].Binary) {
		l.Binary, l.Version = "", "" // another k3s lies about, but the unit's own is missing
	}
	return nil
}

// unit returns the host's k3s unit, or an empty one.
func (l Live) unit() *unit {
	if len(l.units) == 0 {
		return &unit{}
	}
	return l.units[0]
}

func (l Live) installed() bool { return len(l.units) > 0 }
func (l Live) running() bool   { return l.unit().State == "active" }
func (l Live) joined() bool    { return l.Identity != "" }

// effective layers the sources as k3s does: variables, then files, then the unit's flags.
func (l Live) effective(files map[string]string, unitFlags settings) (settings, error) {
	all, err := readConfig(files, configFiles(files, l.configFile))
	all = all.addAll(unitFlags)
	for _, name := range slices.Sorted(maps.Keys(envFlags)) {
		if value := envValue(l.unit().Env, name); value != "" && all.value(envFlags[name]) == "" {
			all = all.add(setting{Key: envFlags[name], Value: value, From: fromEnv})
		}
	}
	return all, err
}

func (l Live) exists(file string) bool { return slices.Contains(l.facts.All("exists"), file) }

// within lists the names that the host reported inside a folder.
func (l Live) within(dir string) []string {
	var names []string
	for _, file := range l.facts.All("exists") {
		if path.Dir(file) == dir {
			names = append(names, path.Base(file))
		}
	}
	return names
}

func (l *Live) readIdentity(dir string) {
	files := l.facts.Files
	switch {
	case l.exists(dir + "/server/db/etcd/member"):
		l.Datastore = "etcd"
	case l.settings.value("datastore-endpoint") != "" && files[dir+"/server/token"] != "":
		l.Datastore = "external"
	case l.exists(dir + "/server/db/state.db"):
		l.Datastore = "sqlite"
	}
	// A CA that lies on a host that never served is one that the operator put there for it.
	ca := files[dir+"/agent/server-ca.crt"]
	if l.Datastore != "" || files[dir+"/server/token"] != "" {
		ca = cmp.Or(files[dir+"/server/tls/server-ca.crt"], ca)
	}
	l.Identity = identityOf([]byte(ca))
	if block, _ := pem.Decode([]byte(files[dir+"/agent/client-kubelet.crt"])); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			l.kubeletExpires = certificate.NotAfter
			l.NodeName = strings.TrimPrefix(certificate.Subject.CommonName, "system:node:")
		}
	}
}

// identityOf hashes a CA file as the K10 form of a token does.
func identityOf(ca []byte) string {
	text := strings.TrimSpace(string(ca))
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text + "\n"))
	return hex.EncodeToString(sum[:])
}

func shortIdentity(identity string) string { return identity[:min(len(identity), 12)] }

func (l Live) token(name string) string {
	return strings.TrimSpace(l.facts.Files[l.dataDir+"/server/"+name])
}

// password is the part by which k3s compares tokens: K10HASH::USER:PASSWORD, or all of a short one.
func password(token string) string {
	if _, credentials, secure := strings.Cut(token, "::"); secure && strings.HasPrefix(token, "K10") {
		_, token, _ = strings.Cut(credentials, ":")
	}
	return token
}

func (l Live) dropIn(name string) string { return l.configFile + ".d/" + name }

// editedSinceStart reports whether a file that k3s reads is newer than its process.
func (l Live) editedSinceStart() bool {
	var started, newest int64
	for _, line := range l.facts.All("changed") {
		file, text, _ := strings.Cut(line, " ")
		seconds, _ := strconv.ParseInt(text, 10, 64)
		if strings.HasSuffix(file, "invocation:"+l.unit().Name+".service") {
			started = seconds
		} else if !strings.Contains(file, "invocation:") {
			newest = max(newest, seconds)
		}
	}
	return started > 0 && newest > started
}

// freeMiB is the room on the disk that holds dir, or -1 if that is not known.
func (l Live) freeMiB(dir string) int64 {
	for _, line := range l.facts.All("free") {
		var where string
		var blocks, blockSize int64
		if _, err := fmt.Sscan(line, &where, &blocks, &blockSize); err == nil && path.Clean(where) == path.Clean(dir) {
			return blocks * blockSize >> 20
		}
	}
	return -1
}

func (l Live) listensOn(port int) bool {
	return slices.Contains(l.facts.All("listening"), fmt.Sprintf("%04X", port))
}

// fingerprint changes when another run changes what this one planned against.
func (l Live) fingerprint() string {
	return fmt.Sprint(l.Identity, l.Version, l.unit().Name, l.settings, l.facts.Has("changing"))
}

// secrets lists what must be masked of all that was read from the host.
func (l Live) secrets() []string {
	var all []string
	for file, text := range l.facts.Files {
		if strings.HasSuffix(file, "token") {
			all = append(all, strings.TrimSpace(text), password(strings.TrimSpace(text)))
		}
	}
	for _, u := range l.units {
		all = slices.Concat(all, u.Flags.secrets(), envSecrets(u.Env))
	}
	registries, _ := ParseRegistries(l.facts.Files[l.settings.effective("private-registry")])
	return slices.Concat(all, l.settings.secrets(), registrySecrets(registries))
}

func (all settings) secrets() []string {
	var texts []string
	for _, s := range all.filter(setting.isSecret) {
		texts = append(texts, s.secretPart(), password(s.secretPart()), urlPassword(s.Value))
	}
	return texts
}

func envSecrets(env []envVar) []string {
	var texts []string
	for _, variable := range env {
		// A proxy may be given with no scheme.
		texts = append(texts, cmp.Or(urlPassword(variable.Value), urlPassword("://"+variable.Value)))
		if secretName(variable.Name) {
			texts = append(texts, variable.Value, password(variable.Value))
		}
	}
	return texts
}

// urlPassword also reads what url.Parse refuses, such as mysql://user:password@tcp(host)/db.
func urlPassword(address string) string {
	_, rest, isURL := strings.Cut(address, "://")
	if at := strings.LastIndex(rest, "@"); isURL && at > 0 {
		_, password, _ := strings.Cut(rest[:at], ":")
		return password
	}
	return ""
}
