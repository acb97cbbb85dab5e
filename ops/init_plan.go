package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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
	files   project.Files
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
	for _, file := range p.files.All {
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
		p.files = files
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
	if err := p.checkPassword(password, mayAsk || s.vaultPasswordGiven); err != nil {
		return files, err
	}
	d.Vault = project.Vault{Password: password}
	defer func() { s.secrets.Add(d.Vault.Secrets()...) }()
	switch {
	case d.existing != nil:
		files.AddNodes(&d.Cluster, d.existing)
	case len(clusters) == 0:
		files.Ignore(dir, d.Key)
		files.AsEnvironment(&d.Cluster, filepath.Join(dir, "inventory", d.Cluster.Cluster), "inventory/"+d.Cluster.Cluster)
	default:
		err = p.layOutBeside(&files, clusters)
	}
	return files, cmp.Or(err, files.Err)
}

// checkPassword keeps secrets from going under a password that was mistyped.
func (p *InitPlan) checkPassword(password string, wasTyped bool) error {
	s, opened := p.session, false
	if password == "" || !wasTyped {
		return nil
	}
	for _, cluster := range s.fleet.Load().Clusters {
		for _, node := range cluster.Nodes[:min(1, len(cluster.Nodes))] {
			isVault, err := node.OpenVault()
			if opened = opened || isVault; err != nil {
				return err
			}
		}
	}
	if opened || s.options.Ask == nil {
		return nil
	}
	again, err := s.options.Ask(context.Background(), report.Question{ID: "vault-password", Text: "Vault password, once more", Secret: true})
	if err == nil && strings.TrimSpace(again) != password {
		err = errors.New("the two vault passwords differ; start k3deck again")
	}
	return err
}

var activeSetting = regexp.MustCompile(`(?m)^\w+\s*[=:]`)

// hasAnsibleConfig reports one that an ansible.cfg of ours would replace or hide.
func hasAnsibleConfig(dir string, simulated bool) bool {
	paths := []string{filepath.Join(dir, "ansible.cfg"), filepath.Join(dir, "ansible", "ansible.cfg")}
	if !simulated {
		paths = append(paths, os.Getenv("ANSIBLE_CONFIG"), localfile.Resolve("~/.ansible.cfg", ""))
		if system, _ := os.ReadFile("/etc/ansible/ansible.cfg"); activeSetting.Match(system) { // packages bring one of only comments
			return true
		}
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
	if report.Blocked(p.shown.Findings) {
		return errors.New("nothing was written, as the errors that were found must be mended first")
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
	for _, file := range p.files.All {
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
		if n.Found != nil {
			request.foundRunning = append(request.foundRunning, n.Name)
		}
		if d.existing != nil {
			request.Limit = strings.TrimPrefix(request.Limit+","+n.Name, ",")
		}
	}
	return request, s.Reload()
}
