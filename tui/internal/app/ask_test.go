package app

import (
	"context"
	"testing"

	"github.com/k3deck/k3deck/ops/report"
)

func hostKeyQuestion() report.Question {
	return report.Question{Text: "Trust the key of node-1?", Default: "no", Choices: []report.Choice{
		{ID: "no", Label: "do not connect"}, {ID: "yes", Label: "trust it"}, {ID: "all", Label: "trust every new key"},
	}}
}

// ask puts a question as ops would. The channel gets the answer, or "declined".
func (d *driver) ask(ctx context.Context, question report.Question) <-chan string {
	answers := make(chan string, 1)
	go func() {
		answer, err := d.asker.Ask(ctx, question)
		if err != nil {
			answer = "declined"
		}
		answers <- answer
	}()
	d.await(question.Text)
	return answers
}

func wantAnswer(t *testing.T, answers <-chan string, want string) {
	t.Helper()
	if got := <-answers; got != want {
		t.Errorf("the answer is %q, want %q", got, want)
	}
}

func TestKeysTypedAsAQuestionAppearsDoNotAnswerIt(t *testing.T) {
	d := startDemo(t, fast)
	answers := d.ask(t.Context(), hostKeyQuestion())
	d.press("j", "enter", "esc", "q", "a")
	d.await("enter answer")
	d.expect("› do not connect")
	d.press("j", "enter")
	wantAnswer(t, answers, "yes")
	d.expect("Clusters")
}

func TestAPasswordIsNeverShown(t *testing.T) {
	d := startDemo(t, fast)
	answers := d.ask(t.Context(), report.Question{Text: "sudo password", Secret: true})
	d.await("enter answer")
	d.press("q?jk", " ", "xyzzy")
	d.expect("**********_")
	d.expectNo("xyzzy")
	d.press("enter")
	wantAnswer(t, answers, "q?jk xyzzy")
}

func TestAQuestionIsDeclinedOrWithdrawn(t *testing.T) {
	d := startDemo(t, fast)
	answers := d.ask(t.Context(), hostKeyQuestion())
	d.await("esc decline")
	d.press("esc")
	wantAnswer(t, answers, "declined")

	ctx, withdraw := context.WithCancel(t.Context())
	answers = d.ask(ctx, hostKeyQuestion())
	withdraw()
	wantAnswer(t, answers, "declined")
	d.until("the question go", func() bool { return !d.shows("Trust the key") })
}
