package ops

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/flux"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/report"
)

// Lint reports what is wrong, or easy to get wrong, in the inventory. It makes no connection.
func (s *Session) Lint() []report.Finding {
	var findings finding.List
	fleet := s.fleet.Load()
	for _, cluster := range fleet.Clusters {
		if cluster.Err != nil {
			findings.AddError(report.Error, "broken", "", cluster.Err)
		} else if cluster.Kind == inventory.KindK3s {
			s.lintCluster(cluster, &findings)
		} else if cluster.Kind == inventory.KindKubeconfig {
			if _, err := s.loginOf(cluster); err != nil { // it may be meant for another machine
				findings.AddError(report.Warning, "kubeconfig", "", err)
			}
			s.lintAddOns(cluster, nil, &findings)
		}
		if cluster.Err == nil {
			if _, err := themeOf(cluster); err != nil {
				findings.AddError(report.Error, "bad-value", "", err)
			}
		}
	}
	for _, problem := range fleet.Lint() {
		findings.Add(report.Severity(problem.Severity), problem.ID, "", "%s", problem.Message).At(problem.Position).Fix("%s", problem.Fix)
	}
	return s.cleanFindings(mergeRepeats(findings))
}

func (s *Session) lintCluster(cluster *inventory.Cluster, findings *finding.List) {
	var members []*k3s.Member
	for _, host := range cluster.Nodes {
		m := &k3s.Member{Role: host.Role}
		m.Name = host.Name
		var err error
		if _, m.Route, err = s.host(cluster, host); err != nil {
			findings.AddError(report.Error, "bad-value", host.Name, err)
		}
		for _, warning := range m.Route.Warnings {
			findings.Add(report.Warning, "ssh-option", host.Name, "%s", warning)
		}
		switch err := decodeMember(m, host); {
		case errors.Is(err, inventory.ErrNeedsFacts):
			findings.Add(report.Note, "needs-facts", host.Name, "its k3s settings take facts from the hosts, so they are not checked here").Fix("`k3deck plan` checks them")
		case err != nil:
			findings.AddError(report.Error, "bad-value", host.Name, err)
		default:
			s.secrets.Add(m.Wanted.Secrets()...)
			members = append(members, m)
		}
		lintNames(host, findings)
	}
	source, err := k3s.DecodeSource(cluster)
	if _, readOnlyErr := s.readOnly(cluster); readOnlyErr != nil {
		findings.AddError(report.Error, "bad-value", "", readOnlyErr)
	}
	if err != nil {
		findings.AddError(report.Error, "bad-value", "", err)
	}
	k3s.Lint(cluster, source, members, findings)
	s.lintAddOns(cluster, k3s.WantedNetwork(source, members), findings)
}

func (s *Session) lintAddOns(cluster *inventory.Cluster, network *k3s.Network, findings *finding.List) {
	decoded := func(err error) bool {
		if errors.Is(err, inventory.ErrNeedsFacts) {
			findings.AddError(report.Note, "needs-facts", "", err).Fix("`k3deck plan` checks it")
		} else if err != nil {
			findings.AddError(report.Error, "bad-value", "", err)
		}
		return err == nil
	}
	if wanted, err := s.decodeCilium(cluster); decoded(err) {
		cilium.Lint(wanted, network, findings)
	}
	if releases, err := s.decodeReleases(cluster); decoded(err) {
		helm.Lint(releases, findings)
	}
	if wanted, err := s.decodeAWX(cluster); decoded(err) && wanted != nil {
		*findings = append(*findings, awx.Evaluate(wanted.Setup(nil)).Findings()...)
	}
	if wanted, err := s.decodeFlux(cluster); decoded(err) && wanted != nil {
		wanted.Lint(flux.Neighbours(s.fleet.Load().Clusters, cluster.Name), cmp.Or(network, &k3s.Network{}).Version, findings)
	}
}

// ownVariables are read outside the features.
var ownVariables = []string{"k3deck_cluster", "k3deck_readonly", "k3deck_theme", "k3s_control_node", helm.Variable, awx.Variable, flux.Variable}

// hostVariables names all that count on a host. docs/k3deck.schema.json describes them.
func hostVariables() []string {
	return slices.Concat(ownVariables, cilium.Variables, node.Variables, k3s.Variables(inventory.RoleServer), k3s.Variables(inventory.RoleAgent))
}

// k3sLooking matches the variables of k3deck and of the public k3s roles.
var k3sLooking = regexp.MustCompile(`(?i)^(k3s_|k3deck_|kube_vip_|metal_lb_|cilium_|calico_|flannel_|extra_(args|manifests|install_envs)$|` +
	`(cluster_cidr|service_cidr|api_port|cluster_context|kubeconfig|user_kubectl|manage_firewall|use_external_database|systemd_dir|system_timezone|` +
	`proxmox_lxc_configure|proxmox|proxmox_vm|eks)$)`)

var identifier = regexp.MustCompile(`[A-Za-z_]\w*`)

// lintNames finds the variables that look as if they count, and do not.
func lintNames(host *inventory.Node, findings *finding.List) {
	known := hostVariables()
	used := usedByTemplates(host, known)
	for _, names := range k3s.Alternatives(host.Role) {
		winner := k3s.FirstSet(host, names...)
		for _, name := range names {
			if other := k3s.FirstSet(host, name); other.Defined() && name != winner.Name() && !used[name] && !sameValue(winner, other) {
				findings.Add(report.Warning, "shadowed-variable", "", "%s is not used, as %s is set too", name, winner.Name()).At(other.Position()).Fix("keep one of them")
			}
		}
	}
	for _, name := range host.Names() {
		if slices.Contains(known, name) || used[name] {
			continue
		}
		at := host.Var(name).Position()
		near := slices.IndexFunc(known, func(ours string) bool {
			return len(ours) > 8 && levenshtein.ComputeDistance(strings.ToLower(name), ours) <= 2 && !strings.HasPrefix(ours, name+"_")
		})
		switch {
		case near >= 0 && !host.Var(known[near]).Defined():
			findings.Add(report.Warning, "misspelt-variable", "", "k3deck does not act on %s", name).At(at).Fix("did you mean %s?", known[near])
		case k3sLooking.MatchString(name):
			findings.Add(report.Note, "unused-variable", "", "k3deck does not act on %s", name).At(at).Fix("see to what it stands for yourself, or remove it")
		}
	}
}

func sameValue(a, b inventory.Value) bool {
	first, _ := a.Any()
	second, _ := b.Any()
	return first != nil && fmt.Sprint(first) == fmt.Sprint(second)
}

// usedByTemplates returns the names that the templates of the given variables mention, and theirs in turn.
func usedByTemplates(host *inventory.Node, names []string) map[string]bool {
	used := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if !host.Var(queue[0]).Defined() {
			continue
		}
		explanation, err := host.Explain(queue[0], true)
		if err != nil || len(explanation.Definitions) == 0 {
			continue
		}
		for _, template := range templateParts.FindAllString(fmt.Sprint(explanation.Definitions[0].Raw), -1) {
			for _, name := range identifier.FindAllString(template, -1) {
				if !used[name] {
					used[name], queue = true, append(queue, name)
				}
			}
		}
	}
	return used
}

var templateParts = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)
