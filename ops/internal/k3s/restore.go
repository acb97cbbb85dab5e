package k3s

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

//go:embed halt.sh
var haltScript string

const (
	restoreStage  = "restore"
	restoringMark = "/var/lib/k3deck/restoring"
)

// HaltCall does one of the verbs of halt.sh.
func HaltCall(args ...string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "k3s-halt", Body: killAllScript + haltScript}, Timeout: uninstallTimeout, Args: args}
}

// checkNotRestoring: half way through a restore, starting a server could bring the old data back beside the new.
func (c *Cluster) checkNotRestoring(findings *finding.List) {
	for _, m := range c.Members {
		if _, name, marked := strings.Cut(strings.TrimSpace(m.Live.facts.Files[restoringMark]), " "); marked {
			findings.Add(report.Error, "half-restored", m.Name, "a restore has begun and not ended").Fix("if none is going, finish it with `k3deck snapshot restore %s %s`", c.Name, name)
		}
	}
}

type restorer struct {
	*Cluster
	findings *finding.List
	snapshot snapshot
	// upload is the operator's copy, if the snapshot comes from one.
	upload fetch.Asset
}

// PlanRestore brings the data and the version of a snapshot back together, on
// every node. name is a snapshot's, "" for the newest, or with fromFile a copy's path.
func (c *Cluster) PlanRestore(ctx context.Context, source Source, name string, fromFile bool, findings *finding.List) (phases []run.Phase, losses []string) {
	c.edges.Secrets.Add(source.secrets()...)
	if len(c.liveServers()) == 0 {
		findings.AddError(report.Error, "no-cluster", "", c.whyNoServer())
		return nil, nil
	}
	r := &restorer{Cluster: c, findings: findings}
	if err := r.open(ctx, name, fromFile); err != nil {
		findings.AddError(report.Error, "snapshot", "", err)
		return nil, nil
	}
	silent := c.where(func(m *Member) bool { return m.isServer() && m.Err != nil })
	if len(silent) > len(c.where((*Member).isServer))/2 {
		findings.Add(report.Error, "stale-server", "", "%s may still run, with a quorum of their own, and the cluster would be split in two", memberNames(silent)).
			Fix("reach them; or shut them down for good, and take them out of the inventory")
	} else if len(silent) > 0 {
		findings.Add(report.Warning, "stale-server", "", "left with the old data: %s", memberNames(silent)).Fix("wipe it before it joins again")
	}
	for _, name := range c.unlistedNodes() {
		findings.Add(finding.ErrorIf(c.Nodes[name].Server), "unlisted-node", "", "%s is not in the inventory, so it is not restored", name).Fix("list it")
	}
	findings.Add(report.Warning, "volumes", "", "volumes are not restored: pods find their data as it is now")
	s := r.snapshot
	return r.phases(ctx, source), []string{
		fmt.Sprintf("every change to a Kubernetes object since %s (the present data is moved aside, not deleted)", s.Created.Format("2006-01-02 15:04:05 MST")),
		"every pod is stopped, and starts again",
	}
}

// open finds the snapshot, and refuses one that is damaged or another cluster's.
func (r *restorer) open(ctx context.Context, name string, fromFile bool) error {
	read := r.readOnServer
	if fromFile {
		read = r.readCopy
	}
	token, sum, err := read(ctx, name)
	s, live := r.snapshot, r.liveServers()[0].Live
	r.edges.Secrets.Add(token, password(token))
	switch {
	case err != nil:
		return err
	case s.format > snapshotFormat:
		return fmt.Errorf("the snapshot %s has format %d; restore it with a newer k3deck", s.Name, s.format)
	case sum == "" || sum != s.sha256 || token == "" || !isVersion(s.Version) || !slices.Contains([]string{"etcd", "db.tar"}, s.file):
		return withFix(fmt.Errorf("the snapshot %s is damaged: it is incomplete, or does not have its checksum", s.Name), "choose another; `k3deck snapshot list` shows them")
	case s.identity != r.Identity:
		return withFix(fmt.Errorf("the snapshot %s is another cluster's: its CA is %s, and this cluster's is %s", s.Name, shortIdentity(s.identity), shortIdentity(r.Identity)), "choose one of this cluster's")
	case live.token("token") != "" && password(live.token("token")) != password(token):
		return withFix(fmt.Errorf("the cluster's token was rotated after the snapshot %s", s.Name), "rotate it back to the one in the snapshot's file \"token\" first")
	case live.Datastore != "" && live.Datastore != s.Datastore:
		return withFix(fmt.Errorf("the snapshot %s is of %s, and the cluster is on %s", s.Name, s.Datastore, live.Datastore), "choose a newer one")
	}
	return nil
}

func (r *restorer) readOnServer(ctx context.Context, name string) (token, sum string, err error) {
	all := r.ownSnapshots()
	if name == "" && len(all) == 0 {
		return "", "", withFix(errors.New("no server that answers has a snapshot of k3deck's"), "`k3deck snapshot list` shows what there is; for a copy on this machine, use --file")
	}
	if name == "" {
		name = all[0].Name
	}
	i := slices.IndexFunc(all, func(s snapshot) bool { return s.Name == name && r.holds(s.holder) })
	if i < 0 {
		return "", "", withFix(fmt.Errorf("no server that answers has a snapshot %q of k3deck's", name), "`k3deck snapshot list` shows them; for a copy on this machine, use --file")
	}
	r.snapshot = all[i]
	facts, err := remote.Do(ctx, all[i].holder.Host, SnapshotCall("check", name, all[i].file))
	return strings.TrimSpace(facts.Files[snapshotsDir+"/"+name+"/token"]), facts.Get("sha256"), err
}

func (r *restorer) readCopy(_ context.Context, path string) (token, sum string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", "", err
	}
	defer func() { _ = file.Close() }()
	whole, texts, sums := sha256.New(), map[string]string{}, map[string]string{}
	for archive := tar.NewReader(io.TeeReader(file, whole)); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); err == nil && header.Typeflag == tar.TypeReg {
			hash := sha256.New()
			start, _ := io.ReadAll(io.LimitReader(io.TeeReader(archive, hash), 4096))
			_, err = io.Copy(hash, archive)
			texts[header.Name], sums[header.Name] = string(start), fmt.Sprintf("%x", hash.Sum(nil))
		}
	}
	if _, restErr := io.Copy(whole, file); !errors.Is(err, io.EOF) || restErr != nil || texts["meta"] == "" {
		return "", "", withFix(fmt.Errorf("%s is damaged, or is not a snapshot's copy", path), "use a file that `k3deck snapshot save` wrote")
	}
	wholeSum := fmt.Sprintf("%x", whole.Sum(nil))
	r.snapshot = parseSnapshot(strings.TrimSuffix(filepath.Base(path), ".tar"), texts["meta"])
	taken := slices.ContainsFunc(r.ownSnapshots(), func(s snapshot) bool { return s.Name == r.snapshot.Name && s.sha256 != r.snapshot.sha256 })
	if r.snapshot.holder = r.liveServers()[0]; taken || !validSnapshotName.MatchString(r.snapshot.Name) {
		r.snapshot.Name = "copy-" + wholeSum[:12]
	}
	r.upload = fetch.Asset{File: path, SHA256: wholeSum, Path: snapshotsDir + "/" + r.snapshot.Name + ".tar", Mode: "600"}
	return strings.TrimSpace(texts["token"]), sums[r.snapshot.file], nil
}

func (r *restorer) phases(ctx context.Context, source Source) []run.Phase {
	s, members := r.snapshot, r.where(func(m *Member) bool { return r.holds(m) && m.Live.installed() })
	// Servers must match the data. An agent only must not be newer.
	moving := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool {
		return m.Live.Version == s.Version || !m.isServer() && isVersion(m.Live.Version) && older(m.Live.Version, s.Version)
	})
	rel := r.resolveRelease(ctx, source, s.Version, moving, r.findings)
	stage, stop, first := run.Phase{Stage: restoreStage, Limit: parallelAgents}, run.Phase{Stage: restoreStage}, run.Phase{Stage: restoreStage}
	servers, agents, finish := run.Phase{Stage: restoreStage, Limit: 1}, run.Phase{Stage: restoreStage, Limit: parallelAgents}, run.Phase{Stage: restoreStage}
	for _, m := range members {
		var staging []run.Step
		staged, images, diff := "", "", ""
		if slices.Contains(moving, m) {
			staging, staged, images = r.stageSteps(m, rel, s.Version), m.stagedBinary(s.Version), m.stagedImages(rel)
			diff = fmt.Sprintf("- k3s %s\n+ k3s %s\n", m.Live.Version, s.Version)
		}
		if m == s.holder && r.upload.File != "" {
			staging = append(staging, r.uploadStep())
		}
		stage.Add(m.Name, staging...)
		stop.Add(m.Name, run.Step{Name: "stop", Title: "Stop k3s and its pods", Diff: diff, Disruptive: true, Timeout: run.Unbounded,
			Do: func(ctx context.Context, task *run.Task) error {
				r.api.leaving(m)
				return node.Exec(ctx, task, m.Host, HaltCall("stop", s.Name, m.unitName(), m.binaryPath(), m.Live.dataDir, staged, images))
			}})
		switch {
		case m == s.holder:
			first.Add(m.Name, r.asideStep(m), r.loadStep(m), r.startStep(m, "Wait for the API"))
		case m.isServer():
			servers.Add(m.Name, r.rejoinStep(m), r.asideStep(m), r.startStep(m, "Join the restored server"))
		default:
			agents.Add(m.Name, r.startStep(m, "Start k3s"))
		}
		finish.Add(m.Name, run.Step{Name: "finish", Title: "Mark the restore as done", Do: func(ctx context.Context, task *run.Task) error {
			if n, err := r.api.node(ctx, m); err == nil && n != nil && n.Cordon == kube.ByRun {
				_ = r.setCordon(ctx, m, kube.NotCordoned, kube.ByRun) // or the next run does
			}
			return node.Exec(ctx, task, m.Host, HaltCall("done"))
		}})
	}
	return []run.Phase{stage, stop, first, servers, agents, finish}
}

func (r *restorer) uploadStep() run.Step {
	s := r.snapshot
	return run.Step{Name: "upload", Title: "Upload " + r.upload.File, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		if err := r.edges.Fetcher.Place(ctx, s.holder.relay(), r.upload, task.Log); err != nil {
			return err
		}
		return node.Exec(ctx, task, s.holder.Host, SnapshotCall("unpack", s.Name, s.file))
	}}
}

func (r *restorer) asideStep(m *Member) run.Step {
	return run.Step{Name: "aside", Title: "Move the present data aside", Disruptive: true, Do: func(ctx context.Context, task *run.Task) error {
		return node.Exec(ctx, task, m.Host, HaltCall("aside", m.Live.dataDir, task.RunID()))
	}}
}

// loadStep runs k3s by hand for etcd, which then sees neither the unit's flags
// nor its variables. It also refuses to reset while it has a server to join.
func (r *restorer) loadStep(m *Member) run.Step {
	s := r.snapshot
	flags := []string{"--server=", "--etcd-s3=false", "--data-dir=" + m.Live.dataDir}
	for _, setting := range m.Live.settings.without("server", "data-dir", "etcd-s3") {
		if (setting.From == fromEnv || setting.From == m.Live.unit().ExecFile) && !setting.isSecret() {
			flags = append(flags, "--"+setting.Key+"="+setting.Value)
		}
	}
	job := m.job("restore-"+s.Datastore, "file", snapshotsDir+"/"+s.Name+"/"+s.file, "flags", strings.Join(flags, "\n"))
	return run.Step{Name: "load", Title: "Load the snapshot " + s.Name, Disruptive: true, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return r.waiter(m).runJob(ctx, task, job, outcomes{cause: "k3s did not come up from the snapshot", broken: "mend the cause, and restore again"},
			func(context.Context) error { return nil })
	}}
}

// rejoinStep points a server at the restored one. With its data gone, the
// cluster's founder would otherwise found another.
func (r *restorer) rejoinStep(m *Member) run.Step {
	holder := r.snapshot.holder
	address := "https://" + net.JoinHostPort(holder.advertised(holder.Live.settings).String(), holder.Live.settings.effective("https-listen-port"))
	join := settings{{Key: "server", Value: address}, {Key: "token", Value: holder.Live.token("token")}}
	if m.Live.settings.on("cluster-init") {
		join = append(join, setting{Key: "cluster-init", Value: "false"})
	}
	// Nothing else changes: what the node has now stands in for the inventory.
	asItIs := *m
	asItIs.Wanted = Wanted{settings: m.Live.settings.without(joinKeys...).filter(func(s setting) bool { return s.From == m.Live.dropIn(ownDropIn) })}
	ch := &change{}
	if err := ch.changeSettings(&asItIs, changeInput{cluster: r.Name, join: join}); err != nil {
		r.findings.AddError(report.Error, "settings", m.Name, err)
	}
	return run.Step{Name: "rejoin", Title: "Point it at " + holder.Name, Diff: ch.diff, Do: func(ctx context.Context, task *run.Task) error {
		return node.Exec(ctx, task, m.Host, node.WriteCall(task.RunID(), slices.DeleteFunc(ch.files, func(f node.File) bool { return f.Old == f.New })...))
	}}
}

func (r *restorer) startStep(m *Member, title string) run.Step {
	return run.Step{Name: "start", Title: title, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		w := r.waiter(m)
		w.etcd = m.isServer() && r.snapshot.Datastore == "etcd"
		if err := w.begin(ctx, task, ServiceCall("start", m.unitName())); err != nil {
			return err
		}
		err := w.awaitPlain(ctx, task, func(ctx context.Context) (string, error) {
			if waitingFor, err := w.joined(ctx); waitingFor != "" || err != nil || m.Live.settings.on("disable-agent") {
				return waitingFor, err
			}
			// The snapshot has every Node as Ready, so only a report from after it counts.
			return w.registered(ctx, false, func(n *kube.Node) string {
				return map[bool]string{false: "a fresh report from the Node"}[n.Reported.After(r.snapshot.Created)]
			})
		})
		if err != nil && ctx.Err() == nil {
			return w.explain(err, "mend the cause that its log names, and restore again")
		}
		return err
	}}
}
