package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/crypto/ssh"
)

// ErrLoginRefused matches the error of a server that took none of the keys. That of a jump host does not.
var ErrLoginRefused = errors.New("the log-in was refused")

// Dial connects from one of a cluster's servers.
type Dial func(ctx context.Context, address string) (net.Conn, error)

// Account is a user on an SSH server that is no node, such as a Git host.
// The operator's ssh_config and known_hosts count for it as for a node.
type Account struct {
	User, Host string
	// Port is 0 to leave it to ssh_config.
	Port int
	// KeyFile is offered before the operator's own keys. KeySetting names it in advice.
	KeyFile, KeySetting string
	// OnlyKey, if set, is offered alone, on a connection of its own.
	OnlyKey ssh.Signer
	// Relay, if set, connects where this machine cannot.
	Relay Dial
}

// Program is a command that runs under an Account.
type Program struct {
	Stdin          io.WriteCloser
	Stdout, Stderr io.Reader
	// HostKeys lists the server's keys that can be trusted: the one that was checked, those
	// that it announced on that connection, and those that the operator has recorded for it.
	HostKeys func() []ssh.PublicKey
	// End unblocks the streams. It must be called once.
	End func()
}

// Starter starts a command under an account.
type Starter func(ctx context.Context, account Account, command string) (*Program, error)

// DialOrRelay tries direct first. A nil relay is not tried.
func DialOrRelay(ctx context.Context, address string, direct, relay Dial) (net.Conn, error) {
	conn, err := direct(ctx, address)
	// On a server, the loopback address is another machine's.
	if host, _, _ := net.SplitHostPort(address); err == nil || relay == nil || host == "localhost" || net.ParseIP(host).IsLoopback() {
		return conn, err
	}
	conn, relayErr := relay(ctx, address)
	if relayErr != nil {
		return nil, fmt.Errorf("cannot connect from this machine (%w) or from a server (%w)", err, relayErr)
	}
	return conn, nil
}
