package sshhost

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
)

// Start is the remote.Starter for real servers.
func (p *Pool) Start(ctx context.Context, account remote.Account, command string) (*remote.Program, error) {
	ctx, release := p.bind(ctx)
	defer release()
	t, err := p.resolveAccount(account)
	if err != nil {
		return nil, err
	}
	c, session, end, err := sshCarrier{p, t}.session(ctx)
	if err != nil {
		return nil, err
	}
	process := c.exec(session, command)
	return &remote.Program{
		Stdin: process.Stdin, Stdout: process.Stdout, Stderr: process.Stderr,
		HostKeys: func() []ssh.PublicKey { return append(c.hostKeys.all(), p.hostKeys.Recorded(t.hostKeys)...) },
		End: func() {
			if end(); account.OnlyKey != nil {
				c.cancel(errDropped)
			}
		},
	}, nil
}

func (p *Pool) resolveAccount(account remote.Account) (*target, error) {
	if !sshconfig.IsPlainName(account.Host) {
		return nil, fmt.Errorf("%q holds a character that no host name has", account.Host)
	}
	source := sshconfig.Source{Dir: "/", Errorf: func(fix, format string, args ...any) error {
		return fmt.Errorf("%s: %s; %s", account.Host, fmt.Sprintf(format, args...), fix)
	}}
	vars := &variables{address: account.Host, options: []sshconfig.Option{source.Option("user", account.User), source.Option("preferredauthentications", methodKey)}}
	if account.Port != 0 {
		vars.options = append(vars.options, source.Option("port", strconv.Itoa(account.Port)))
	}
	if account.KeyFile != "" {
		vars.options = append(vars.options, source.Option("identityfile", account.KeyFile))
	}
	t, err := p.resolveNode(vars)
	if err != nil {
		return nil, err
	}
	if t.account = &account; account.OnlyKey != nil {
		t.link = &link{}
	}
	return t, nil
}

// refusedError is a log-in that no key passed.
type refusedError struct{ error }

func (e refusedError) Unwrap() []error { return []error{e.error, remote.ErrLoginRefused} }

// provenKeys are the host keys that a connection vouches for.
type provenKeys struct {
	mu   sync.Mutex
	keys []ssh.PublicKey
}

func (k *provenKeys) add(key ssh.PublicKey) {
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.keys = append(k.keys, key)
}

// addAnnounced reads the request hostkeys-00@openssh.com, and passes over the types that it does not know.
func (k *provenKeys) addAnnounced(payload []byte) {
	for len(payload) > 0 {
		var next struct {
			Key  []byte
			Rest []byte `ssh:"rest"`
		}
		if ssh.Unmarshal(payload, &next) != nil {
			return
		}
		if key, err := ssh.ParsePublicKey(next.Key); err == nil {
			k.add(key)
		}
		payload = next.Rest
	}
}

func (k *provenKeys) all() []ssh.PublicKey {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.keys)
}
