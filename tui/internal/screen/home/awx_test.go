package home

import (
	"context"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
)

func TestSeveralAWXsKeepTheirImagesAndFindingsApart(t *testing.T) {
	b, updates := newBench(t), make(chan func(report.AWX))
	tab := newAWXTab(b.env, b.tracker)
	tab.follow = func(ctx context.Context, _ string, update func(report.AWX)) error {
		updates <- update
		<-ctx.Done()
		return nil
	}
	b.tabs[1] = tab
	b.press('2')
	b.expect(b, "Asking the API.")
	update := <-updates
	check := report.AWX{
		Instances: []report.AWXInstance{{Name: "a/awx", Operator: "awx 2.19.1"}, {Name: "b/awx"}},
		Images: []report.AWXImage{
			{Instance: "a/awx", Role: "app", State: "floating", Pin: report.PinFloating, Image: "example.com/" + strings.Repeat("long", 20)},
			{Instance: "b/awx", Role: "job-ee", Name: "one", State: "gone", Image: "example.com/ee:1"},
			{Instance: "b/awx", Role: "job-ee", Name: "two", State: "unknown"},
		},
		Findings: []report.Finding{
			{Severity: report.Note, Message: `b/awx: the job-ee image "two" is not known`},
			{Severity: report.Error, Message: `b/awx: the job-ee image "one" is gone`},
		},
	}
	check.Images[1].Findings, check.Images[2].Findings = check.Findings[1:], check.Findings[:1]
	say := func() {
		update(check)
		b.send(<-b.messages)
	}
	say()
	b.expect(b, "1 of 3 images floating", "asking the API", "1 error, 1 note", "a/awx | operator awx 2.19.1", "b/awx | no operator",
		"a/awx STATE IMAGE", "app ! floating longlong", "b/awx STATE IMAGE", "job-ee x gone ee:1", "job-ee ! unknown", "FINDING", "x error")
	b.press('j')
	details := b.send(tea.KeyMsg{Type: tea.KeyEnter})
	b.expect(details, "job-ee | one | x gone", "Running the cluster has not been read", "Registry not asked", `"one" is gone`)
	if text := strings.Join(details.View(80, 22), "\n"); strings.Contains(text, `"two"`) {
		t.Errorf("it has another image's finding:\n%s", text)
	}

	check.Live, check.Instances = true, []report.AWXInstance{{Name: "a/awx", State: "ready"}, {Name: "b/awx", State: "failing"}}
	say()
	b.expect(b, "asking registries", "b/awx | x failing")
	b.expect(b.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("W")}).Dialog, "The password of b/awx on one")

	check.Live, check.Findings = false, []report.Finding{{ID: "api", Severity: report.Error, Message: "no route"}}
	say()
	b.press('G')
	b.expect(b, "x no API", "> x error no route")
}
