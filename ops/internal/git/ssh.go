package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// complaintGrace is how long a server that has failed gets to say why.
const complaintGrace = time.Second

// Git hosts tell these only in words.
var (
	saysNoRepository = regexp.MustCompile(`(?i)does not appear to be a git repo|not a git repo|not (be )?found|does not exist|no such|cannot find`)
	saysDenied       = regexp.MustCompile(`(?i)denied|permission|read.only|not allowed|unauthori[sz]ed|forbidden`)
)

type sshConversation struct {
	ctx     context.Context
	service string
	program *remote.Program
	stdout  *io.PipeReader
	// complaint gets the start of standard error, once that has ended.
	complaint chan string
	sent      bool
	stop      func()
}

func (r Remote) openSSH(ctx context.Context, service string, limit time.Duration) (conversation, error) {
	address := r.URL.parsed
	port, _ := strconv.Atoi(address.Port())
	path := address.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	// Git hosts take only this form of quoting.
	command := service + " '" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(path) + "'"
	program, err := r.Start(ctx, remote.Account{User: address.User.Username(), Host: address.Hostname(), Port: port,
		KeyFile: r.KeyFile, KeySetting: r.KeySetting, OnlyKey: r.OnlyKey, Relay: r.Relay}, command)
	if err != nil {
		return nil, err
	}
	// The deadline starts only now, as the log-in may have waited for the operator.
	ctx, cancel := withLimit(ctx, limit)
	// A pipe, since a read of the channel itself would outlast the deadline if the server is silent.
	stdout, copied := io.Pipe()
	c := &sshConversation{ctx: ctx, service: service, program: program, stdout: stdout, complaint: make(chan string, 1)}
	hangUp := sync.OnceFunc(func() {
		_ = stdout.Close()
		program.End()
	})
	context.AfterFunc(ctx, hangUp)
	c.stop = func() { hangUp(); cancel() }
	go func() {
		_, err := io.Copy(copied, program.Stdout)
		_ = copied.CloseWithError(err)
	}()
	go func() {
		start, _ := io.ReadAll(io.LimitReader(program.Stderr, maxComplaint))
		c.complaint <- oneLine(string(start))
		_, _ = io.Copy(io.Discard, program.Stderr)
	}()
	return c, nil
}

func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer in full within %s", limit))
}

func (c *sshConversation) advertisement() io.Reader  { return c.stdout }
func (c *sshConversation) hostKeys() []ssh.PublicKey { return c.program.HostKeys() }

// send leaves it to the answer to show a failure: a server may refuse before it has read all.
func (c *sshConversation) send(request []byte) (io.Reader, error) {
	c.sent = true
	go func() {
		_, _ = c.program.Stdin.Write(request)
		_ = c.program.Stdin.Close()
	}()
	return c.stdout, nil
}

func (c *sshConversation) explain(err error) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	var said string
	if line, ok := errors.AsType[*pktline.ErrorLine](err); ok {
		said = oneLine(line.Text)
	} else {
		select {
		case said = <-c.complaint:
		case <-time.After(complaintGrace):
		}
	}
	switch {
	case said == "":
		return fmt.Errorf("its answer is cut short, or is not a Git server's (%w)", err)
	case c.sent:
	case c.service == receivePack && saysDenied.MatchString(said):
		return fmt.Errorf("%w (it says: %s)", ErrPushRefused, said)
	case saysNoRepository.MatchString(said), saysDenied.MatchString(said):
		return fmt.Errorf("%w (it says: %s)", ErrNoRepository, said)
	}
	return fmt.Errorf("the server broke off (it says: %s)", said)
}

func (c *sshConversation) end() {
	if !c.sent && c.ctx.Err() == nil { // or the server logs a client that hung up
		said := make(chan struct{})
		go func() {
			defer close(said)
			_, _ = c.program.Stdin.Write(pktline.FlushPkt)
			_ = c.program.Stdin.Close()
		}()
		select {
		case <-said:
		case <-time.After(complaintGrace):
		}
	}
	c.stop()
}

const maxComplaint = 600

var banner = regexp.MustCompile(`(?m)^remote:|[=*-]{5,}`)

func oneLine(text string) string {
	return strings.Join(strings.Fields(banner.ReplaceAllString(text, "")), " ")
}
