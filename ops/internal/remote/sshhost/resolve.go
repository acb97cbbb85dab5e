package sshhost

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/remote/hostkeys"
	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
)

const (
	defaultConnectTimeout = 10 * time.Second
	maxJumps              = 8
	hostKeyAdvice         = "to trust new hosts unasked, pass --accept-new-host-keys or set StrictHostKeyChecking=accept-new"
)

var (
	defaultIdentities  = []string{"id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"}
	defaultUserHosts   = []string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"}
	defaultGlobalHosts = []string{"/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"}
)

// unhonoured lists the options that change whether or how a host is reached.
var unhonoured = []struct{ name, advice string }{
	{"BindAddress", "choose the source address with a route"},
	{"BindInterface", "choose the interface with a route"},
	{"CanonicalDomains", "write the full name in HostName or ansible_host"},
	{"HostbasedAuthentication", "log in with a key"},
	{"KnownHostsCommand", "put the keys in a known_hosts file"},
	{"PKCS11Provider", "load the key into ssh-agent"},
	{"ProxyUseFdpass", "use a ProxyCommand that relays its standard input and output"},
	{"RevokedHostKeys", "mark the keys @revoked in a known_hosts file"},
	{"VerifyHostKeyDNS", "put the keys in a known_hosts file"},
}

// resolver turns settings into a node's target and those of its jump hosts.
type resolver struct {
	pool *Pool
	vars *variables
	err  error

	// What jump hosts borrow from the node.
	lentIdentities []identity
	lentHostFiles  []string
	lentTimeout    time.Duration
}

func (p *Pool) resolveNode(vars *variables) (*target, error) {
	r := &resolver{pool: p, vars: vars}
	t := r.resolve(vars.address, vars.options, cmp.Or(p.options.ConfigFile, vars.configFile), 0)
	return t, r.err
}

func (r *resolver) fail(err error) bool {
	r.err = cmp.Or(r.err, err)
	return r.err != nil
}

func (r *resolver) resolve(alias string, options []sshconfig.Option, configFile string, depth int) *target {
	config, err := r.pool.configs.get(configFile, func() func() (*sshconfig.Config, error) {
		return sync.OnceValues(func() (*sshconfig.Config, error) { return sshconfig.Load(configFile) })
	})()
	if errors.Is(err, fs.ErrNotExist) && configFile == r.vars.configFile {
		err = r.vars.configFrom.Errorf("correct the path, which starts at the playbook directory", "the file after -F does not exist")
	}
	if r.fail(err) {
		return nil
	}
	settings, err := config.Resolve(alias, options)
	if r.fail(err) {
		return nil
	}
	t := &target{endpoint: r.endpoint(settings)}
	if t.isJump = depth > 0; !t.isJump {
		t.password = r.vars.password
		r.lend(t, settings)
	}
	r.resolveProxy(t, settings, configFile, depth)
	if r.err != nil {
		return nil
	}
	var jumpLink, jumpID string
	if t.jump != nil {
		jumpLink, jumpID = t.jump.link.id, t.jump.id
	}
	linkID := identify(t.endpoint, jumpLink)
	t.link = r.pool.links.get(linkID, func() *link { return &link{id: linkID} })
	if t.isJump {
		r.borrow(t, settings)
	}
	t.id = identify(t.endpoint, jumpID)
	return t
}

func (r *resolver) resolveProxy(t *target, settings *sshconfig.Settings, configFile string, depth int) {
	proxy, err := settings.Proxy()
	switch {
	case r.fail(err):
	case proxy.Command != "":
		t.proxy = proxyCommand{command: proxy.Command, dir: proxy.Option.Dir, template: strings.Join(proxy.Option.Args, " ")}
	case proxy.Jump == nil:
	case depth == maxJumps:
		r.fail(proxy.Option.Errorf("give the jump host `ProxyJump none`, above the line that covers it", "the jump host %s is reached through itself", proxy.Jump.Alias))
	default:
		if proxy.Option.Keyword == "proxycommand" {
			configFile = cmp.Or(proxy.Jump.ConfigFile, r.pool.options.ConfigFile)
		}
		t.jump = r.resolve(proxy.Jump.Alias, proxy.Jump.Options, configFile, depth+1)
	}
}

func (r *resolver) lend(node *target, settings *sshconfig.Settings) {
	for _, id := range node.identities {
		if id.origin == fromInventory {
			r.lentIdentities = append(r.lentIdentities, id)
		}
	}
	if option, ok := settings.First("userknownhostsfile"); ok && isFromInventory(option) {
		r.lentHostFiles = r.hostFiles(settings, "userknownhostsfile")
	}
	r.lentTimeout = node.timeout
}

func (r *resolver) borrow(jump *target, settings *sshconfig.Settings) {
	jump.identities = slices.Concat(jump.identities, r.lentIdentities)
	if settings.Value("userknownhostsfile") == "" {
		// An inventory that keeps its own file wants the jump host's key there too.
		jump.hostKeys.Files = slices.Concat(r.lentHostFiles, jump.hostKeys.Files)
	} else {
		jump.hostKeys.Files = slices.Concat(jump.hostKeys.Files, r.lentHostFiles)
	}
	if settings.Value("connecttimeout") == "" {
		jump.timeout = r.lentTimeout
	}
}

// isFromInventory relies on only the inventory's options having a folder of their own.
func isFromInventory(option sshconfig.Option) bool { return option.Dir != "" }

func (r *resolver) endpoint(settings *sshconfig.Settings) endpoint {
	r.warnAbout(settings)
	e := endpoint{
		user: settings.User(), address: settings.HostName(), port: settings.Port(),
		network:     cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[settings.Value("addressfamily")], "tcp"),
		timeout:     r.timeout(settings),
		methods:     loginMethods(settings),
		batchMode:   settings.Flag("batchmode", false),
		identities:  r.identities(settings),
		onlyNamed:   settings.Flag("identitiesonly", false),
		agentSocket: r.agentSocket(settings),
		hostKeys:    r.hostKeys(settings),
		newKeys:     r.newKeyPolicy(settings),
	}
	for _, option := range settings.All("certificatefile") {
		e.certificates = append(e.certificates, r.paths(settings, option)...)
	}
	var err error
	e.algorithms, err = chooseAlgorithms(settings)
	r.fail(err)
	return e
}

func (r *resolver) warnAbout(settings *sshconfig.Settings) {
	for _, warning := range settings.Warnings {
		r.vars.addWarning(warning)
	}
	for _, known := range unhonoured {
		keyword := strings.ToLower(known.name)
		if option, _ := settings.First(keyword); settings.Flag(keyword, false) {
			r.vars.warn(option.Errorf(known.advice, "%s is not honoured", known.name))
		}
	}
}

func (r *resolver) paths(settings *sshconfig.Settings, option sshconfig.Option) []string {
	paths, err := settings.Paths(option)
	r.fail(err)
	return paths
}

func (r *resolver) timeout(settings *sshconfig.Settings) time.Duration {
	option, ok := settings.First("connecttimeout")
	if !ok || option.Args[0] == "none" {
		return defaultConnectTimeout
	}
	text := option.Args[0]
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	timeout, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || timeout < 0 {
		r.fail(option.Errorf("write a number of seconds", "the connect timeout is not valid"))
	}
	return cmp.Or(timeout, defaultConnectTimeout)
}

func loginMethods(settings *sshconfig.Settings) []string {
	enabled := map[string]bool{
		methodKey:         settings.Flag("pubkeyauthentication", true),
		methodInteractive: settings.Flag("kbdinteractiveauthentication", true),
		methodPassword:    settings.Flag("passwordauthentication", true),
	}
	methods := []string{methodKey, methodInteractive, methodPassword}
	if preferred := settings.Value("preferredauthentications"); preferred != "" {
		methods = strings.Split(preferred, ",")
	}
	return slices.DeleteFunc(methods, func(method string) bool { return !enabled[method] })
}

func (r *resolver) identities(settings *sshconfig.Settings) []identity {
	var identities []identity
	for _, option := range settings.All("identityfile") {
		origin := fromConfig
		if isFromInventory(option) {
			origin = fromInventory
		}
		for _, path := range r.paths(settings, option) {
			identities = append(identities, identity{path, origin})
		}
	}
	if len(settings.All("identityfile")) == 0 {
		for _, name := range defaultIdentities {
			identities = append(identities, identity{localfile.Resolve("~/.ssh/"+name, ""), byDefault})
		}
	}
	return identities
}

func (r *resolver) agentSocket(settings *sshconfig.Settings) string {
	option, ok := settings.First("identityagent")
	if !ok || option.Args[0] == "SSH_AUTH_SOCK" {
		return os.Getenv("SSH_AUTH_SOCK")
	}
	if name, ok := strings.CutPrefix(option.Args[0], "$"); ok && !strings.HasPrefix(name, "{") {
		return os.Getenv(name)
	}
	return cmp.Or(r.paths(settings, option)...)
}

func (r *resolver) hostKeys(settings *sshconfig.Settings) hostkeys.Host {
	host := hostkeys.Host{Name: settings.HostName(), Port: settings.Port(), Hash: settings.Flag("hashknownhosts", false)}
	if alias := settings.Value("hostkeyalias"); alias != "" {
		host.Name, host.Port = strings.ToLower(alias), 22
	}
	if host.Files = r.hostFiles(settings, "userknownhostsfile"); len(host.Files) == 0 {
		for _, path := range defaultUserHosts {
			host.Files = append(host.Files, localfile.Resolve(path, ""))
		}
		if option, ok := settings.First("userknownhostsfile"); ok {
			r.vars.warn(option.Errorf("name a real file to keep these hosts apart", "a UserKnownHostsFile that keeps nothing is not honoured: k3deck uses ~/.ssh/known_hosts"))
		}
	}
	if settings.Value("globalknownhostsfile") == "" {
		host.Files = append(host.Files, defaultGlobalHosts...)
	}
	host.Files = append(host.Files, r.hostFiles(settings, "globalknownhostsfile")...)
	return host
}

func (r *resolver) hostFiles(settings *sshconfig.Settings, keyword string) []string {
	option, _ := settings.First(keyword)
	return slices.DeleteFunc(r.paths(settings, option), func(path string) bool { return path == os.DevNull })
}

func (r *resolver) newKeyPolicy(settings *sshconfig.Settings) newKeyPolicy {
	policy := askAboutNewKeys
	switch strings.ToLower(settings.Value("stricthostkeychecking")) {
	case "accept-new":
		policy = acceptNewKeys
	case "yes", "true":
		policy = refuseNewKeys
	case "no", "false", "off":
		option, _ := settings.First("stricthostkeychecking")
		r.vars.warn(option.Errorf(hostKeyAdvice, "StrictHostKeyChecking=no is not honoured: k3deck always checks host keys"))
	}
	if r.pool.options.AcceptNewHostKeys {
		return acceptNewKeys
	}
	return policy
}
