package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// terminal asks the operator questions, one at a time.
type terminal struct {
	in  *os.File
	out *output
	// interrupt stands in for the signal that ctrl+c does not send while a secret is typed.
	interrupt func()
	turn      chan struct{}
}

// attended reports whether somebody can see a question and answer it.
func (t *terminal) attended() bool { return t.out.isTerminal && term.IsTerminal(int(t.in.Fd())) }

// quietly runs print while no question is on show.
func (t *terminal) quietly(print func()) {
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	print()
}

// ask returns the ID of a choice, or what was typed. It may be called from any goroutine.
func (t *terminal) ask(ctx context.Context, question report.Question) (string, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	keys, err := cancelreader.NewReader(t.in)
	if err != nil {
		return "", fmt.Errorf("cannot read the terminal: %w", err)
	}
	defer func() { _ = keys.Close() }()
	defer context.AfterFunc(ctx, func() { keys.Cancel() })()

	var answer string
	switch {
	case question.Secret:
		answer, err = t.readSecret(keys, question.Text)
	case len(question.Choices) > 0:
		answer, err = t.readChoice(keys, question)
	default:
		answer, err = t.readLine(keys, question.Text)
	}
	if err != nil {
		t.out.print("")
		return "", errors.New("no answer was given")
	}
	return answer, nil
}

// readLine reads byte by byte, so that what is typed ahead stays for the next reader.
func (t *terminal) readLine(keys io.Reader, prompt string) (string, error) {
	t.out.write(prompt + " ")
	var line []byte
	for next := make([]byte, 1); ; line = append(line, next[0]) {
		if _, err := io.ReadFull(keys, next); err != nil {
			return "", err
		}
		if next[0] == '\n' || next[0] == '\r' { // raw mode gives the latter
			return strings.TrimSpace(string(line)), nil
		}
	}
}

func (t *terminal) readSecret(keys io.Reader, prompt string) (string, error) {
	state, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(t.in.Fd()), state) }()
	t.out.write(strings.ReplaceAll(strings.TrimRight(prompt, ": "), "\n", "\r\n") + ": ")
	secret, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, t.out}, "").ReadPassword("")
	if errors.Is(err, io.EOF) {
		t.interrupt()
	}
	return secret, err
}

func (t *terminal) readChoice(keys io.Reader, question report.Question) (string, error) {
	ids := choiceIDs(question)
	var rows [][]string
	for _, choice := range question.Choices {
		rows = append(rows, []string{"  " + t.out.Accent(choice.ID), choice.Label})
	}
	t.out.print(question.Text)
	t.out.print(widget.Columns(t.out.Look, rows, widget.Unlimited)...)
	for {
		prompt := "Answer " + strings.Join(ids, ", ")
		switch {
		case !question.Deadline.IsZero():
			prompt += fmt.Sprintf(" (%s in %s if nobody answers)", question.Default, widget.Elapsed(time.Now(), question.Deadline))
		case question.Default != "":
			prompt += " [" + question.Default + "]"
		}
		typed, err := t.readLine(keys, prompt+":")
		if err != nil {
			return "", err
		}
		// In a run, an empty line is as likely to have been typed before the question came.
		if typed == "" && question.Deadline.IsZero() {
			typed = question.Default
		}
		for _, id := range ids {
			if strings.EqualFold(typed, id) {
				return id, nil
			}
		}
	}
}
