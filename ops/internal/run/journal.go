package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	journalFormat = 1
	journalSuffix = ".jsonl"
	keptJournals  = 200
)

// Journals is the folder that holds one file a run: a header line, then one
// event a line. The run's process holds a lock on the file until it ends.
type Journals struct{ Dir string }

type journalHeader struct {
	Format  int         `json:"format"`
	Run     string      `json:"run"`
	Started time.Time   `json:"started"`
	Plan    report.Plan `json:"plan"`
}

type journalWriter struct {
	file *os.File
	held *flock.Flock
	err  error
}

func (j Journals) path(id string) string { return filepath.Join(j.Dir, id+journalSuffix) }

func (j Journals) create(id string, plan report.Plan) (*journalWriter, error) {
	w, err := j.open(id)
	if err == nil {
		w.write(journalHeader{Format: journalFormat, Run: id, Started: time.Now(), Plan: plan})
		if w.err != nil {
			err = errors.Join(w.close(), os.Remove(j.path(id)))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep a journal, so nothing was changed: %w; free that folder, or set XDG_STATE_HOME to another", err)
	}
	j.prune()
	return w, nil
}

func (j Journals) open(id string) (*journalWriter, error) {
	if err := localfile.IgnoreFolder(j.Dir); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(j.path(id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	w := &journalWriter{file: file, held: flock.New(file.Name())}
	// Where the file system has no locks, a live run only looks interrupted to others.
	_ = w.held.Lock()
	return w, nil
}

// write keeps its first error for the end: a full disk here must not stop a node half way.
func (w *journalWriter) write(record any) {
	if w.err == nil {
		w.err = json.NewEncoder(w.file).Encode(record)
	}
}

func (w *journalWriter) close() error {
	return cmp.Or(w.err, w.file.Close(), w.held.Close())
}

func (j Journals) prune() {
	ids, _ := j.ids()
	for _, id := range ids[min(keptJournals, len(ids)):] {
		if !j.live(id) {
			_, _ = os.Remove(j.path(id)), os.Remove(filepath.Join(j.Dir, id+socketSuffix))
		}
	}
}

// ids lists the runs, newest first to the second.
func (j Journals) ids() ([]string, error) {
	entries, err := os.ReadDir(j.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, entry := range slices.Backward(entries) {
		if id, ok := strings.CutSuffix(entry.Name(), journalSuffix); ok {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (j Journals) live(id string) bool {
	probe := flock.New(j.path(id), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// List sums up every run, newest first. One damaged journal hides no other.
func (j Journals) List() ([]report.RunSummary, error) {
	ids, err := j.ids()
	runs := []report.RunSummary{}
	for _, id := range ids {
		journal, err := j.read(id, false)
		if err != nil {
			journal.RunSummary = report.RunSummary{ID: id, State: report.Interrupted, Text: err.Error()}
		}
		runs = append(runs, journal.RunSummary)
	}
	slices.SortStableFunc(runs, func(a, b report.RunSummary) int { return b.Started.Compare(a.Started) })
	return runs, err
}

// Read returns one run, named by any unique part of its ID; "" is the newest.
func (j Journals) Read(name string) (report.Journal, error) {
	runs, err := j.List()
	if err != nil {
		return report.Journal{}, err
	}
	if len(runs) == 0 {
		return report.Journal{}, errors.New("no run has been recorded yet; apply and destroy record theirs")
	}
	if name == "" {
		return j.read(runs[0].ID, true)
	}
	runs = slices.DeleteFunc(runs, func(run report.RunSummary) bool { return !strings.Contains(run.ID, name) })
	switch len(runs) {
	case 0:
		return report.Journal{}, fmt.Errorf("there is no run %q; `k3deck runs list` shows them", name)
	case 1:
		return j.read(runs[0].ID, true)
	}
	return report.Journal{}, fmt.Errorf("%d runs match %q; give more of the ID, which `k3deck runs list` shows", len(runs), name)
}

func (j Journals) read(id string, everyEvent bool) (report.Journal, error) {
	// Asked first: a run that ends between the two reads must not look interrupted.
	live := j.live(id)
	data, err := os.ReadFile(j.path(id))
	if err != nil {
		return report.Journal{}, err
	}
	lines := bytes.Split(bytes.TrimSpace(data), []byte("\n"))
	var header journalHeader
	if err := json.Unmarshal(lines[0], &header); err != nil || header.Format < 1 {
		return report.Journal{}, fmt.Errorf("%s:1: not the header of a journal; delete the file if it is not needed", j.path(id))
	}
	if header.Format > journalFormat {
		return report.Journal{}, fmt.Errorf("%s has format %d; open it with a newer k3deck", j.path(id), header.Format)
	}
	journal := report.Journal{Plan: header.Plan, RunSummary: report.RunSummary{
		ID: id, Cluster: header.Plan.Cluster, Operation: header.Plan.Operation,
		State: report.Running, Started: header.Started, Steps: len(header.Plan.Steps),
	}}
	lines = lines[1:]
	if !everyEvent {
		lines = lines[max(0, len(lines)-2):]
	}
	last := report.Event{Time: header.Started}
	for _, line := range lines {
		var event report.Event
		if json.Unmarshal(line, &event) == nil { // a crash can tear the last line
			journal.Events, last = append(journal.Events, event), event
		}
	}
	if !endsRun(last) && !live {
		last = report.Event{Time: last.Time, Run: id, Cluster: journal.Cluster, State: report.Interrupted,
			Text: "k3deck ended before the run did; plan it again to see what is left"}
		journal.Events = append(journal.Events, last)
	}
	if endsRun(last) {
		journal.State, journal.Ended, journal.Text = last.State, last.Time, last.Text
	}
	return journal, nil
}
