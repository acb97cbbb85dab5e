package cli

import (
	"context"
	"encoding/base64"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/k3deck/k3deck/ops/report"
)

// converse is onTerminal for a question.
func converse(ctx context.Context, t *testing.T, question report.Question, prompt string, reply func(keyboard *os.File)) (answer, shown string, err error) {
	t.Helper()
	shown = onTerminal(t, func(on *terminal) { answer, err = on.ask(ctx, question) }, prompt, reply)
	return answer, shown, err
}

// onTerminal runs use on a new terminal, calls reply once the prompt is
// there, and returns all that the terminal showed.
func onTerminal(t *testing.T, use func(*terminal), prompt string, reply func(keyboard *os.File)) (shown string) {
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = master.Close() }()
	asked := make(chan struct{})
	go func() {
		defer close(asked)
		use(&terminal{in: tty, out: newOutput(tty), interrupt: func() {}, turn: make(chan struct{}, 1)})
		_ = tty.Close()
	}()
	for buffer := make([]byte, 1024); ; {
		n, ended := master.Read(buffer)
		if shown += string(buffer[:n]); reply != nil && strings.Contains(shown, prompt) {
			reply(master)
			reply = nil
		}
		if ended != nil {
			<-asked
			return shown
		}
	}
}

func typing(text string) func(*os.File) {
	return func(keyboard *os.File) { _, _ = keyboard.WriteString(text) }
}

func TestChoices(t *testing.T) {
	plain := report.Question{Text: "Well?", Default: "no", Choices: []report.Choice{{ID: "no"}, {ID: "yes"}}}
	inRun := plain
	inRun.Deadline = time.Now().Add(time.Hour)
	for _, test := range []struct {
		question            report.Question
		prompt, typed, want string
	}{
		{plain, "[no]:", "\n", "no"},
		{plain, "[no]:", "maybe\nYES\n", "yes"},
		{inRun, "if nobody answers):", "\nyes\n", "yes"},
	} {
		if answer, _, err := converse(t.Context(), t, test.question, test.prompt, typing(test.typed)); answer != test.want || err != nil {
			t.Errorf("typing %q gave %q, %v; want %q", test.typed, answer, err, test.want)
		}
	}
}

func TestASecretIsNotEchoed(t *testing.T) {
	answer, shown, err := converse(t.Context(), t, report.Question{Text: "password", Secret: true}, "password: ", typing("open sesame\r"))
	if answer != "open sesame" || err != nil || strings.Contains(shown, "sesame") {
		t.Errorf("got %q, %v, and the terminal showed %q", answer, err, shown)
	}
}

func TestAnOfferedLineIsWholeAndCtrlCOnlyReturns(t *testing.T) {
	line := "ssh-ed25519 " + strings.Repeat("A", 200)
	var err error
	shown := onTerminal(t, func(on *terminal) { err = on.offer(t.Context(), on.out, "The key", line) }, "Press any key", typing("\x03"))
	clipboard := "\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(line))
	if err != nil || !strings.Contains(shown, "\r\n"+line+"\r\n") || !strings.Contains(shown, clipboard) {
		t.Errorf("got %v, and the terminal showed %q", err, shown)
	}
}

func TestAQuestionEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if answer, _, err := converse(ctx, t, report.Question{Text: "Well?"}, "Well?", func(*os.File) { cancel() }); err == nil {
		t.Errorf("got the answer %q", answer)
	}
}
