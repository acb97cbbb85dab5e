package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

const (
	socketSuffix = ".sock"
	// The kernel takes a socket's path only up to about this length.
	maxSocketPath   = 100
	controlTimeout  = 5 * time.Second
	journalInterval = 200 * time.Millisecond
)

// command is one line on a run's socket. The answer is one JSON string: the error, or "".
type command struct {
	Format   int    `json:"format"`
	Verb     string `json:"verb"`
	Question string `json:"question,omitempty"`
	Choice   string `json:"choice,omitempty"`
	Agent    string `json:"agent,omitempty"`
}

// withSocket calls use with a path that is short enough.
func (j Journals) withSocket(id string, use func(path string) error) error {
	path := filepath.Join(j.Dir, id+socketSuffix)
	if len(path) <= maxSocketPath {
		return use(path)
	}
	short, err := os.MkdirTemp("/tmp", "k3deck-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(short) }()
	dir, err := filepath.Abs(j.Dir)
	if err = cmp.Or(err, os.Symlink(dir, filepath.Join(short, "runs"))); err != nil {
		return err
	}
	return use(filepath.Join(short, "runs", id+socketSuffix))
}

// listen serves the socket beside the journal. Only its owner can enter that folder.
func (r *Run) listen() (stop func()) {
	var listener net.Listener
	journals := r.config.Journals
	err := cmp.Or(os.Chmod(journals.Dir, 0o700), journals.withSocket(r.ID, func(path string) (err error) {
		listener, err = net.Listen("unix", path)
		return err
	}))
	if err != nil {
		r.emit(report.Event{State: report.Log, Text: "this run can be watched from elsewhere, but not steered: " + err.Error()})
	}
	if listener == nil {
		return func() {}
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			r.obey(conn)
		}
	})
	return func() {
		_ = listener.Close()
		serving.Wait()
		_ = os.Remove(filepath.Join(journals.Dir, r.ID+socketSuffix))
	}
}

func (r *Run) obey(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(controlTimeout))
	var c command
	err := json.NewDecoder(conn).Decode(&c)
	if c.Agent != "" && r.config.UseAgent != nil {
		r.config.UseAgent(c.Agent)
	}
	switch action := map[string]func(){"stop": r.Stop, "cancel": r.Cancel, "pause": r.Pause, "resume": r.Resume}[c.Verb]; {
	case err != nil:
	case action != nil:
		action()
	case c.Verb == "answer":
		err = r.Answer(c.Question, c.Choice)
	case c.Verb != "attach":
		err = fmt.Errorf("the k3deck that has this run does not know %q", c.Verb)
	}
	var answer string
	if err != nil {
		answer = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer)
}

// Attached is a run of another process, read from its journal.
type Attached struct {
	journals Journals
	ID       string
	Plan     report.Plan

	mu     sync.Mutex
	size   int64
	events []report.Event
}

// Attach joins a run, named by any unique part of its ID. "" is the newest that
// is still going, or else the newest. It offers the run this process's SSH agent.
func (j Journals) Attach(name string) (*Attached, error) {
	if runs, _ := j.List(); name == "" {
		if i := slices.IndexFunc(runs, func(run report.RunSummary) bool { return !run.State.Ended() }); i >= 0 {
			name = runs[i].ID
		}
	}
	journal, err := j.Read(name)
	if err != nil {
		return nil, err
	}
	a := &Attached{journals: j, ID: journal.ID, Plan: journal.Plan}
	_ = a.send(command{Verb: "attach", Agent: os.Getenv("SSH_AUTH_SOCK")}) // it may have ended
	return a, nil
}

func (a *Attached) send(c command) error {
	c.Format = 1
	return a.journals.withSocket(a.ID, func(path string) error {
		conn, err := net.DialTimeout("unix", path, controlTimeout)
		if err != nil {
			return fmt.Errorf("run %s takes no more orders; it may have ended", a.ID)
		}
		defer func() { _ = conn.Close() }()
		var answer string
		if err := cmp.Or(conn.SetDeadline(time.Now().Add(controlTimeout)), json.NewEncoder(conn).Encode(c), json.NewDecoder(conn).Decode(&answer)); err != nil || answer == "" {
			return err
		}
		return errors.New(answer)
	})
}

// These are Run's own. Whether an order arrived shows in the events.

func (a *Attached) Stop()   { _ = a.send(command{Verb: "stop"}) }
func (a *Attached) Cancel() { _ = a.send(command{Verb: "cancel"}) }
func (a *Attached) Pause()  { _ = a.send(command{Verb: "pause"}) }
func (a *Attached) Resume() { _ = a.send(command{Verb: "resume"}) }

func (a *Attached) Answer(questionID, choiceID string) error {
	return a.send(command{Verb: "answer", Question: questionID, Choice: choiceID})
}

// refresh reads the journal again if it has grown, or if its process has gone.
func (a *Attached) refresh() (events []report.Event, ended bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	hasEnded := func() bool { return len(a.events) > 0 && endsRun(a.events[len(a.events)-1]) }
	info, err := os.Stat(a.journals.path(a.ID))
	if !hasEnded() && err == nil && (info.Size() != a.size || !a.journals.live(a.ID)) {
		var journal report.Journal
		if journal, err = a.journals.read(a.ID, true); err == nil {
			a.size, a.events = info.Size(), journal.Events
		}
	}
	if err != nil && !hasEnded() {
		a.events = append(a.events, report.Event{Time: time.Now(), Run: a.ID, State: report.Interrupted, Text: err.Error()})
	}
	return slices.Clip(a.events), hasEnded()
}

func (a *Attached) Next(ctx context.Context, n int) []report.Event {
	for {
		if events, ended := a.refresh(); n < len(events) || ended {
			return events[min(n, len(events)):]
		}
		select {
		case <-time.After(journalInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *Attached) Wait() error {
	var last report.Event
	for n := 0; !endsRun(last); {
		events := a.Next(context.Background(), n)
		n, last = n+len(events), events[len(events)-1]
	}
	if last.State == report.Done {
		return nil
	}
	return errors.New(last.Text)
}
