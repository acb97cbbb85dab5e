// Package sshtest is an SSH server on loopback, for tests. Like sshd, it limits
// log-in tries and sessions; unlike it, it forwards only to loopback.
package sshtest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"
)

// Config says how a server behaves. With no key or password, nobody can log in.
type Config struct {
	// HostKeys defaults to one new Ed25519 key.
	HostKeys       []ssh.Signer
	AuthorizedKeys []ssh.PublicKey
	// UserAuthority signs the certificates that are accepted.
	UserAuthority ssh.PublicKey
	Password      string
	// Code, if set, is asked for by keyboard-interactive once a key is accepted.
	Code string

	// MaxSessions defaults to 10. A negative number allows none.
	MaxSessions  int
	NoForwarding bool
	// ResetFirst is how many connections are closed at once, as under MaxStartups.
	ResetFirst int

	// Greeting is printed on both outputs before every command.
	Greeting string
	Sudo     Sudo
	// Exec, if set, stands in for /bin/sh and returns the exit status. Without
	// it, commands really run on this machine, so they must be harmless.
	Exec func(user, command string, stdin io.Reader, stdout, stderr io.Writer) int
}

// Record is what a server has seen.
type Record struct {
	Connections int
	Logins      int
	// KeysOffered and PasswordsTried include those that were accepted.
	KeysOffered    []ssh.PublicKey
	PasswordsTried int
	Commands       []string
}

// Server is a running server.
type Server struct {
	Port int
	// HostKey is the first of its keys.
	HostKey ssh.PublicKey
	// Dir is where commands run. It is "" when Config.Exec is set.
	Dir string

	config   Config
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup

	mu     sync.Mutex
	record Record
	conns  map[*freezableConn]bool
}

// NewKey returns a new Ed25519 key, and a signer for it.
func NewKey() (ed25519.PrivateKey, ssh.Signer) {
	// Neither call can fail for this type of key.
	_, private, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(private)
	return private, signer
}

// Start listens on a free port of 127.0.0.1.
func Start(config Config) (*Server, error) {
	if len(config.HostKeys) == 0 {
		_, key := NewKey()
		config.HostKeys = []ssh.Signer{key}
	}
	config.MaxSessions = cmp.Or(config.MaxSessions, 10)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{
		Port: listener.Addr().(*net.TCPAddr).Port, HostKey: config.HostKeys[0].PublicKey(),
		config: config, listener: listener, conns: map[*freezableConn]bool{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if config.Exec == nil {
		if s.Dir, err = os.MkdirTemp("", "sshtest-"); err == nil {
			err = config.Sudo.Install(s.Dir)
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	s.workers.Go(s.accept)
	return s, nil
}

// Close ends the connections and their commands, and removes Dir.
func (s *Server) Close() {
	s.cancel()
	_ = s.listener.Close()
	s.workers.Wait()
	_ = os.RemoveAll(s.Dir)
}

// Seen returns what the server has seen so far.
func (s *Server) Seen() Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

func (s *Server) note(change func(*Record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.record)
}

// Drop closes the present connections, as a reboot does.
func (s *Server) Drop() { s.eachConn(func(conn *freezableConn) { _ = conn.Close() }) }

// Freeze makes the present connections go silent, as a pulled cable does.
func (s *Server) Freeze() { s.eachConn(func(conn *freezableConn) { conn.frozen.Store(true) }) }

func (s *Server) eachConn(do func(*freezableConn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.conns {
		do(conn)
	}
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		var reset bool
		s.note(func(r *Record) { r.Connections++; reset = r.Connections <= s.config.ResetFirst })
		if reset {
			_, _ = io.WriteString(conn, "Exceeded MaxStartups\r\n")
			_ = conn.Close()
			continue
		}
		s.workers.Go(func() { s.serve(&freezableConn{Conn: conn}) })
	}
}

func (s *Server) serve(wire *freezableConn) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.note(func(*Record) { s.conns[wire] = true })
	defer s.note(func(*Record) { delete(s.conns, wire) })
	context.AfterFunc(ctx, func() { _ = wire.Close() })

	conn, channels, requests, err := ssh.NewServerConn(wire, s.serverConfig())
	if err != nil {
		return
	}
	s.note(func(r *Record) { r.Logins++ })
	s.workers.Go(func() { ssh.DiscardRequests(requests) })
	sessions := make(chan struct{}, max(0, s.config.MaxSessions))
	for request := range channels {
		switch request.ChannelType() {
		case "direct-tcpip":
			s.workers.Go(func() { s.forward(ctx, request) })
		case "session":
			select {
			case sessions <- struct{}{}:
				s.workers.Go(func() { s.session(ctx, conn.User(), request); <-sessions })
			default:
				_ = request.Reject(ssh.ConnectionFailed, "open failed")
			}
		default:
			_ = request.Reject(ssh.UnknownChannelType, "unknown channel type")
		}
	}
}

var errDenied = errors.New("permission denied")

func (s *Server) serverConfig() *ssh.ServerConfig {
	// The library forgives as many refused keys again, which makes sshd's limit of 6.
	config := &ssh.ServerConfig{MaxAuthTries: 3, PublicKeyCallback: s.checkKey}
	for _, key := range s.config.HostKeys {
		config.AddHostKey(key)
	}
	if s.config.Password != "" {
		config.PasswordCallback = func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			s.note(func(r *Record) { r.PasswordsTried++ })
			return nil, denyUnless(string(password) == s.config.Password)
		}
		config.KeyboardInteractiveCallback = func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			s.note(func(r *Record) { r.PasswordsTried++ })
			return nil, denyUnless(answers[0] == s.config.Password)
		}
	}
	return config
}

func (s *Server) checkKey(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	s.note(func(r *Record) { r.KeysOffered = append(r.KeysOffered, key) })
	checker := ssh.CertChecker{
		IsUserAuthority: func(authority ssh.PublicKey) bool { return sameKey(authority, s.config.UserAuthority) },
		UserKeyFallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return nil, denyUnless(slices.ContainsFunc(s.config.AuthorizedKeys, func(known ssh.PublicKey) bool { return sameKey(key, known) }))
		},
	}
	if _, err := checker.Authenticate(conn, key); err != nil || s.config.Code == "" {
		return nil, err
	}
	return nil, &ssh.PartialSuccessError{Next: ssh.ServerAuthCallbacks{
		KeyboardInteractiveCallback: func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Verification code: "}, []bool{false})
			return nil, denyUnless(err == nil && answers[0] == s.config.Code)
		},
	}}
}

func sameKey(a, b ssh.PublicKey) bool { return b != nil && bytes.Equal(a.Marshal(), b.Marshal()) }

func denyUnless(allowed bool) error {
	if allowed {
		return nil
	}
	return errDenied
}
