package shell

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// Process is a started Become.Command. Whoever started it ends it after Run,
// which must unblock its streams.
type Process struct {
	Stdin          io.WriteCloser
	Stdout, Stderr io.Reader
	// Wait returns the exit status, or why there is none. It is called only
	// after both outputs have ended.
	Wait func() (int, error)
}

// exchange is the state of one Run. Only Run's goroutine touches it, so no
// call's Log is used after Run has returned.
type exchange struct {
	process Process
	become  Become
	calls   []remote.Call
	program string

	// What Run's helpers report, and their signal to stop.
	events chan func()
	done   chan struct{}

	stdout, stderr sections
	outputs        []bytes.Buffer
	logs           []log
	kept           int
	openStreams    int
	timer          *time.Timer

	input        chan io.Reader
	passwordSent bool
	programSent  bool
	stdinSent    bool

	failedStatus int
	err          error
}

// Run sends the calls and returns what each printed. With a *remote.ScriptError
// it returns the outputs of the calls before that one.
func Run(ctx context.Context, process Process, become Become, calls []remote.Call) ([]string, error) {
	marker := "k3deck-" + rand.Text() + ":"
	x := &exchange{
		process: process, become: become, calls: calls, program: program(marker, calls),
		events: make(chan func()), done: make(chan struct{}),
		outputs: make([]bytes.Buffer, len(calls)), logs: make([]log, len(calls)),
		openStreams: 2, timer: time.NewTimer(timeout(calls[0])),
		input: make(chan io.Reader, 3), // password, program, data
	}
	defer close(x.done)
	defer x.timer.Stop()
	for i, call := range calls {
		x.logs[i].report = call.Log
	}
	x.stdout = sections{marker: []byte(marker), text: x.keepOutput, end: x.endOutput}
	x.stderr = sections{marker: []byte(marker), text: x.keepLog, end: x.endLog}
	go x.read(process.Stdout, &x.stdout)
	go x.read(process.Stderr, &x.stderr)
	go x.write()

	x.sendWhatIsDue()
	for x.err == nil && !x.finished() {
		select {
		case event := <-x.events:
			event()
			x.sendWhatIsDue()
		case <-x.timer.C:
			x.err = x.timedOut()
		case <-ctx.Done():
			x.err = context.Cause(ctx)
		}
	}
	return x.result()
}

func timeout(call remote.Call) time.Duration { return cmp.Or(call.Timeout, remote.DefaultTimeout) }

// finished goes by the markers, not by the end of the streams: that saves
// waiting for sudo to exit, and for any daemon that a script left running.
func (x *exchange) finished() bool {
	return (x.failedStatus != 0 || x.stdout.ended >= len(x.calls)) && x.stderr.ended >= x.stdout.ended
}

func (x *exchange) current() int { return min(x.stdout.ended, len(x.calls)-1) }

func (x *exchange) result() ([]string, error) {
	succeeded := min(x.stdout.ended, len(x.calls))
	if x.failedStatus != 0 {
		succeeded--
		x.err = &remote.ScriptError{Script: x.calls[succeeded].Script.Name, Status: x.failedStatus, Tail: x.logs[succeeded].tail}
	} else if x.err != nil {
		return nil, x.err
	}
	var outputs []string
	for i := range succeeded {
		outputs = append(outputs, x.outputs[i].String())
	}
	return outputs, x.err
}

func (x *exchange) sendWhatIsDue() {
	switch {
	case x.programSent:
		if data := x.calls[0].Stdin; data != nil && x.stdout.started && !x.stdinSent {
			// Any sooner, and sh might read ahead into the data.
			x.stdinSent = true
			x.input <- data
			close(x.input)
		}
	case x.become.Sudo == "" || x.become.Password == "":
		x.sendProgram("")
	case bytes.Contains(x.stderr.noise, []byte(readyText)):
		x.sendProgram("\n" + gateLine + "\n")
	default:
		prompts := bytes.Count(x.stderr.noise, []byte(promptText))
		if prompts > 1 {
			x.err = ErrPasswordRefused
		} else if prompts == 1 && !x.passwordSent {
			x.passwordSent = true
			x.input <- strings.NewReader(x.become.Password + "\n")
		}
	}
}

func (x *exchange) sendProgram(prefix string) {
	x.programSent = true
	x.input <- strings.NewReader(prefix + x.program)
	if x.calls[0].Stdin == nil {
		close(x.input)
	}
}

// post runs event on Run's goroutine, and reports false if Run has returned.
func (x *exchange) post(event func()) bool {
	select {
	case x.events <- event:
		return true
	case <-x.done:
		return false
	}
}

func (x *exchange) write() {
	for {
		select {
		case <-x.done:
			return
		case reader, more := <-x.input:
			if !more {
				_ = x.process.Stdin.Close() // a process that has ended needs no end of input
				return
			}
			if !x.copyInput(reader) {
				return
			}
		}
	}
}

func (x *exchange) copyInput(reader io.Reader) bool {
	buffer := make([]byte, 32<<10)
	// Passing through Run's goroutine leaves the caller's reader alone once Run has returned.
	for x.post(func() {}) {
		n, err := reader.Read(buffer)
		if n > 0 {
			if _, err := x.process.Stdin.Write(buffer[:n]); err != nil {
				return false // the process has ended, and its output says why
			}
		}
		if err == io.EOF {
			return true
		}
		if err != nil {
			x.post(func() { x.err = fmt.Errorf("cannot read the input for %s: %w", x.calls[0].Script.Name, err) })
			return false
		}
	}
	return false
}

func (x *exchange) read(reader io.Reader, into *sections) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := reader.Read(buffer)
		data := bytes.Clone(buffer[:n])
		if !x.post(func() { into.write(data) }) {
			return
		}
		if err != nil {
			x.post(x.streamEnded)
			return
		}
	}
}

func (x *exchange) streamEnded() {
	if x.openStreams--; x.openStreams > 0 {
		return
	}
	go func() {
		status, err := x.process.Wait()
		x.post(func() { x.err = x.endedEarly(status, err) })
	}()
}

func (x *exchange) endedEarly(status int, err error) error {
	name := x.calls[x.current()].Script.Name
	switch {
	case err != nil:
		return fmt.Errorf("%s was cut short: %w", name, err)
	case x.stdout.started:
		return fmt.Errorf("%s was cut short: its shell ended with status %d; check the host's log for what ended it, and try again", name, status)
	case x.passwordSent && bytes.Contains(x.stderr.noise, []byte("incorrect password")):
		return ErrPasswordRefused // sudoers allows one try only
	}
	return x.become.explainEarlyEnd(status, string(x.stdout.noise), string(x.stderr.noise))
}

func (x *exchange) keepOutput(call int, data []byte) {
	if call >= len(x.calls) {
		return
	}
	if x.kept += len(data); x.kept > maxOutput {
		x.err = fmt.Errorf("%s printed more than %d MB; check the host for a file that is far too large", x.calls[call].Script.Name, maxOutput>>20)
		return
	}
	x.outputs[call].Write(data)
}

func (x *exchange) endOutput(call, status int) {
	if call >= len(x.calls) {
		return
	}
	x.failedStatus = status
	if call+1 < len(x.calls) {
		x.timer.Reset(timeout(x.calls[call+1]))
	}
}

func (x *exchange) keepLog(call int, data []byte) {
	if call < len(x.calls) {
		x.logs[call].write(data)
	}
}

func (x *exchange) endLog(call, _ int) {
	if call < len(x.calls) {
		x.logs[call].flush()
	}
}

func (x *exchange) timedOut() error {
	call := x.calls[x.current()]
	if !x.stdout.started {
		return fmt.Errorf("no root shell started within %s; check the host's load, and that neither the login's start-up files nor sudo wait for input", timeout(call))
	}
	last := ""
	if tail := x.logs[x.current()].tail; len(tail) > 0 {
		last = fmt.Sprintf(" (last message: %s)", strings.TrimSpace(tail[len(tail)-1]))
	}
	return fmt.Errorf("%s did not end within %s%s; it may still be running, so check the host before trying again", call.Script.Name, timeout(call), last)
}
