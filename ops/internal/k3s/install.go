package k3s

import (
	"context"
	_ "embed"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
)

var (
	//go:embed install.sh
	installScript string
	//go:embed images.sh
	imagesScript string
)

const installerTimeout = 10 * time.Minute

// InstallCall runs the official installer, with its download and its start skipped.
func InstallCall(installer, role, binDir string, online bool, proxies string) remote.Call {
	network := map[bool]string{true: "online", false: "offline"}[online]
	return remote.Call{
		Script: remote.Script{Name: "k3s-install", Body: installScript}, Timeout: installerTimeout,
		Args: []string{role, binDir, network, proxies, installer},
	}
}

// downloadSteps stage a node's files. A blocked plan has no release, and only names the step.
func (p *planner) downloadSteps(m *Member) []run.Step {
	if !m.needsBinary() {
		return nil
	}
	if p.release == nil {
		return []run.Step{{Name: "download", Title: "Download k3s"}}
	}
	arch := m.Observed.Arch()
	binary := p.release.binaries[arch]
	binary.Path, binary.Mode = m.binaryPath(), "755"
	verb := "Download"
	if binary.URL == "" {
		verb = "Upload"
	}
	steps := []run.Step{{
		Name: "download", Title: fmt.Sprintf("%s k3s %s", verb, p.release.version), Timeout: run.Unbounded,
		Diff: fmt.Sprintf("+ %s (%s, sha256 %s…)\n", binary.Path, arch, binary.SHA256[:12]),
		Do: func(ctx context.Context, task *run.Task) error {
			if err := p.edges.Fetcher.Place(ctx, m.relay(), binary, task.Log); err != nil {
				return err
			}
			return m.checkBinary(ctx, binary, p.release.version)
		},
	}}
	if images, ok := p.release.images[arch]; ok {
		images.Path, images.Mode = path.Join(p.result(m).effective("data-dir"), "agent/images", filepath.Base(images.File)), "644"
		steps = append(steps, run.Step{
			Name: "images", Title: "Upload the air-gap images", Diff: "+ " + images.Path + "\n", Timeout: run.Unbounded,
			Do: func(ctx context.Context, task *run.Task) error {
				if err := p.edges.Fetcher.Place(ctx, m.relay(), images, task.Log); err != nil {
					return err
				}
				return node.Exec(ctx, task, m.Host, remote.Call{Script: remote.Script{Name: "k3s-tidy-images", Body: imagesScript}, Args: []string{images.Path}})
			},
		})
	}
	return steps
}

// checkBinary catches a mirror or a folder that holds another release, checksums and all.
func (m *Member) checkBinary(ctx context.Context, binary fetch.Asset, wanted string) error {
	facts, err := remote.Do(ctx, m.Host, VersionCall(binary.Path))
	switch version := facts.Get("version"); {
	case err != nil:
		return err
	case version == "":
		return fmt.Errorf("%s does not run on the host; check the source, and that its folder is not mounted noexec", binary.Path)
	case version != wanted:
		return fmt.Errorf("%s is k3s %s, not %s; put the right release there, or choose that version", binary.URL+binary.File, version, wanted)
	}
	return nil
}

// startSteps take a node on which k3s does not run, new or not, to where it does.
func (p *planner) startSteps(m *Member, ch *change) []run.Step {
	var steps []run.Step
	verb := "start"
	if m.isNew() || len(ch.files) > 0 {
		verb = "restart" // it may be stuck, retrying with the old settings
		steps = append(steps, run.Step{Name: "configure", Title: "Write the configuration", Diff: ch.diff,
			Do: func(ctx context.Context, task *run.Task) error { return p.configure(ctx, task, m, ch) }})
	}
	if !m.Live.installed() {
		steps = append(steps, run.Step{Name: "install", Title: "Install the " + m.unitName() + " service", Timeout: run.Unbounded,
			Do: func(ctx context.Context, task *run.Task) error {
				online := strings.HasPrefix(p.release.binaries[m.Observed.Arch()].URL, projectURL)
				return node.Exec(ctx, task, m.Host, InstallCall(p.release.installer, string(m.Role), path.Dir(m.binaryPath()), online, m.Wanted.Proxies()))
			}})
	}
	w := p.newWaiter(m)
	steps = append(steps, run.Step{Name: "start", Title: p.startTitle(m), Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error {
			if err := w.begin(ctx, task, ServiceCall(verb, m.unitName())); err != nil {
				return err
			}
			return w.await(ctx, task, w.joined)
		}})
	if ch.result.on("disable-agent") {
		return steps
	}
	// With flannel off, a node stays NotReady until another network is installed.
	needReady := p.sharedSettings().effective("flannel-backend") != "none" && m.isNew()
	title := "Wait until the node reports in"
	if needReady {
		title = "Wait until the node is Ready"
	}
	return append(steps, run.Step{Name: "register", Title: title, Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error {
			return w.await(ctx, task, func(ctx context.Context) (string, error) { return w.registered(ctx, needReady, nil) })
		}})
}

func (p *planner) startTitle(m *Member) string {
	address := m.advertised(p.result(m))
	switch {
	case m == p.founder && p.usesEtcd():
		return fmt.Sprintf("Found the cluster on etcd, at %s", address)
	case m == p.founder:
		return fmt.Sprintf("Found the cluster, at %s", address)
	case m.isNew() && m.isServer():
		return fmt.Sprintf("Join as a server, at %s", address)
	case m.isNew():
		return fmt.Sprintf("Join as an agent, at %s", address)
	}
	return "Start k3s"
}

// configure writes the planned files. A joiner's differ from the plan only by
// the token, which the plan showed masked.
func (p *planner) configure(ctx context.Context, task *run.Task, m *Member, ch *change) error {
	if m.isNew() && m != p.founder {
		token, err := p.api.joinToken(m)
		if err != nil {
			return err
		}
		if ch, err = decideChange(m, p.input(m, token)); err != nil {
			return err
		}
	}
	return node.Exec(ctx, task, m.Host, node.WriteCall(task.RunID(), ch.files...))
}
