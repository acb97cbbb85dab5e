package sshhost

import (
	"context"
	"net"
	"sync"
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
			l.pool.agents.used(a.socket)
			return signer, conn.SetDeadline(time.Now().Add(agentPatience))
		}})
	}
	return a.offers
}

// agentSockets follows a forwarded agent, whose socket goes with the log-in that brought it.
type agentSockets struct {
	mu sync.Mutex
	// needed has the sockets whose keys a server has accepted.
	needed map[string]bool
	// spare is the agent of a later log-in.
	spare string
}

func agentAnswers(socket string) bool {
	conn, err := net.DialTimeout("unix", socket, time.Second)
	return err == nil && conn.Close() == nil
}

func (s *agentSockets) used(socket string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.needed == nil {
		s.needed = map[string]bool{}
	}
	s.needed[socket] = true
}

func (s *agentSockets) current(socket string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if socket != "" && s.spare != "" && !agentAnswers(socket) {
		return s.spare
	}
	return socket
}

// UseAgent names an agent to use in place of one that has gone.
func (p *Pool) UseAgent(socket string) {
	p.agents.mu.Lock()
	defer p.agents.mu.Unlock()
	p.agents.spare = socket
}

// AgentGone reports that a log-in took its key from an agent that no longer answers, and that no other has been given.
func (p *Pool) AgentGone() bool {
	p.agents.mu.Lock()
	defer p.agents.mu.Unlock()
	for socket := range p.agents.needed {
		if !agentAnswers(socket) && !agentAnswers(p.agents.spare) {
			return true
		}
	}
	return false
}
