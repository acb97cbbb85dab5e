package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/project"
	"github.com/k3deck/k3deck/ops/report"
)

var overwrite = report.Choice{ID: "overwrite", Label: "replace these files"}

// InitPlan is the files that a set of answers leads to.
type InitPlan struct {
	session *Session
	draft   *initDraft
	files   []project.File
	// newPassword is for the vault of a new project, or empty.
	newPassword string
	shown       report.Init
}

// PlanInit looks at the hosts, and works out the inventory. It writes nothing.
// Trouble on the hosts is in the findings; an error is a fault in the answers.
func (s *Session) PlanInit(ctx context.Context, answers report.InitAnswers) (*InitPlan, error) {
	d, err := s.draftInit(ctx, answers, false)
	if err != nil {
		return nil, s.cleanError(err)
	}
	p := &InitPlan{session: s, draft: d}
	if !report.Blocked(d.findings) {
		p.planFiles()
	}
	p.shown = report.Init{Cluster: d.Cluster.Cluster, Dir: s.projectDir(), Adds: d.existing != nil, Adopts: d.Adopts(), Nodes: []report.ClusterNode{}, Files: []report.InitFile{}}
	for _, n := range d.Nodes {
		p.shown.Nodes = append(p.shown.Nodes, report.ClusterNode{Name: n.Name, Role: string(n.Role), Address: n.Address})
	}
	if p.newPassword != "" {
		p.shown.Files = append(p.shown.Files, report.InitFile{File: project.PasswordFile, Action: project.Create, Diff: "+ a new random password, which only you may read\n"})
	}
	var replaced []string
	for _, file := range p.files {
		shown := file.Report(s.projectDir())
		printable(&shown.File)
		s.clean(&shown.Diff)
		if p.shown.Files = append(p.shown.Files, shown); file.Action == project.Replace {
			replaced = append(replaced, shown.File)
		}
	}
	if len(replaced) > 0 && !answers.Overwrite {
		d.findings.Add(report.Error, "file-exists", "", "these files exist, and would be lost: %s", strings.Join(replaced, ", ")).Fix("move them away, or name the cluster otherwise").Offer(overwrite)
	}
	printable(&p.shown.Cluster, &p.shown.Dir)
	p.shown.Findings = s.cleanFindings(mergeRepeats(d.findings))
	return p, nil
}

func (p *InitPlan) planFiles() {
	s, d := p.session, p.draft
	files, err := p.layOut(false)
	if errors.Is(err, inventory.ErrNoVaultPassword) { // only now is it worth a question
		files, err = p.layOut(true)
	}
	switch {
	case errors.Is(err, inventory.ErrNoVaultPassword):
		d.findings.Add(report.Error, "vault-password", "", "there are secrets to write, and this project names no vault password").Fix("pass --vault-password-file FILE")
	case err != nil && d.existing != nil:
		d.findings.Add(report.Error, "inventory-layout", "", "k3deck cannot add hosts to %s: %v", d.existing.Name, err).Fix("add them to the inventory yourself, and run `%s`", s.commandLine("apply", d.existing.Name))
	case err != nil:
		d.findings.AddError(report.Error, "inventory-layout", "", err)
	default:
		p.files = files.All
	}
}

func (p *InitPlan) layOut(mayAsk bool) (files project.Files, err error) {
	s, d, dir := p.session, p.draft, p.session.projectDir()
	clusters := s.fleet.Load().Clusters
	options := s.options.Inventory
	if !mayAsk && !s.vaultPasswordGiven {
		options.AskVaultPassword = nil
	}
	password, err := inventory.VaultPassword(options)
	if errors.Is(err, inventory.ErrNoVaultPassword) {
		if err = nil; len(clusters) == 0 && !hasAnsibleConfig(dir, s.Simulated()) {
			password, err = p.ownPassword(&files)
		}
	}
	if err != nil {
		return files, err
	}
	s.secrets.Add(password)
	d.Vault, d.Inherits = project.Vault{Password: password}, len(clusters) > 0 || isDir(filepath.Join(dir, "group_vars"))
	defer func() { s.secrets.Add(d.Vault.Secrets()...) }()
	switch {
	case d.existing != nil:
		files.AddNodes(&d.Cluster, d.existing)
	case len(clusters) == 0:
		files.Ignore(dir)
		files.AsEnvironment(&d.Cluster, filepath.Join(dir, "inventory", d.Cluster.Cluster), "inventory/"+d.Cluster.Cluster)
	default:
		err = p.layOutBeside(&files, clusters)
	}
	return files, cmp.Or(err, files.Err)
}

// hasAnsibleConfig reports one that an ansible.cfg of ours would replace or hide.
func hasAnsibleConfig(dir string, simulated bool) bool {
	paths := []string{filepath.Join(dir, "ansible.cfg"), filepath.Join(dir, "ansible", "ansible.cfg")}
	if !simulated {
		paths = append(paths, os.Getenv("ANSIBLE_CONFIG"), localfile.Resolve("~/.ansible.cfg", ""))
	}
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o002 != 0 || // then Ansible would read none there
		slices.ContainsFunc(paths, func(path string) bool { _, err := os.Stat(path); return err == nil })
}

// ownPassword never replaces one that is there: it may open other vaults.
func (p *InitPlan) ownPassword(files *project.Files) (string, error) {
	options := p.session.options.Inventory
	files.Configure(p.session.projectDir())
	if options.VaultPasswordFile = filepath.Join(p.session.projectDir(), project.PasswordFile); exists(options.VaultPasswordFile) {
		return inventory.VaultPassword(options)
	}
	p.newPassword = rand.Text() + rand.Text()
	return p.newPassword, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// layOutBeside gives a new cluster the form that the others have.
func (p *InitPlan) layOutBeside(files *project.Files, clusters []*inventory.Cluster) error {
	c := &p.draft.Cluster
	for _, other := range clusters {
		if other.Err != nil || len(other.Nodes) == 0 {
			continue
		}
		file := other.Nodes[0].File()
		if dir := filepath.Join(filepath.Dir(filepath.Dir(file)), c.Cluster); other.IsEnvironment() {
			files.AsEnvironment(c, dir, project.Relative(other.Dir, dir))
			return nil
		} else if project.HasParentGroup(other) {
			files.AsParentGroup(c, file)
			return nil
		}
	}
	return &inventory.Error{Message: fmt.Sprintf("this inventory is laid out for one cluster, %s, so a second would be merged with it", clusters[0].Name),
		Fix: fmt.Sprintf("move its files into inventory/%s/ first, or start another project with `k3deck init DIR`", clusters[0].Name)}
}

// Report describes the files.
func (p *InitPlan) Report() report.Init { return p.shown }

// Refusal says why the files cannot be written, or is nil.
func (p *InitPlan) Refusal() error {
	if i := slices.IndexFunc(p.shown.Findings, func(f report.Finding) bool { return f.Severity == report.Error }); i >= 0 {
		return fmt.Errorf("nothing was written: %s", strings.TrimPrefix(p.shown.Findings[i].Place()+": "+p.shown.Findings[i].Message, ": "))
	} else if p.session.options.ReadOnly {
		return errors.New("k3deck is in read-only mode; start it without --readonly to write an inventory")
	}
	return nil
}

// Write makes all the files or none, and has the session read them. It changes no host: that is for the request which it returns.
func (p *InitPlan) Write() (ApplyRequest, error) {
	s, d := p.session, p.draft
	if err := p.Refusal(); err != nil {
		return ApplyRequest{}, err
	}
	passwordFile := filepath.Join(s.projectDir(), project.PasswordFile)
	if p.newPassword != "" {
		if exists(passwordFile) {
			return ApplyRequest{}, fmt.Errorf("%s has appeared meanwhile, so nothing was written; try again", project.PasswordFile)
		} else if err := localfile.Write(passwordFile, []byte(p.newPassword+"\n")); err != nil {
			return ApplyRequest{}, s.cleanError(err)
		}
	}
	var changes []localfile.Change
	for _, file := range p.files {
		changes = append(changes, file.Change)
	}
	if err := localfile.EditAll(changes, p.readBack); err != nil {
		if p.newPassword != "" {
			err = errors.Join(err, os.Remove(passwordFile))
		}
		return ApplyRequest{}, s.cleanError(err)
	}
	s.savedAnswers().Forget()
	request := ApplyRequest{Cluster: d.Cluster.Cluster, Prove: slices.ContainsFunc(d.Nodes, func(n project.Node) bool { return n.Found == nil })}
	for _, n := range d.Nodes {
		if d.existing != nil {
			request.Limit = strings.TrimPrefix(request.Limit+","+n.Name, ",")
		}
	}
	return request, s.Reload()
}

// members is each node as "CLUSTER NAME ROLE", and each cluster that is broken.
func members(fleet *inventory.Fleet) map[string]bool {
	all := map[string]bool{}
	for _, cluster := range fleet.Clusters {
		all[fmt.Sprint(cluster.Name, " broken: ", cluster.Err != nil)] = true
		for _, node := range cluster.Nodes {
			all[fmt.Sprint(cluster.Name, " ", node.Name, " ", node.Role)] = true
		}
	}
	return all
}

// readBack holds that the inventory has gained these nodes, and nothing else has moved.
func (p *InitPlan) readBack() error {
	s, d := p.session, p.draft
	want := members(s.fleet.Load())
	want[d.Cluster.Cluster+" broken: false"] = true
	for _, n := range d.Nodes {
		want[fmt.Sprint(d.Cluster.Cluster, " ", n.Name, " ", n.Role)] = true
	}
	fleet, err := inventory.Load(s.options.Inventory)
	if err == nil {
		_, err = fleet.Cluster(d.Cluster.Cluster)
	}
	if err == nil && !maps.Equal(members(fleet), want) {
		err = errors.New("it would not have just these hosts more, in these roles")
	}
	if err != nil {
		return fmt.Errorf("the inventory does not read as it was meant, so nothing was written: %w; leave out -i, or add the hosts yourself", err)
	}
	return nil
}
