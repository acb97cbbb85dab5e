package sshhost

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

var (
	errNobodyToAsk = errors.New("there is nobody to ask")
	errNotAnswered = errors.New("the question was not answered")
)

// prompter puts one question at a time to the operator, and remembers the
// secrets that serve more than one node.
type prompter struct {
	ask     func(context.Context, report.Question) (string, error)
	secrets *secret.Masker
	turn    semaphore
	asked   atomic.Int64

	acceptsAllKeys atomic.Bool
	keysDeclined   atomic.Int64

	mu      sync.Mutex
	answers map[string]*answer
}

// answer is a typed secret.
type answer struct {
	text   string
	proven bool // something has accepted it
	// declines lets those who were queueing for a question share its refusal.
	declines int
}

func newPrompter(ask func(context.Context, report.Question) (string, error), secrets *secret.Masker) *prompter {
	return &prompter{ask: ask, secrets: secrets, turn: make(semaphore, 1), answers: map[string]*answer{}}
}

// takeTurn waits until no other question is open. The caller releases p.turn.
func (p *prompter) takeTurn(ctx context.Context) error {
	if p.ask == nil || !remote.MayAsk(ctx) {
		return errNobodyToAsk
	}
	return p.turn.acquire(ctx)
}

// put asks a question. The caller has the turn.
func (p *prompter) put(ctx context.Context, question report.Question) (string, error) {
	question.ID = fmt.Sprintf("%s-%d", question.ID, p.asked.Add(1))
	text, err := p.ask(ctx, question)
	if question.Secret {
		p.secrets.Add(text)
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", errNotAnswered
	}
	return text, nil
}

// askEachTime is for an answer that is good only once.
func (p *prompter) askEachTime(ctx context.Context, question report.Question) (string, error) {
	if err := p.takeTurn(ctx); err != nil {
		return "", err
	}
	defer p.turn.release()
	return p.put(ctx, question)
}

// askOnce returns the secret that is kept under key, and asks if there is none.
func (p *prompter) askOnce(ctx context.Context, key string, question report.Question) (string, error) {
	before := p.update(key, func(*answer) {})
	if before.text != "" {
		return before.text, nil
	}
	if err := p.takeTurn(ctx); err != nil {
		return "", err
	}
	defer p.turn.release()
	if now := p.update(key, func(*answer) {}); now.text != "" {
		return now.text, nil
	} else if now.declines != before.declines {
		return "", errNotAnswered
	}
	question.Secret = true
	text, err := p.put(ctx, question)
	if err == nil && text == "" {
		err = errNotAnswered
	}
	p.update(key, func(a *answer) {
		if a.text = text; errors.Is(err, errNotAnswered) {
			a.declines++
		}
	})
	return text, err
}

// judge records whether a secret worked. One that never has is forgotten, so
// that a slip of the fingers does not last until k3deck exits.
func (p *prompter) judge(key, text string, worked bool) {
	p.update(key, func(a *answer) {
		switch {
		case worked && (a.text == text || a.text == ""):
			a.text, a.proven = text, true
		case !worked && a.text == text && !a.proven:
			a.text = ""
		}
	})
}

func (p *prompter) update(key string, change func(*answer)) answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers[key] == nil {
		p.answers[key] = &answer{}
	}
	change(p.answers[key])
	return *p.answers[key]
}
