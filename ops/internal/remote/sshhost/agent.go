package sshhost

import (
	"context"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// agentPatience bounds the wait for a touch or a click, which no other deadline covers.
const agentPatience = 2 * time.Minute

// agentKeys is one log-in's connection to ssh-agent.
type agentKeys struct {
	socket string
	asked  bool
	conn   net.Conn
	offers []offer
}

func (a *agentKeys) close() {
	if a.conn != nil {
		_ = a.conn.Close()
	}
}

func (l *login) agentOffers() []offer {
	a := &l.agent
	if a.asked || a.socket == "" {
		return a.offers
	}
	a.asked = true
	conn, err := new(net.Dialer).DialContext(l.ctx, "unix", a.socket)
	if err != nil {
		l.note("no ssh-agent answers at %s", a.socket)
		return nil
	}
	a.conn = conn
	context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	signers, err := agent.NewClient(conn).Signers()
	if err != nil {
		l.note("the ssh-agent at %s does not list its keys", a.socket)
	}
	for _, signer := range signers {
		name := "agent key " + ssh.FingerprintSHA256(signer.PublicKey())
		if key, ok := signer.PublicKey().(*agent.Key); ok && key.Comment != "" {
			name = "agent key " + oneLine(key.Comment)
		}
		a.offers = append(a.offers, offer{login: l, name: name, public: signer.PublicKey(), signer: func() (ssh.Signer, error) {
			return signer, conn.SetDeadline(time.Now().Add(agentPatience))
		}})
	}
	return a.offers
}
