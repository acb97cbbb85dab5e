package sshhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/shell"
	"github.com/k3deck/k3deck/ops/report"
)

// carrier is the way to a machine. Its errors name the place.
type carrier interface {
	id() string
	place() string
	isRoot() bool
	// start runs a command line; the caller must call end.
	start(ctx context.Context, command string) (process shell.Process, end func(), err error)
	dial(ctx context.Context, address string) (net.Conn, error)
	shell(ctx context.Context, terminal remote.Terminal) (int, error)
}

// host runs calls as root, through sudo unless it logs in as root.
type host struct {
	pool          *Pool
	carrier       carrier
	sudo          string
	givenPassword string
	// needsTerminal is set once sudo has shown that it has requiretty.
	needsTerminal atomic.Bool

	mu sync.Mutex
	// workingPassword spares later calls the try without one.
	workingPassword string
	// refusedPassword is not sent again, since each try counts toward a lock-out.
	refusedPassword string
}

const (
	sudoPasswordKey    = "sudo"
	sudoPasswordAdvice = "pass -K or --become-password-file, or set ansible_become_password"
)

func (p *Pool) newHost(carrier carrier, vars *variables) (*host, error) {
	h := &host{pool: p, carrier: carrier}
	if carrier.isRoot() {
		return h, nil
	}
	method, err := vars.becomeMethod.Text()
	if err != nil {
		return nil, err
	}
	if method != "" && plugin(method) != "sudo" {
		return nil, vars.becomeMethod.Errorf("use sudo, or log in as root", "k3deck becomes root with sudo only")
	}
	h.sudo, h.givenPassword = vars.sudo, cmp.Or(p.options.BecomePassword, vars.becomePassword)
	return h, nil
}

// Dial implements remote.Host.
func (h *host) Dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, release := h.pool.bind(ctx)
	defer release()
	return h.carrier.dial(ctx, address)
}

// Run implements remote.Host.
func (h *host) Run(ctx context.Context, calls ...remote.Call) ([]string, error) {
	if err := shell.Check(calls); err != nil || len(calls) == 0 {
		return nil, err
	}
	ctx, release := h.pool.bind(ctx)
	defer release()
	h.mu.Lock()
	password := h.workingPassword
	h.mu.Unlock()
	outputs, err := h.runWith(ctx, password, calls)
	if password != "" || !errors.Is(err, shell.ErrPasswordNeeded) {
		return outputs, err
	}
	if password, err = h.sudoPassword(ctx); err != nil {
		return nil, h.placed(ctx, err)
	}
	return h.runWith(ctx, password, calls)
}

func (h *host) runWith(ctx context.Context, password string, calls []remote.Call) ([]string, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	become := shell.Become{Sudo: h.sudo, Password: password, Terminal: h.needsTerminal.Load()}
	process, end, err := h.carrier.start(ctx, become.Command())
	if err != nil {
		return nil, err
	}
	outputs, err := shell.Run(ctx, process, become, calls)
	end()
	if errors.Is(err, shell.ErrTerminalNeeded) && !become.Terminal {
		h.needsTerminal.Store(true)
		return h.runWith(ctx, password, calls)
	}
	if _, ran := errors.AsType[*remote.ScriptError](err); ran || err == nil {
		h.judgePassword(password, true)
		return outputs, err
	}
	if errors.Is(err, shell.ErrPasswordRefused) {
		h.judgePassword(password, false)
		err = refusedSudoPassword()
	}
	return outputs, h.placed(ctx, err)
}

func (h *host) placed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s: %w", h.carrier.place(), err)
}

func refusedSudoPassword() error {
	return fmt.Errorf("%w; give the right one: %s", shell.ErrPasswordRefused, sudoPasswordAdvice)
}

func (h *host) sudoPassword(ctx context.Context) (string, error) {
	password := h.givenPassword
	if password == "" {
		var err error
		password, err = h.pool.prompter.askOnce(ctx, sudoPasswordKey, report.Question{
			ID:   "sudo-password",
			Text: fmt.Sprintf("Password for sudo on %s, and on the other nodes that want one", h.carrier.place()),
		})
		if err != nil {
			return "", fmt.Errorf("%w and %w; %s", shell.ErrPasswordNeeded, err, sudoPasswordAdvice)
		}
	}
	// A vaulted or block value often ends in a line end that is not part of it.
	password = strings.TrimRight(password, "\r\n")
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", errors.New("the sudo password is not one line of text; correct it")
	}
	h.mu.Lock()
	refused := password == h.refusedPassword
	h.mu.Unlock()
	if refused {
		h.judgePassword(password, false)
		return "", refusedSudoPassword()
	}
	return password, nil
}

func (h *host) judgePassword(password string, worked bool) {
	if password == "" {
		return
	}
	if h.givenPassword == "" {
		h.pool.prompter.judge(sudoPasswordKey, password, worked)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if worked {
		h.workingPassword = password
	} else {
		h.workingPassword, h.refusedPassword = "", password
	}
}
