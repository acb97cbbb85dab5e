// Package remote runs named POSIX scripts as root on hosts, and opens
// connections from them. Real hosts are reached over SSH; the simulated fleet
// implements the same Host.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

// DefaultTimeout bounds a Call that sets none.
const DefaultTimeout = time.Minute

// Script is a POSIX shell script. It runs under `set -eu`, with the functions
// of prelude.sh. What it prints is its Facts; its standard error is its log.
type Script struct {
	Name string
	Body string
}

// Call is a script with its input. Args travel inside the SSH channel, so they
// are on no command line and may hold secrets, or whole text files.
type Call struct {
	Script Script
	Args   []string
	// Stdin may be nil. Only a call that runs by itself can have one.
	Stdin io.Reader
	// Log, if set, receives each line of standard error as it arrives.
	Log func(line string)
	// Timeout starts once the host is connected, so it excludes the time that
	// the operator takes over a question.
	Timeout time.Duration
}

// Host is one machine. It connects when first used, and again after a drop.
type Host interface {
	// Run runs the calls in order, in one remote command, and returns what each
	// printed. It ends at the first that fails, with a *ScriptError. Any other
	// error means that it is not known how far the calls came.
	Run(ctx context.Context, calls ...Call) ([]string, error)
	// Dial opens a TCP connection from the host.
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Route says how a host is reached.
type Route struct {
	// Address is the name or IP address that is dialled, with aliases resolved.
	Address string
	Port    int
	// Via names the jump hosts or the proxy command; it is empty for a direct connection.
	Via string
	// Warnings names settings that matter and are not honoured.
	Warnings []string
}

// Do runs one call and parses what it printed.
func Do(ctx context.Context, host Host, call Call) (Facts, error) {
	outputs, err := host.Run(ctx, call)
	if err != nil {
		return Facts{}, err
	}
	return ParseFacts(outputs[0]), nil
}

// ScriptError is a script that ran and failed.
type ScriptError struct {
	Script string
	Status int
	// Tail is the last lines of its standard error.
	Tail []string
}

// FailStatus is the exit status of the prelude's `fail`, whose message is a
// whole explanation.
const FailStatus = 42

func (e *ScriptError) Error() string {
	if len(e.Tail) == 0 {
		return fmt.Sprintf("%s ended with status %d and no message", e.Script, e.Status)
	}
	last := e.Tail[len(e.Tail)-1]
	if e.Status == FailStatus {
		return last
	}
	return fmt.Sprintf("%s ended with status %d: %s", e.Script, e.Status, strings.TrimSpace(last))
}

// OutcomeUnknown reports an error of Run's after which it is not known how far the calls came.
func OutcomeUnknown(err error) bool {
	var failed *ScriptError
	return err != nil && !errors.As(err, &failed)
}

type noQuestionsKey struct{}

// WithoutQuestions marks background work: a connection that would have to ask
// the operator something fails instead.
func WithoutQuestions(ctx context.Context) context.Context {
	return context.WithValue(ctx, noQuestionsKey{}, true)
}

// MayAsk reports whether work under ctx may ask the operator.
func MayAsk(ctx context.Context) bool { return ctx.Value(noQuestionsKey{}) == nil }

// String tells one way to a machine from another.
func (r Route) String() string {
	if r.Via == "" {
		return net.JoinHostPort(r.Address, strconv.Itoa(r.Port))
	}
	return net.JoinHostPort(r.Address, strconv.Itoa(r.Port)) + " via " + r.Via
}
