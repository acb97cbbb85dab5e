package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/flux"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/project"
	"github.com/k3deck/k3deck/ops/report"
)

const firstClusterName = "dev"

// initDraft is the answers, completed from the hosts. It has no Nodes if one of those has a fault.
type initDraft struct {
	project.Cluster
	// existing is the cluster that the hosts are added to, or nil.
	existing *inventory.Cluster
	network  string
	findings finding.List
}

// draftInit looks up the versions that the answers need, or with suggesting set, all.
func (s *Session) draftInit(ctx context.Context, answers report.InitAnswers, suggesting bool) (*initDraft, error) {
	s.secrets.Add(answers.SudoPassword, answers.FluxPassword)
	d := &initDraft{Cluster: project.Cluster{InitAnswers: s.withKeyInProject(answers, s.playbookDir())}, existing: s.clusterNamed(answers.Cluster)}
	switch err := firstProblem(s.CheckAnswers(answers)); {
	case err != nil:
		return nil, err
	case len(answers.Hosts) == 0:
		return nil, errors.New("there are no hosts; name one at least")
	case answers.Cluster == "" && len(s.fleet.Load().Clusters) > 0: // how the hosts are reached depends on it
		d.findings.Add(report.Error, "cluster-name", "", "there is an inventory here, and no cluster is named").Fix("name %s or another of its clusters to add the hosts to, or a new one", s.fleet.Load().Clusters[0].Name)
		return d, nil
	case d.existing != nil:
		if _, err := s.k3sCluster(answers.Cluster); err != nil {
			return nil, err
		}
	}
	hosts := make([]probed, len(answers.Hosts))
	var all sync.WaitGroup
	for i, host := range answers.Hosts {
		all.Go(func() { hosts[i] = s.probe(ctx, answers, host) })
	}
	if all.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var members []*k3s.Member
	for _, host := range hosts {
		if i := slices.IndexFunc(members, host.IsSameMachine); i >= 0 {
			d.findings.Add(report.Error, "listed", host.Name, "it is the same machine as %s", members[i].Name).Fix("list it once")
		}
		members, d.findings = append(members, host.Member), append(d.findings, host.findings...)
	}
	if report.Blocked(d.findings) || !d.chooseRoles(members) {
		return d, nil
	}
	d.Cluster.Cluster = cmp.Or(answers.Cluster, suggestName(members))
	cluster := k3s.NewCluster(d.Cluster.Cluster, members, s.edges)
	defer cluster.Close()
	if d.checkIdentity(ctx, s, cluster); report.Blocked(d.findings) {
		return d, nil
	}
	if network := members[0].Network(); network.IsValid() {
		d.network = network.String()
	}
	if d.existing == nil {
		cluster.LoadNodes(ctx)
	}
	d.listNodes(s, cluster, hosts)
	if d.existing == nil {
		d.chooseVersions(ctx, s, cluster, hosts[0].lone, suggesting)
		d.takeGiven(s)
		d.checkCharts(ctx, s, cluster)
		for _, name := range slices.Concat(k3s.SettingVariables(inventory.RoleServer), k3s.SettingVariables(inventory.RoleAgent), []string{cilium.VersionVariable, helm.Variable, awx.Variable, flux.Variable}) {
			if hosts[0].lone.Var(name).Defined() && !slices.Contains(d.Inherited, name) {
				d.Inherited = append(d.Inherited, name)
			}
		}
	}
	return d, nil
}

// checkIdentity also holds hosts that run k3s against the servers of the cluster that they are added to.
func (d *initDraft) checkIdentity(ctx context.Context, s *Session, cluster *k3s.Cluster) {
	if d.existing != nil && cluster.Identity != "" {
		t, err := s.reach(d.existing.Name, "")
		if err != nil {
			d.findings.AddError(report.Error, "bad-value", "", err)
			return
		}
		cluster = k3s.NewCluster(t.Name, slices.Concat(k3s.ObserveHosts(ctx, t.servers(), s.secrets), cluster.Members), s.edges)
	}
	cluster.CheckFound(&d.findings)
}

func (d *initDraft) chooseRoles(members []*k3s.Member) bool {
	adopts := slices.ContainsFunc(members, func(m *k3s.Member) bool { return m.FoundRole() != "" })
	if d.Servers == 0 && d.existing == nil && !adopts {
		if d.Servers = 1; len(members) >= 3 && !slices.ContainsFunc(members[:3], func(m *k3s.Member) bool { return !m.SuitsAServer() }) {
			d.Servers = 3
		}
	}
	servers := 0
	for i, m := range members {
		if i < d.Servers && (!adopts || d.existing != nil) {
			m.Role = inventory.RoleServer
		}
		if m.Role = cmp.Or(m.FoundRole(), m.Role); m.Role == inventory.RoleServer {
			servers++
		}
	}
	if d.Servers = servers; servers == 0 && d.existing == nil {
		d.findings.Add(report.Error, "no-server", "", "the hosts that run k3s are all agents").Fix("add the servers of their cluster to the hosts")
	}
	return !report.Blocked(d.findings)
}

func suggestName(members []*k3s.Member) string {
	name := firstClusterName
	for _, m := range members {
		if found := m.FoundCluster(); project.NameProblem(found) == "" {
			name = found
		}
	}
	return name
}

// listNodes names each host after its Node. Host names that cannot be that, such as those of cloned images, give way.
func (d *initDraft) listNodes(s *Session, cluster *k3s.Cluster, hosts []probed) {
	taken := map[string]int{"localhost": 2, "all": 2, "ungrouped": 2, d.Cluster.Cluster: 2}
	// An environment of its own shares no host with the others.
	isUsed := func(name string) bool {
		if d.existing != nil {
			return d.existing.HasName(name)
		}
		return slices.ContainsFunc(s.fleet.Load().Clusters, func(c *inventory.Cluster) bool { return !c.IsEnvironment() && c.HasName(name) })
	}
	for _, host := range hosts {
		node := project.Node{Name: strings.ToLower(host.Observed.Hostname), Role: host.Role, Host: host.host, Found: cluster.Found(host.Member), Login: project.LoginOf(host.lone.Nodes[0])}
		if node.Found != nil {
			node.Name = node.Found.NodeName
		} else {
			node.Flags = cluster.AddressFlags(host.Member)
		}
		taken[node.Name]++
		d.Nodes = append(d.Nodes, node)
	}
	for i := range d.Nodes {
		node := &d.Nodes[i]
		if taken[node.Name] == 1 && !isUsed(node.Name) && len(validation.IsDNS1123Subdomain(node.Name)) == 0 && !strings.HasPrefix(node.Name, "localhost.") {
			continue
		}
		was := node.Name
		for number := 1; node.Name == was || taken[node.Name] > 0 || isUsed(node.Name); number++ {
			node.Name = fmt.Sprintf("%s-%d", strings.ReplaceAll(strings.ToLower(d.Cluster.Cluster), "_", "-"), number)
		}
		if taken[node.Name] = 1; node.Found == nil {
			node.Flags = append(node.Flags, "--node-name="+node.Name)
			d.findings.Add(report.Note, "node-name", hosts[i].Name, "its host name, %q, cannot name a Node or is not its alone, so the Node is %s", was, node.Name)
		}
	}
}

func (d *initDraft) chooseVersions(ctx context.Context, s *Session, cluster *k3s.Cluster, lone *inventory.Cluster, suggesting bool) {
	severity := finding.ErrorIf(!suggesting)
	if d.Adopts() && d.Network == project.Cilium {
		d.findings.Add(report.Error, "network", "", "these hosts run k3s, whose network cannot be changed").Fix("leave the network out; to take over a Cilium that runs, set cilium_version afterwards")
		return
	}
	source, err := k3s.DecodeSource(lone)
	if err == nil {
		d.Version, err = cluster.ResolveVersion(ctx, source, cmp.Or(d.Version, source.Version, "stable"))
	}
	if err != nil {
		d.findings.AddError(severity, "version", "", err).At(inventory.Position{})
		return
	}
	if d.FluxVersion == "" && (suggesting || !d.Adopts()) { // a Flux that runs keeps its own
		d.FluxVersion = flux.Fitting(d.Version)
	}
	if d.CiliumVersion != "" || d.Adopts() || d.Network != project.Cilium && !suggesting {
		return
	}
	wanted, err := s.decodeCilium(lone)
	if err == nil {
		d.CiliumVersion, err = wanted.Suggest(ctx, &helm.Charts{Transport: s.edges.Fetcher.Transport, Relay: cluster.Dial}, d.Version)
	}
	if err != nil {
		d.findings.Add(severity, "cilium-version", "", "cannot look up a version of Cilium: %v", err).Fix("name one, or choose flannel")
	}
}

// checkCharts finds a mistyped chart while the answers can still be changed.
func (d *initDraft) checkCharts(ctx context.Context, s *Session, cluster *k3s.Cluster) {
	if len(d.Releases) == 0 {
		return
	}
	lone, err := loadLone(inventory.Options{Dir: s.options.Inventory.Dir, ExtraVars: []string{d.HelmReleases().Flow()}})
	var releases []helm.Wanted
	if err == nil {
		releases, err = helm.Decode(lone)
	}
	before := len(d.findings)
	if err != nil {
		d.findings.AddError(report.Error, "bad-value", "", err)
	}
	helm.Cluster{Secrets: s.secrets, Charts: &helm.Charts{Transport: s.edges.Fetcher.Transport, Relay: cluster.Dial}}.CheckCharts(ctx, releases, &d.findings)
	for i := before; i < len(d.findings); i++ {
		f := &d.findings[i]
		f.File, f.Line, f.Message, f.Fix = "", 0, strings.TrimPrefix(f.Message, f.Place()+": "), cmp.Or(f.Fix, "correct that release, or leave it out")
	}
}

// takeGiven keeps the variables of -e, such as mirrors and proxies, or the next run would undo them.
func (d *initDraft) takeGiven(s *Session) {
	lone, err := loadLone(s.options.Inventory)
	if err != nil {
		d.findings.AddError(report.Error, "bad-value", "", err)
		return
	}
	host := lone.Nodes[0]
	for _, masked := range host.Variables(false) {
		if len(masked.Definitions) == 0 || masked.Definitions[0].Source != "-e" || masked.Name == "k3s_control_node" {
			continue
		}
		if whole, _ := host.Explain(masked.Name, true); whole.Error != "" {
			d.findings.Add(report.Error, "bad-value", "", "%s of -e cannot be written into the inventory: %s", masked.Name, masked.Error).Fix("add it there yourself, afterwards")
		} else {
			d.Given = append(d.Given, project.Given{Name: masked.Name, Value: whole.Value, Masked: masked.Value})
		}
	}
}
