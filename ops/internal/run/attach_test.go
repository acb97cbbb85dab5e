package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

func TestAnotherProcessSteersTheRun(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", "/the/new/agent")
	journals := Journals{Dir: filepath.Join(t.TempDir(), strings.Repeat("deep", 30))} // too long for a socket's path
	var tries atomic.Int32
	var agent atomic.Value
	phases := []Phase{phase(1, "ab", does(func(context.Context, *Task) error {
		if tries.Add(1) == 2 {
			return nil
		}
		return errors.New("flaky")
	}))}
	phases[0].Retry = true
	r, err := Start(t.Context(), Config{
		Plan: report.Plan{Steps: Describe(phases)}, Phases: phases, Journals: journals, Clean: new(secret.Masker).Clean, Attended: true, Attachable: true,
		UseAgent:  func(socket string) { agent.Store(socket) },
		Hindrance: func() string { return map[bool]string{true: "the agent has gone"}[agent.Load() == nil] },
	})
	if err != nil {
		t.Fatal(err)
	}
	for seen := 0; !strings.Contains(fmt.Sprint(r.Next(t.Context(), 0)), "the agent has gone"); {
		seen += len(r.Next(t.Context(), seen))
	}

	attached, err := journals.Attach("")
	if err != nil || attached.ID != r.ID || agent.Load() != "/the/new/agent" {
		t.Fatalf("attaching gave %v, and the agent %v", err, agent.Load())
	}
	for seen, events := 0, attached.Next(t.Context(), 0); len(events) > 0; events = attached.Next(t.Context(), seen) {
		seen += len(events)
		for _, event := range events {
			switch event.State {
			case report.Paused:
				attached.Resume()
			case report.Asked:
				choice := map[string]string{"a": "retry", "b": "skip"}[event.Node]
				if attached.Answer(event.Question.ID, "dance") == nil || attached.Answer(event.Question.ID, choice) != nil {
					t.Errorf("%q was not the only answer taken", choice)
				}
			}
		}
	}
	if err := attached.Wait(); err == nil || !strings.Contains(err.Error(), "1 of 2 steps done\nb was skipped") || r.Wait() == nil {
		t.Errorf("the run ended with %v", err)
	}
	if files, _ := os.ReadDir(journals.Dir); len(files) != 2 || attached.Answer("1", "stop") == nil {
		t.Errorf("the socket is left among %v", files)
	}
}
