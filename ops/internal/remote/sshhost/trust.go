package sshhost

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote/hostkeys"
	"github.com/k3deck/k3deck/ops/report"
)

// checkHostKey never asks: a handshake left open for an answer would be cut
// off by sshd's LoginGraceTime.
func (p *Pool) checkHostKey(t *target, key ssh.PublicKey) error {
	if t.newKeys == acceptNewKeys || t.newKeys == askAboutNewKeys && p.prompter.acceptsAllKeys.Load() {
		return p.hostKeys.Record(t.hostKeys, key)
	}
	return p.hostKeys.Check(t.hostKeys, key)
}

// askAboutHostKey returns nil once the key is recorded.
func (p *Pool) askAboutHostKey(ctx context.Context, t *target, unknown *hostkeys.UnknownError) error {
	if t.newKeys == refuseNewKeys {
		return fmt.Errorf("%w and StrictHostKeyChecking is yes; add it to %s, or pass --accept-new-host-keys", unknown, t.hostKeys.Files[0])
	}
	declinedBefore := p.prompter.keysDeclined.Load()
	if err := p.prompter.takeTurn(ctx); errors.Is(err, errNobodyToAsk) {
		return fmt.Errorf("%w and %w; check the fingerprint, then accept it in a terminal or pass --accept-new-host-keys", unknown, err)
	} else if err != nil {
		return err
	}
	defer p.prompter.turn.release()

	// An answer given while this one waited may have settled it.
	err := p.checkHostKey(t, unknown.Key)
	if _, stillUnknown := errors.AsType[*hostkeys.UnknownError](err); !stillUnknown {
		return err
	}
	notAccepted := fmt.Errorf("host key %s was not accepted; check the fingerprint, then accept it or pass --accept-new-host-keys", hostkeys.Describe(unknown.Key))
	if p.prompter.keysDeclined.Load() != declinedBefore {
		return notAccepted
	}
	choice, err := p.prompter.put(ctx, report.Question{
		ID:   "host-key",
		Text: fmt.Sprintf("%s: %s. Trust it, and record it in %s?", t.place(), unknown, t.hostKeys.Files[0]),
		Choices: []report.Choice{
			{ID: "no", Label: "Do not connect"},
			{ID: "yes", Label: "Trust this key"},
			{ID: "all", Label: "Trust every new key until k3deck exits"},
		},
		Default: "no",
	})
	switch {
	case errors.Is(err, errNotAnswered):
		// Dismissing the question dismisses those queued behind it; "no" is about one host.
		p.prompter.keysDeclined.Add(1)
		return notAccepted
	case err != nil:
		return err
	case choice == "all":
		p.prompter.acceptsAllKeys.Store(true)
	case choice != "yes":
		return notAccepted
	}
	return p.hostKeys.Record(t.hostKeys, unknown.Key)
}
