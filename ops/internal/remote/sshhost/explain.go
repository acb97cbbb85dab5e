package sshhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/secret"
)

// unreachableError is a failure that no key or answer would have prevented.
type unreachableError struct {
	text string
	// mayPass marks what a busy sshd does, and is worth another try.
	mayPass bool
}

func (e *unreachableError) Error() string { return e.text }

func unreachable(format string, args ...any) *unreachableError {
	return &unreachableError{text: fmt.Sprintf(format, args...)}
}

func passing(format string, args ...any) *unreachableError {
	return &unreachableError{text: fmt.Sprintf(format, args...), mayPass: true}
}

// oneLine makes text from another machine or program fit into a message.
func oneLine(text string) string { return strings.Join(strings.Fields(secret.Printable(text)), " ") }

func isHangUp(err error) bool {
	for _, hangUp := range []error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, hangUp) {
			return true
		}
	}
	return false
}

func isProhibited(err error) bool {
	refusal, ok := errors.AsType[*ssh.OpenChannelError](err)
	return ok && refusal.Reason == ssh.Prohibited
}

const forwardingAdvice = "set AllowTcpForwarding yes in its sshd_config, and check PermitOpen and the key's options in authorized_keys"

// explainDial goes by words, since a jump host reports its own failures as text.
func explainDial(t *target, err error) error {
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(err.Error()), phrase) }
	_, lookupFailed := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, errDropped):
		return passing("the connection to the jump host was lost; check the jump host and the network")
	case isProhibited(err):
		return unreachable("the jump host prohibits forwarding; %s", forwardingAdvice)
	case lookupFailed, says("not known"), says("name resolution"), says("no address associated"), says("does not resolve"), says("no such host"):
		return unreachable("the name was not found; check its spelling and DNS, or give an IP address")
	case says("refused"):
		return unreachable("connection refused; check that sshd is running and listens on port %d", t.port)
	case says("no route"), says("unreachable"), says("host is down"):
		return unreachable("no route to the host; check that it is on, its address, and any VPN or firewall")
	// Go's dialler reports the end of its context as a cancellation, whatever the cause.
	case says("timed out"), says("timeout"), errors.Is(err, context.Canceled):
		return unreachable("timed out after %s; check that the host is on, its address, and any VPN or firewall", t.timeout)
	case isHangUp(err):
		return explainHandshake(nil, err)
	}
	return unreachable("cannot connect: %s; check that plain ssh reaches it", oneLine(err.Error()))
}

// explainSilence is for a host that took the connection and then went quiet.
func explainSilence(t *target, wire net.Conn, cause error) error {
	if !errors.Is(cause, errTimedOut) {
		return cause
	}
	if proxy, ok := wire.(*proxyConn); ok {
		return unreachable("timed out after %s (the command said: %s); check that it works without a terminal, or raise ansible_timeout", t.timeout, proxy.complaint())
	}
	return unreachable("timed out after %s waiting for sshd; check the host's load and that port %d is SSH, or raise ansible_timeout", t.timeout, t.port)
}

func explainHandshake(wire net.Conn, err error) error {
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return unreachable("no %s algorithm in common, as the server offers only %s; enable a current one in its sshd_config, or allow one of these in ssh_config",
			mismatch.What, oneLine(strings.Join(mismatch.RequestedAlgorithms, ", ")))
	}
	if !isHangUp(err) {
		return unreachable("the SSH handshake failed: %s; check that this port is SSH", oneLine(strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")))
	}
	if proxy, ok := wire.(*proxyConn); ok {
		complaint := proxy.complaint()
		failure := unreachable("the command ended (it said: %s); check that it works without a terminal", complaint)
		failure.mayPass = strings.Contains(complaint, "exchange_identification") // how ssh reports MaxStartups
		return failure
	}
	return passing("the server keeps closing the connection before log-in; check that this port is SSH, sshd's MaxStartups, and any ban on this address")
}
