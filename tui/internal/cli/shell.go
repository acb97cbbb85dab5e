package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/muesli/cancelreader"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/k3deck/k3deck/ops"
)

func (c *cli) shellCommand() *cobra.Command {
	var cluster, pattern string
	return &cobra.Command{
		Use:   "shell [CLUSTER] PATTERN",
		Short: "Open a shell on one node",
		Long: `Open a shell on one node, and exit with its status.
With no terminal, the shell reads its commands from standard input.`,
		Example: "  k3deck node shell dev dev-master-01\n  k3deck node shell dev 'masters[0]'",
		Args:    nodeArgs(&cluster, &pattern),
		RunE: c.withSession(func(session *ops.Session, _ []string) error {
			if c.flags.json() {
				return errors.New("a shell has no JSON form; leave out -o json, or use `" + c.command("node exec") + "`")
			}
			status, err := c.shell(c.ctx, session, cluster, pattern)
			if err == nil && status != 0 {
				return exitStatus(status)
			}
			return err
		}),
	}
}

// shell lends the terminal to a node, and gives it back as it was.
func (c *cli) shell(ctx context.Context, session *ops.Session, cluster, pattern string) (int, error) {
	request := ops.ShellRequest{Cluster: cluster, Pattern: pattern, In: c.terminal.in, Out: c.out.file}
	in := int(c.terminal.in.Fd())
	if !term.IsTerminal(in) {
		return session.Shell(ctx, request)
	}
	// Before raw mode, in which a question has no echo and ctrl+c is only a byte.
	if err := session.Connect(ctx, cluster, pattern); err != nil {
		return 0, err
	}
	reader, err := cancelreader.NewReader(c.terminal.in)
	if err != nil {
		return 0, fmt.Errorf("cannot read the terminal: %w", err)
	}
	keys := &lentKeys{reader: reader}
	defer keys.takeBack()
	defer context.AfterFunc(ctx, func() { reader.Cancel() })()
	state, err := term.MakeRaw(in)
	if err != nil {
		return 0, fmt.Errorf("cannot put the terminal in raw mode: %w", err)
	}
	defer func() { _ = term.Restore(in, state) }()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request.In, request.Term, request.Resized = keys, cmp.Or(os.Getenv("TERM"), "vt100"), resizes(ctx, in)
	request.Width, request.Height = sizeOf(in)
	status, err := session.Shell(ctx, request)
	return status, cmp.Or(ctx.Err(), err) // a shell may take the cancelled read for the end of its input
}

// lentKeys is the keyboard while a shell has it.
type lentKeys struct {
	reader  cancelreader.CancelReader
	reading sync.Mutex
}

func (k *lentKeys) Read(p []byte) (int, error) {
	k.reading.Lock()
	defer k.reading.Unlock()
	return k.reader.Read(p)
}

// takeBack waits for a pending read, which would steal the next key.
func (k *lentKeys) takeBack() {
	if k.reader.Cancel() {
		k.reading.Lock()
		defer k.reading.Unlock()
	}
	_ = k.reader.Close()
}

func sizeOf(terminal int) (width, height int) {
	width, height, _ = term.GetSize(terminal) // a serial console has none
	return cmp.Or(max(width, 0), 80), cmp.Or(max(height, 0), 24)
}

// resizes reports the terminal's new sizes until ctx ends.
func resizes(ctx context.Context, terminal int) <-chan [2]int {
	changed, sizes := make(chan os.Signal, 1), make(chan [2]int)
	signal.Notify(changed, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changed)
		for {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
			width, height := sizeOf(terminal)
			select {
			case sizes <- [2]int{width, height}:
			case <-ctx.Done():
			}
		}
	}()
	return sizes
}
