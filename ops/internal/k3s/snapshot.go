package k3s

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

//go:embed snapshot.sh
var snapshotScript string

const (
	snapshotStage   = "snapshot"
	snapshotsDir    = "/var/lib/k3deck/snapshots"
	snapshotFormat  = 1
	snapshotTimeout = 15 * time.Minute
	chunkSize       = 8 << 20
)

var validSnapshotName = regexp.MustCompile(`^[[:alnum:]][[:alnum:]._-]{0,62}$`)

// SnapshotCall does one of the verbs of snapshot.sh.
func SnapshotCall(verb, name string, args ...string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "k3s-snapshot", Body: snapshotScript}, Timeout: snapshotTimeout, Args: append([]string{verb, name}, args...)}
}

// snapshot is one of k3deck's own, as its meta file describes it.
type snapshot struct {
	report.Snapshot
	holder                 *Member
	format                 int64
	identity, file, sha256 string
	meta                   string
}

func parseSnapshot(name, meta string) snapshot {
	facts := remote.ParseFacts(strings.ReplaceAll(meta, "\nfile ", "\ndata-file ")) // to ParseFacts, "file" starts a file
	return snapshot{
		Snapshot: report.Snapshot{Name: name, Version: facts.Get("version"), Datastore: facts.Get("datastore"),
			Created: time.Unix(facts.Int("created"), 0), Size: facts.Int("size"), Restorable: true},
		format: facts.Int("format"), identity: facts.Get("identity"), file: facts.Get("data-file"), sha256: facts.Get("sha256"), meta: meta,
	}
}

func (m *Member) snapshots() []snapshot {
	var all []snapshot
	for _, file := range m.Live.facts.Paths() {
		if path.Dir(path.Dir(file)) == snapshotsDir {
			s := parseSnapshot(path.Base(path.Dir(file)), m.Live.facts.Files[file])
			s.holder, s.Node = m, m.Name
			all = append(all, s)
		}
	}
	return all
}

// ownSnapshots lists them newest first.
func (c *Cluster) ownSnapshots() []snapshot {
	var all []snapshot
	for _, m := range c.Members {
		all = append(all, m.snapshots()...)
	}
	slices.SortStableFunc(all, func(a, b snapshot) int { return b.Created.Compare(a.Created) })
	return all
}

// Snapshots lists k3deck's snapshots, newest first, and then those that k3s took by itself.
func (c *Cluster) Snapshots() []report.Snapshot {
	all := []report.Snapshot{}
	for _, s := range c.ownSnapshots() {
		all = append(all, s.Snapshot)
	}
	for _, m := range c.liveServers() {
		for _, name := range m.Live.within(m.Live.dataDir + "/server/db/snapshots") {
			theirs := report.Snapshot{Name: name, Node: m.Name, Datastore: "etcd"}
			if seconds, err := strconv.ParseInt(strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], ".zip"), 10, 64); err == nil {
				theirs.Created = time.Unix(seconds, 0)
			}
			all = append(all, theirs)
		}
	}
	return all
}

func snapshotName(version string) string {
	return time.Now().UTC().Format("20060102-150405") + "-" + strings.ReplaceAll(version, "+", "-")
}

// snapshotStep saves the datastore with its token. A running SQLite database
// may not copy whole, so k3s is stopped for that, and started whatever happens.
func (c *Cluster) snapshotStep(m *Member, stepName, name, version string) run.Step {
	live := m.Live
	save := func(ctx context.Context, task *run.Task) error {
		made := cmp.Or(live.settings.value("etcd-snapshot-dir"), live.dataDir+"/server/db/snapshots")
		return node.Exec(ctx, task, m.Host, SnapshotCall("etcd", name, m.binaryPath(), live.configFile, live.dataDir, made, live.settings.effective("https-listen-port")))
	}
	title := "Save the snapshot " + name
	if live.Datastore == "sqlite" {
		job := m.job("sqlite", "file", snapshotsDir+"/."+name+"/db.tar")
		job.Name, title = name, title+", with k3s stopped"
		save = c.jobStep(m, "", "", job, "", outcomes{
			cause: "the datastore could not be copied", undone: "k3s runs again; check that the disk is not full", broken: "k3s does not come up again",
		}).Do
	}
	return run.Step{Name: stepName, Title: title, Disruptive: live.Datastore == "sqlite", Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		if err := node.Exec(ctx, task, m.Host, SnapshotCall("begin", name, live.dataDir)); err != nil {
			return err
		}
		if err := save(ctx, task); err != nil {
			return err
		}
		meta := fmt.Sprintf("format %d\nversion %s\nidentity %s\ndatastore %s\n", snapshotFormat, version, c.Identity, live.Datastore)
		if err := node.Exec(ctx, task, m.Host, SnapshotCall("seal", name, live.dataDir, meta)); err != nil {
			return err
		}
		c.api.savedSnapshot(name)
		task.Logf("saved in %s/%s", snapshotsDir, name)
		return nil
	}}
}

// PlanSnapshot saves a snapshot on one server, and copies it to the file that
// copyTo gives for its name, if that gives one.
func (c *Cluster) PlanSnapshot(name string, copyTo func(name string) string, findings *finding.List) []run.Phase {
	if !c.checkLive(findings) {
		return nil
	}
	m := c.liveServers()[0]
	name = cmp.Or(name, snapshotName(c.serverVersion()))
	switch {
	case !validSnapshotName.MatchString(name):
		findings.Add(report.Error, "snapshot", "", "%q cannot be a snapshot's name", name).Fix("use up to 63 letters, digits and . _ -")
	case slices.ContainsFunc(c.ownSnapshots(), func(s snapshot) bool { return s.Name == name }):
		findings.Add(report.Error, "snapshot", "", "there is a snapshot %s already", name).Fix("choose another name")
	case m.Live.Datastore == "external":
		findings.Add(report.Error, "external-datastore", "", "k3deck cannot take a snapshot of an external datastore").Fix("back it up with its own tools")
	case m.Live.Datastore == "sqlite":
		c.foreseeQuorum([]*Member{m}, findings)
	}
	// Amid an upgrade, the data may already be the newest server's.
	version := c.serverVersion()
	for _, server := range c.liveServers() {
		version = slices.MaxFunc([]string{version, c.version(server)}, compareVersions)
	}
	steps := []run.Step{c.snapshotStep(m, "save", name, version)}
	if file := copyTo(name); file != "" {
		steps = append(steps, run.Step{Name: "copy", Title: "Copy it to " + file, Timeout: run.Unbounded, Do: func(ctx context.Context, _ *run.Task) error {
			if err := localfile.IgnoreFile(file); err != nil {
				return err
			}
			return localfile.Stream(file, func(w io.Writer) error { return download(ctx, m, name, w) })
		}})
	}
	phase := run.Phase{Stage: snapshotStage}
	phase.Add(m.Name, steps...)
	return []run.Phase{phase}
}

// download writes the snapshot's folder as a tar file, and checks it on the way.
func download(ctx context.Context, m *Member, name string, w io.Writer) error {
	facts, err := remote.Do(ctx, m.Host, SnapshotCall("check", name, "meta"))
	if err != nil {
		return err
	}
	dir := snapshotsDir + "/" + name + "/"
	s, archive, hash := parseSnapshot(name, facts.Files[dir+"meta"]), tar.NewWriter(w), sha256.New()
	begin := func(file string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: file, Mode: 0o600, Size: size, ModTime: s.Created})
	}
	for _, file := range []string{"meta", "token"} {
		if err = begin(file, int64(len(facts.Files[dir+file]))); err == nil {
			_, err = io.WriteString(archive, facts.Files[dir+file])
		}
		if err != nil {
			return err
		}
	}
	err = begin(s.file, s.Size)
	for chunk := int64(0); chunk*chunkSize < s.Size && err == nil; chunk++ {
		var outputs []string
		if outputs, err = m.Host.Run(ctx, SnapshotCall("read", name, s.file, strconv.FormatInt(chunk, 10))); err == nil {
			_, err = io.Copy(io.MultiWriter(archive, hash), base64.NewDecoder(base64.StdEncoding, strings.NewReader(outputs[0])))
		}
	}
	if err == nil && fmt.Sprintf("%x", hash.Sum(nil)) != s.sha256 {
		err = fmt.Errorf("the copy does not have the snapshot's checksum; the snapshot itself is on %s", m.Name)
	}
	return cmp.Or(err, archive.Close())
}
