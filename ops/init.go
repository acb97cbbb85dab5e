package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/project"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/hostkeys"
	"github.com/k3deck/k3deck/ops/internal/remote/shell"
	"github.com/k3deck/k3deck/ops/report"
)

// This file has the questions of a guided install, and init_plan.go what comes of the answers.

// OpenProject is Open for a folder that may have no inventory yet, or not exist. "" is the working directory.
func OpenProject(options Options, dir string) (*Session, error) {
	workDir := options.Inventory.Dir
	if dir != "" {
		absolute := func(path *string) {
			if *path != "" {
				*path, _ = filepath.Abs(localfile.Resolve(*path, workDir))
			}
		}
		o := &options.Inventory
		o.ExtraVars, o.Sources, o.Dir = withAbsoluteFiles(o.ExtraVars, workDir), slices.Clone(o.Sources), dir
		for _, path := range []*string{&o.Dir, &o.VaultPasswordFile, &o.PlaybookDir} {
			absolute(path)
		}
		for i := range o.Sources {
			absolute(&o.Sources[i])
		}
	}
	s, err := open(options, true)
	if err == nil {
		s.workDir = workDir
	}
	return s, err
}

// ExpandHosts reads hosts as people type or paste them: apart by commas, spaces or
// lines, and as ranges such as node[1:3] or 192.0.2.11-13.
func ExpandHosts(text string) ([]string, error) { return project.ExpandHosts(text) }

// ParseRelease reads [[NAMESPACE/]NAME=]REPOSITORY/CHART[@VERSION]. CheckAnswers finds what is wrong with the result.
func ParseRelease(text string) report.InitRelease { return project.ParseRelease(text) }

// SSHHosts lists the names that the operator's ssh_config has a Host for.
func (s *Session) SSHHosts() ([]string, error) {
	names, err := s.sshHosts()
	return slices.DeleteFunc(names, func(name string) bool { _, err := project.ParseHost(name); return err != nil }), s.cleanError(err)
}

func (s *Session) projectDir() string {
	dir, _ := filepath.Abs(s.options.Inventory.Dir)
	return dir
}

func (s *Session) savedAnswers() project.Saved {
	return project.SavedIn(filepath.Dir(s.journals.Dir), s.projectDir())
}

// SavedAnswers returns what SaveAnswers kept for this folder, if the inventory has not been written since.
func (s *Session) SavedAnswers() (report.InitAnswers, error) {
	answers, err := s.savedAnswers().Read()
	return answers, s.cleanError(err)
}

// SaveAnswers keeps all but the passwords, outside the project.
func (s *Session) SaveAnswers(answers report.InitAnswers) error {
	return s.cleanError(s.savedAnswers().Write(answers))
}

// CheckAnswers says what is wrong with each answer, by its JSON name. A release's field is such as releases.0.chart, and the
// passwords are sudo_password and flux_password. It makes no connection, so it can follow every key.
func (s *Session) CheckAnswers(answers report.InitAnswers) map[string]string {
	problems := project.Problems(answers, s.workDir)
	if s.clusterNamed(answers.Cluster) == nil {
		if problem := project.NameProblem(answers.Cluster); problem != "" && answers.Cluster != "" {
			problems["cluster"] = problem
		} else if answers.Cluster != "" && slices.ContainsFunc([]string{"", "_servers", "_agents"}, func(end string) bool { return s.hasName(answers.Cluster + end) }) {
			problems["cluster"] = "the inventory has a host or a group of that name; choose another"
		}
		if answers.Servers > 0 && answers.Servers%2 == 0 {
			problems["servers"] = "an even number of servers survives no more failures than one fewer; choose 1 or 3"
		}
	}
	for field, problem := range problems {
		problems[field] = s.secrets.Clean(problem)
	}
	return problems
}

func (s *Session) hasName(name string) bool {
	return slices.ContainsFunc(s.fleet.Load().Clusters, func(c *inventory.Cluster) bool { return c.HasName(name) })
}

// clusterNamed is nil for a name that the inventory does not have.
func (s *Session) clusterNamed(name string) *inventory.Cluster {
	clusters := s.fleet.Load().Clusters
	if i := slices.IndexFunc(clusters, func(c *inventory.Cluster) bool { return c.Name == name }); i >= 0 {
		return clusters[i]
	}
	return nil
}

// withKeyInProject makes the key's path start at the project, as paths in an inventory do.
func (s *Session) withKeyInProject(answers report.InitAnswers, dir string) report.InitAnswers {
	if answers.Key != "" && !strings.HasPrefix(answers.Key, "~") {
		absolute, _ := filepath.Abs(localfile.Resolve(answers.Key, s.workDir))
		answers.Key = project.Relative(dir, absolute)
	}
	return answers
}

// playbookDir is where the inventory's relative paths start.
func (s *Session) playbookDir() string {
	for _, cluster := range s.fleet.Load().Clusters {
		if cluster.Dir != "" {
			return cluster.Dir
		}
	}
	return s.projectDir()
}

// loneHost is the name of a host that is in no inventory yet.
const loneHost = "new_host"

// loadLone reads an inventory that has only that host, as its server.
func loadLone(options inventory.Options) (*inventory.Cluster, error) {
	options.Sources, options.ExtraVars = []string{loneHost + ","}, append([]string{"k3s_control_node=true"}, options.ExtraVars...)
	fleet, err := inventory.Load(options)
	if err != nil {
		return nil, err
	}
	return fleet.Cluster("")
}

// lone is an inventory of one host, in memory, with the variables that it will have.
func (s *Session) lone(answers report.InitAnswers, host project.Host) (*inventory.Cluster, error) {
	options := s.options.Inventory
	if len(s.fleet.Load().Clusters) > 0 {
		options.PlaybookDir = s.playbookDir()
	}
	load := func(layers ...project.Vars) (*inventory.Cluster, error) {
		for _, vars := range layers {
			if len(vars) > 0 {
				options.ExtraVars = append(slices.Clone(options.ExtraVars), vars.Flow())
			}
		}
		return loadLone(options)
	}
	var inherited project.Vars
	if existing := s.clusterNamed(answers.Cluster); existing != nil && len(existing.Nodes) > 0 {
		inherited = project.Reach(existing, false)
	} else if others := s.fleet.Load().Clusters; len(others) > 0 && len(others[0].Nodes) > 0 && !others[0].IsEnvironment() {
		inherited = project.Reach(others[0], true)
	}
	if len(inherited) > 0 { // the operator's own -e beats it
		options.ExtraVars = append([]string{inherited.Flow()}, options.ExtraVars...)
	}
	base, err := load()
	if err != nil {
		return nil, err
	}
	sshArgs, _ := base.Var("ansible_ssh_common_args").Text()
	s.secrets.Add(answers.SudoPassword)
	return load(project.Login(s.withKeyInProject(answers, base.Dir), sshArgs).With("ansible_become_password", project.Text(answers.SudoPassword)), host.Vars())
}

// probed is a host of the answers.
type probed struct {
	*k3s.Member
	host     project.Host
	lone     *inventory.Cluster
	findings finding.List
}

func (s *Session) probe(ctx context.Context, answers report.InitAnswers, text string) (p probed) {
	p.Member = &k3s.Member{Role: inventory.RoleAgent, Selected: true}
	p.Name = text
	if p.host, p.Err = project.ParseHost(text); s.login != nil {
		p.Err = errors.New("a kubeconfig has no hosts to add to; start k3deck without --kubeconfig and --context")
	} else if p.Err == nil {
		p.lone, p.Err = s.lone(answers, p.host)
	}
	if p.Err == nil {
		p.Host, p.Route, p.Err = s.host(p.lone, p.lone.Nodes[0])
	}
	if p.Err == nil {
		p.Member = p.Observe(ctx, s.secrets)
	}
	if p.Err != nil {
		explainProbe(p.Member, answers.Jump, &p.findings)
		return p
	}
	p.CheckAlone(&p.findings)
	for _, cluster := range s.fleet.Load().Clusters {
		for _, node := range cluster.Nodes {
			if _, route, err := s.host(cluster, node); err == nil && route.String() == p.Route.String() {
				p.findings.Add(report.Error, "listed", text, "it is in the inventory already, as %s of %s", node.Name, cluster.Name).Fix("leave it out; `%s` sees to it", s.commandLine("apply", cluster.Name))
			}
		}
	}
	return p
}

// inAnswers puts the names of the answers for those of the variables, which do not exist yet.
var inAnswers = strings.NewReplacer(
	"name the right key in ansible_ssh_private_key_file", "give the right key", "name the right one in ansible_ssh_private_key_file", "give the right one as the key",
	"name the right key in its IdentityFile", "give the right key", ", or raise ansible_timeout", "", ", or set ansible_password", "", ", or type the password in a terminal", "",
	", it would take a password, and there is nobody to ask", "", "set ansible_password", "give a key",
	"pass -K or --become-password-file, or set ansible_become_password", "give the sudo password", "give the right one: pass -K or --become-password-file, or set ansible_become_password", "give the right one")

func explainProbe(m *k3s.Member, jump string, findings *finding.List) {
	id, text := "unreachable", inAnswers.Replace(m.Err.Error())
	switch _, unknownKey := errors.AsType[*hostkeys.UnknownError](m.Err); {
	case m.Answered:
		id = "k3s"
	case unknownKey, strings.Contains(text, "host key"):
		id = "host-key"
	case errors.Is(m.Err, remote.ErrLoginRefused):
		id = "login"
	case errors.Is(m.Err, shell.ErrPasswordNeeded), errors.Is(m.Err, shell.ErrPasswordRefused), strings.Contains(text, "sudo"):
		id = "sudo"
	}
	message, fix, _ := strings.Cut(text, "; ")
	switch atJump := strings.HasPrefix(message, "jump host "); {
	case atJump && strings.Contains(message, "cannot log in") && jump != "" && !strings.Contains(jump, "@"):
		fix = "give the jump host's user too, as USER@" + jump + ", or another key"
	case strings.Contains(message, "there is no key to offer"):
		fix = "give a key; if you have none, make one with ssh-keygen, and put it on the host with ssh-copy-id"
	case id == "unreachable" && m.Route.Via == "" && (strings.Contains(message, "no route") || strings.Contains(message, "timed out")):
		fix += ", or name a jump host"
	}
	findings.Add(report.Error, id, m.Name, "%s", message).Fix("%s", fix)
}

// ProbeHost logs in to one host as the answers say, and looks at it. It changes nothing, and may be called again
// after any change. Host keys, passphrases and a sudo password are asked for as usual.
func (s *Session) ProbeHost(ctx context.Context, answers report.InitAnswers, host string) report.Probe {
	p := s.probe(ctx, answers, host)
	shown := report.Probe{Host: host, Findings: s.cleanFindings(p.findings)}
	if p.Answered {
		shown.Hostname, shown.Arch, shown.MemoryMiB = p.Observed.Hostname, cmp.Or(p.Observed.Arch(), p.Observed.Machine), p.Observed.MemoryMiB
	}
	if shown.K3sRole = string(p.FoundRole()); shown.K3sRole != "" {
		shown.K3sVersion = p.Live.Version
	}
	printable(&shown.Host, &shown.Hostname, &shown.Arch, &shown.K3sVersion)
	return shown
}

// SuggestAnswers looks at the hosts, the channel and Cilium's repository. An error is a fault in the answers.
func (s *Session) SuggestAnswers(ctx context.Context, answers report.InitAnswers) (report.InitSuggestions, error) {
	d, err := s.draftInit(ctx, report.InitAnswers{Cluster: answers.Cluster, Hosts: answers.Hosts, User: answers.User, Key: answers.Key, Jump: answers.Jump,
		SudoPassword: answers.SudoPassword, Version: answers.Version}, true)
	if err != nil {
		return report.InitSuggestions{}, s.cleanError(err)
	}
	shown := report.InitSuggestions{Cluster: d.Cluster.Cluster, Adds: d.existing != nil, Adopts: d.Adopts(), Servers: d.Servers, Version: d.Version,
		CiliumVersion: d.CiliumVersion, FluxVersion: d.FluxVersion, Network: d.network, Findings: s.cleanFindings(d.findings)}
	printable(&shown.Cluster, &shown.Version, &shown.CiliumVersion)
	return shown, nil
}

func firstProblem(problems map[string]string) error {
	for _, field := range slices.Sorted(maps.Keys(problems)) {
		return fmt.Errorf("%s: %s", strings.ReplaceAll(field, "_", " "), problems[field])
	}
	return nil
}
