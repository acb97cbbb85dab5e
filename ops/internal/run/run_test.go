package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

func takes(d time.Duration) Step {
	return Step{Name: d.String(), Title: "take " + d.String(), Do: func(ctx context.Context, _ *Task) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

func does(do func(context.Context, *Task) error) Step { return Step{Name: "do", Title: "do", Do: do} }

// phase gives each of the one-letter nodes the same steps.
func phase(limit int, nodes string, steps ...Step) Phase {
	p := Phase{Stage: "stage-" + nodes, Limit: limit}
	for _, node := range nodes {
		p.Add(string(node), steps...)
	}
	return p
}

func start(t *testing.T, lock *Lock, phases ...Phase) *Run {
	t.Helper()
	masker := &secret.Masker{}
	masker.Add("hunter2")
	r, err := Start(t.Context(), Config{
		Plan: report.Plan{Cluster: "dev", Operation: "apply", Steps: Describe(phases)}, Phases: phases,
		Lock: lock, Journals: Journals{Dir: t.TempDir()}, Clean: masker.Clean,
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// expectEnd checks the run as its journal tells it: "STATE: NODE=STATE …".
func expectEnd(t *testing.T, r *Run, want string, after time.Duration, texts ...string) {
	t.Helper()
	err := r.Wait()
	journal, readErr := r.config.Journals.Read("")
	progress := report.NewProgress(journal.Plan)
	for _, event := range journal.Events {
		progress.Apply(event)
	}
	got := string(progress.State) + ":"
	for _, node := range progress.Nodes {
		got += " " + node.Name + "=" + string(node.State())
	}
	if took := progress.Ended.Sub(progress.Started); got != want || took != after || readErr != nil || (err == nil) != (progress.State == report.Done) {
		t.Errorf("got %q after %s (%v, %v), want %q after %s", got, took, err, readErr, want, after)
	}
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("want %q in %v", text, err)
		}
	}
}

func TestPhasesRunInOrderWithinTheirLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, nil, phase(0, "abc", takes(time.Second)), Phase{}, phase(2, "def", takes(time.Minute)))
		expectEnd(t, r, "done: a=done b=done c=done d=done e=done f=done", time.Second+2*time.Minute)
	})
}

func TestFailureLetsRunningLanesFinishAndStartsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := phase(2, "a", does(func(context.Context, *Task) error { return errors.New("bad hunter2\nits log") }), takes(time.Hour))
		first.Add("b", takes(time.Second), takes(2*time.Second))
		first.Add("c", takes(time.Second))
		r := start(t, nil, first, phase(0, "d", takes(time.Second)))
		expectEnd(t, r, "failed: a=failed b=done c=skipped d=skipped", 3*time.Second, "a: bad ********\n2 of 6 steps done")
	})
}

func TestStopWaitsForASafePointAndCancelDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lanes := phase(1, "ab", takes(time.Second), takes(2*time.Second))
		r := start(t, nil, lanes)
		synctest.Wait()
		r.Stop()
		expectEnd(t, r, "stopped: a=done b=skipped", 3*time.Second, "2 of 4 steps")

		r = start(t, nil, lanes)
		synctest.Wait()
		r.Cancel()
		expectEnd(t, r, "stopped: a=stopped b=skipped", 0, "0 of 4 steps")
	})
}

func TestDeadlinesAndBugsFailOnlyTheirStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := phase(0, "a", takes(time.Hour))
		p.Add("b", does(func(context.Context, *Task) error { panic("oops") }))
		p.Add("c", does(func(ctx context.Context, task *Task) error {
			return task.Await(ctx, time.Minute, func(context.Context) (string, error) { return "the moon", nil })
		}))
		expectEnd(t, start(t, nil, p), "failed: a=failed b=failed c=failed", defaultTimeout, "a: not done after 10m", "b: k3deck hit a bug: oops", "waiting for the moon")
	})
}

func TestAStepsLogIsBoundedAndCleaned(t *testing.T) {
	r := start(t, nil, phase(0, "a", does(func(_ context.Context, task *Task) error {
		task.Log("\x1b[2Jred " + strings.Repeat("x", maxLineLength-7) + "hunter2")
		for range 3 * maxLogLines {
			task.Log("noise")
		}
		return nil
	})))
	if err := r.Wait(); err != nil {
		t.Fatal(err)
	}
	events := r.Next(t.Context(), 0)
	if first := events[2].Text; len(events) > maxLogLines+10 || !strings.HasPrefix(first, "red x") || strings.Contains(first, "hun") {
		t.Errorf("%d events; the first line is %q", len(events), first)
	}
}

func TestLockIsRenewedAndItsLossStartsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := sim.NewFleet()
		one, two := fleet.Host("one", "192.0.2.1"), fleet.Host("two", "192.0.2.2")
		newLock := func() *Lock { return &Lock{Servers: OnHosts(map[string]remote.Host{"one": one, "two": two})} }
		var later atomic.Bool
		r := start(t, newLock(), phase(0, "a", takes(5*time.Minute), takes(4*time.Minute), does(func(context.Context, *Task) error {
			later.Store(true)
			return nil
		})))

		one.SetDown(true) // one server that answers is enough to hold it
		<-time.After(6*time.Minute + 5*time.Second)
		one.SetDown(false)
		_, err := Start(t.Context(), Config{Lock: newLock()})
		if err == nil || !strings.Contains(err.Error(), "(apply) has held the cluster's lock on two for 6m5s") {
			t.Errorf("a second run got %v", err)
		}

		one.SetDown(true)
		two.SetDown(true)
		expectEnd(t, r, "failed: a=failed", 9*time.Minute, "lock was lost")
		if later.Load() {
			t.Error("a step started without the lock")
		}
	})
}

func TestJournals(t *testing.T) {
	journals := Journals{Dir: t.TempDir()}
	if err := os.CopyFS(journals.Dir, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	live, err := journals.create("20990101-000000-live", report.Plan{Cluster: "dev"})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = live.close() }()
	for name, text := range map[string]string{"junk": "hello", "newer": `{"format": 99}`} {
		if err := os.WriteFile(journals.path(name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	runs, err := journals.List()
	var states []report.State
	for _, run := range runs {
		states = append(states, run.State)
	}
	if err != nil || !slices.Contains(states, report.Running) || len(runs) != 5 {
		t.Errorf("got %+v, %v", runs, err)
	}
	if done, err := journals.Read("done"); err != nil || done.State != report.Done || len(done.Events) != 5 || done.Plan.Steps[0].ID != "prepare/node1/sysctls" {
		t.Errorf("a whole journal reads as %+v, %v", done, err)
	}
	if torn, err := journals.Read("torn"); err != nil || torn.State != report.Interrupted || len(torn.Events) != 3 {
		t.Errorf("a torn journal reads as %+v, %v", torn, err)
	}
	for name, want := range map[string]string{"junk": "not the header", "newer": "newer k3deck", "2026": "2 runs match", "../x": "there is no run"} {
		if _, err := journals.Read(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	if info, err := os.Stat(journals.path("20990101-000000-live")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the journal is not private: %v, %v", info, err)
	}
}

func TestOldJournalsArePruned(t *testing.T) {
	journals := Journals{Dir: t.TempDir()}
	for i := range keptJournals + 5 {
		if err := os.WriteFile(journals.path(fmt.Sprintf("%04d", i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	journals.prune()
	if ids, err := journals.ids(); err != nil || len(ids) != keptJournals || ids[len(ids)-1] != "0005" {
		t.Errorf("left: %v, %v", ids, err)
	}
}
