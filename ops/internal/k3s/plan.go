package k3s

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// Stage is the name of this package's steps in a plan.
const Stage = "k3s"

// parallelAgents bounds the load that joining puts on a mirror and on the API.
const parallelAgents = 20

// Options are the operator's choices.
type Options struct {
	SkipUnreachable bool
	DropUnlisted    bool
	// DeadIsFine is for work that needs only the API, or is meant for dead hosts.
	DeadIsFine bool
}

// planner decides what apply does. It makes no connection.
type planner struct {
	*Cluster
	options  Options
	findings *finding.List
	release  *release

	// founder starts a new cluster with token. It is nil if there is a cluster.
	founder *Member
	token   string
	changes map[*Member]*change
}

// Check reports what stands in the way of any change to the cluster's hosts.
func (c *Cluster) Check(options Options, findings *finding.List) {
	founding := len(c.liveServers()) == 0
	c.checkAnswers(options.SkipUnreachable, func(m *Member) bool { return m.Selected && !options.DeadIsFine || founding }, findings)
	c.checkIdentity(findings)
	for _, m := range c.where(func(m *Member) bool { return m.Err == nil && (m.Selected || c.holds(m)) }) {
		m.checkRole(findings)
	}
}

// PlanApply returns the phases that bring k3s in line with the inventory. Only
// if a node needs the binary does it look the release up.
func (c *Cluster) PlanApply(ctx context.Context, source Source, options Options, findings *finding.List) []run.Phase {
	c.edges.Secrets.Add(source.secrets()...)
	p := &planner{Cluster: c, options: options, findings: findings, changes: map[*Member]*change{}}
	if slices.ContainsFunc(*findings, func(f report.Finding) bool { return f.ID == "foreign-host" }) {
		return nil
	}
	if !p.decide() {
		return nil
	}
	c.checkAPI(report.Warning, findings)
	c.checkVersions(source, findings)
	c.checkUnlisted(report.Note, "apply leaves them alone; list their hosts, or remove them with `k3deck node remove`", findings)
	if !report.Blocked(*findings) {
		p.lookUpRelease(ctx, source)
	}
	return p.phases()
}

// decide works out every node's change, and checks it. It returns false if
// there is neither a cluster nor leave to found one.
func (p *planner) decide() bool {
	p.checkNoStrayData()
	p.checkNotRestoring(p.findings)
	if len(p.liveServers()) > 0 {
		p.checkJoining()
		p.checkServersShareToken()
	} else {
		p.chooseFounder()
		p.checkFounding()
		if p.founder == nil || !p.founder.Selected || p.Identity != "" {
			return false
		}
	}
	// Servers first: the others join by what those will be.
	members := p.where((*Member).Changeable)
	slices.SortStableFunc(members, func(a, b *Member) int { return p.rank(a) - p.rank(b) })
	for _, m := range members {
		*p.findings = append(*p.findings, m.Wanted.warnings...)
		p.dropNeedlessSAN(m)
		ch, err := decideChange(m, p.input(m, secret.Mask))
		if err != nil {
			p.findings.AddError(report.Error, "settings", m.Name, err)
			continue
		}
		p.changes[m] = ch
		p.checkToken(m)
		p.checkFixed(m, ch)
		if len(ch.unlisted) > 0 {
			p.findings.Add(report.Note, "unlisted-setting", m.Name, "kept, though the inventory does not name it: %s", ch.unlisted).
				Fix("add it to the inventory, or drop it").Offer(DropUnlisted)
		}
	}
	if p.founder != nil {
		p.checkNoOtherServer()
	}
	p.checkCritical()
	p.preflight()
	return true
}

// dropNeedlessSAN leaves out an endpoint that is just a server's own address or
// name, as in many playbooks: that server's certificate covers it already, and
// adding it would restart an adopted cluster.
func (p *planner) dropNeedlessSAN(m *Member) {
	isEndpoint := func(server *Member) bool {
		if server.Err != nil {
			return server.Route.Address == m.Wanted.endpoint
		}
		own := slices.Concat(server.Live.settings, server.Wanted.settings)
		return server.advertised(own).String() == m.Wanted.endpoint || server.nameWith(own) == m.Wanted.endpoint
	}
	if slices.ContainsFunc(p.where((*Member).isServer), isEndpoint) {
		m.Wanted.settings = m.Wanted.settings.filter(func(s setting) bool { return s.From != fromEndpoint || m.Live.settings.has(s) })
	}
}

// chooseFounder prefers the server on which an interrupted run had begun, and
// its token: k3s may be starting there at this moment.
func (p *planner) chooseFounder() {
	servers := slices.Concat(
		p.where(func(m *Member) bool {
			return m.isServer() && m.Err == nil && m.Live.installed() && m.Live.settings.value("server") == ""
		}),
		p.where(func(m *Member) bool { return m.isServer() && m.isNew() }))
	if len(servers) == 0 {
		return
	}
	p.founder = servers[0]
	// Before there is a CA, k3s takes only a token's password part.
	p.token = password(cmp.Or(p.founder.Wanted.join.value("token"), p.founder.Live.settings.value("token"), strings.ToLower(rand.Text()+rand.Text())))
	p.edges.Secrets.Add(p.token)
}

// reference is the server that new nodes join.
func (p *planner) reference() *Member {
	if p.founder != nil {
		return p.founder
	}
	return p.liveServers()[0]
}

func (p *planner) rank(m *Member) int {
	switch {
	case m == p.reference():
		return 0
	case m.isServer():
		return 1
	}
	return 2
}

// result is what the member's k3s will run with once the plan has run.
func (p *planner) result(m *Member) settings {
	if ch := p.changes[m]; ch != nil {
		return ch.result
	}
	return m.Live.settings
}

// sharedSettings holds those that the servers decide for the whole cluster.
func (p *planner) sharedSettings() settings { return p.result(p.reference()) }

func (p *planner) serverAddress() netip.Addr {
	if n := p.node(p.reference()); n != nil {
		if addr, err := netip.ParseAddr(n.Address); err == nil {
			return addr
		}
	}
	return p.reference().advertised(p.sharedSettings())
}

func (p *planner) usesEtcd() bool {
	if p.founder == nil {
		return p.reference().Live.Datastore == "etcd"
	}
	external := cmp.Or(p.founder.Wanted.settings.value("datastore-endpoint"), p.founder.Live.settings.value("datastore-endpoint"))
	asked := p.founder.Wanted.join.on("cluster-init") || p.founder.Live.settings.on("cluster-init")
	return external == "" && (asked || len(p.where((*Member).isServer)) > 1)
}

// input gives a new node its way into the cluster. Joiners get their token
// only when they are reached, as the founder has yet to make it.
func (p *planner) input(m *Member, token string) changeInput {
	in := changeInput{cluster: p.Name, dropUnlisted: p.options.DropUnlisted}
	if !m.isNew() {
		// Labels and taints are written only once the Node has them, or it never would.
		in.keepLabels = p.Nodes == nil
		if rotated := p.rotatedToken(m); rotated != "" {
			in.join = in.join.add(setting{Key: "token", Value: rotated})
		}
		return in
	}
	if m == p.founder {
		token = p.token
		if p.usesEtcd() {
			in.join = in.join.add(setting{Key: "cluster-init", Value: "true"})
		}
	} else {
		shared := p.sharedSettings()
		address := "https://" + net.JoinHostPort(p.serverAddress().String(), shared.effective("https-listen-port"))
		in.join = in.join.add(setting{Key: "server", Value: cmp.Or(m.Wanted.join.value("server"), address)})
		if m.isServer() && p.founder == nil {
			// Only what the inventory names for no server: the rest it may have named wrongly for this one.
			in.inherited = shared.filter(func(s setting) bool {
				return (slices.Contains(criticalKeys, s.Key) || s.Key == "disable") && !p.reference().Wanted.settings.names(s)
			})
		}
	}
	if m.Wanted.settings.value("token-file") == "" {
		in.join = in.join.add(setting{Key: "token", Value: token})
	}
	return in
}

func (m *Member) needsBinary() bool { return m.isNew() || m.Changeable() && m.Live.Binary == "" }

// lookUpRelease takes the version of the servers, if there are any.
func (p *planner) lookUpRelease(ctx context.Context, source Source) {
	members := p.where(func(m *Member) bool { return m.needsBinary() || m.Changeable() && !m.Live.installed() })
	if len(members) == 0 {
		return
	}
	var archs []string
	for _, m := range members {
		if arch := m.Observed.Arch(); !slices.Contains(archs, arch) {
			archs = append(archs, arch)
		}
	}
	version := cmp.Or(source.Version, "stable")
	if p.founder == nil {
		// A channel may have moved on by several minors since the cluster was made.
		if version = cmp.Or(p.serverVersion(), source.Version); !isVersion(version) {
			p.findings.Add(report.Error, "release", "", "cannot tell which version the servers run").Fix("set k3s_version to exactly that version")
			return
		}
	}
	var err error
	if p.release, err = (resolver{source, p.edges.Fetcher, members[0].relay()}).resolve(ctx, version, archs); err != nil {
		p.findings.AddError(report.Error, "release", "", err)
		return
	}
	if !isVersion(version) {
		p.findings.Add(report.Note, "channel", "", "the channel %s is at %s today", version, p.release.version).
			At(source.versionAt).Fix("set k3s_version: %s, so that the inventory says what runs", p.release.version)
	}
	for _, m := range p.where((*Member).isNew) {
		checkCgroup(m, p.result(m), p.release.version, p.findings)
	}
	for _, arch := range archs {
		if _, ok := p.release.images[arch]; source.airgapDir != "" && !ok {
			p.findings.Add(report.Warning, "airgap-images", "", "the air-gap folder has no k3s-airgap-images-%s archive", arch).
				At(source.airgapAt).Fix("add it, unless k3s_registries names a registry that has the images")
		}
	}
}

// phases is the order of apply.
func (p *planner) phases() []run.Phase {
	var (
		download = run.Phase{Stage: Stage, Limit: parallelAgents}
		relabel  = run.Phase{Stage: Stage, Limit: parallelAgents}
		// All at once: without a quorum, no server can come up by itself.
		wakeServers = run.Phase{Stage: Stage}
		wakeAgents  = run.Phase{Stage: Stage, Limit: parallelAgents}
		rollServers = run.Phase{Stage: Stage, Limit: 1}
		joinServers = run.Phase{Stage: Stage, Limit: 1}
		rollAgents  = run.Phase{Stage: Stage, Limit: 1}
		joinAgents  = run.Phase{Stage: Stage, Limit: parallelAgents}
	)
	members := p.where(func(m *Member) bool { return p.changes[m] != nil })
	// A server that names no other goes first: the others compare their settings with its.
	follows := func(m *Member) int { return min(len(p.result(m).value("server")), 1) }
	slices.SortStableFunc(members, func(a, b *Member) int { return follows(a) - follows(b) })
	for _, m := range members {
		wake, roll, join := &wakeAgents, &rollAgents, &joinAgents
		if m.isServer() {
			wake, roll, join = &wakeServers, &rollServers, &joinServers
		}
		ch := p.changes[m]
		download.Add(m.Name, p.downloadSteps(m)...)
		if m.isNew() {
			join.Add(m.Name, append(p.startSteps(m, ch), p.labelStep(m, ch, nil, p.findings)...)...)
			continue
		}
		var labels []run.Step
		if n := p.node(m); n != nil {
			labels = p.labelStep(m, ch, n, p.findings)
		}
		if !m.Live.running() {
			// A service that was only stopped gets its change like any other, once it
			// runs. One that is failing may need the change to come up at all.
			if stopped := m.Live.unit().State == "inactive"; !stopped || !ch.restart {
				relabel.Add(m.Name, labels...)
				wake.Add(m.Name, p.startSteps(m, ch)...)
				continue
			}
			wake.Add(m.Name, p.startSteps(m, &change{result: m.Live.settings})...)
		}
		quiet, restart := p.changeSteps(m, ch)
		relabel.Add(m.Name, append(labels, quiet...)...)
		roll.Add(m.Name, restart...)
	}
	return []run.Phase{download, relabel, wakeServers, rollServers, joinServers, wakeAgents, rollAgents, joinAgents, p.liftLeftCordons(Stage, nil, p.findings)}
}
