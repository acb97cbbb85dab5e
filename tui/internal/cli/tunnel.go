package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) tunnelCommand() *cobra.Command {
	var port uint16
	var command []string
	cmd := &cobra.Command{
		Use:     "tunnel [CLUSTER] [-- COMMAND...]",
		Short:   "Open a cluster's API on a loopback port",
		Example: "  k3deck tunnel dev -- kubectl get nodes\n  k3deck tunnel dev --port 16443",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				if args, command = args[:dash], args[dash:]; len(command) == 0 {
					return usageError(cmd, "no command follows --")
				}
			}
			return atMost(1)(cmd, args)
		},
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			// The tunnel must outlive a ctrl+c that was meant for the command.
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			detach := context.AfterFunc(c.ctx, cancel)
			tunnel, err := session.Tunnel(ctx, ops.TunnelRequest{Cluster: first(args[:len(args)-len(command)]), Port: int(port)})
			detach()
			if err != nil {
				return err
			}
			defer tunnel.Close()
			if len(command) > 0 {
				return c.runThrough(tunnel, command)
			}
			c.holdOpen(tunnel)
			return nil
		}),
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on `PORT`; the default is any free one")
	return cmd
}

func (c *cli) holdOpen(tunnel *ops.Tunnel) {
	if c.flags.json() {
		c.out.jsonLine(map[string]string{"address": tunnel.Address, "kubeconfig": tunnel.Kubeconfig})
	} else {
		c.out.print(widget.Export(tunnel.Kubeconfig))
	}
	c.err.print("The API is on " + tunnel.Address + " until you press ctrl+c.")
	<-c.ctx.Done()
}

// runThrough runs a command and passes on its exit status, as a shell would give it.
func (c *cli) runThrough(tunnel *ops.Tunnel, words []string) error {
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), "KUBECONFIG="+tunnel.Kubeconfig)
	command.Stdin, command.Stdout, command.Stderr = c.terminal.in, c.out.file, c.err.file
	if err := command.Start(); err != nil {
		return fmt.Errorf("cannot start the command after --: %w; check its name and your PATH", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case signal := <-c.signals:
			// A terminal has sent its ctrl+c to the command already.
			if signal != os.Interrupt || !hasControllingTerminal() {
				_ = command.Process.Signal(signal) // fails only if it has just ended
			}
		case err := <-ended:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitStatus(128 + int(status.Signal()))
			}
			return exitStatus(exit.ExitCode())
		}
	}
}

func hasControllingTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err == nil {
		_ = tty.Close()
	}
	return err == nil
}
