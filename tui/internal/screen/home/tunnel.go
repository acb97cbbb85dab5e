package home

import (
	"context"
	"fmt"
	"sync"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// tunnel is a cluster's API on a loopback port: opening, open or failed.
type tunnel struct {
	open *ops.Tunnel
	err  error
	// close waits for a tunnel that is still opening, so that none is left behind.
	close func()
}

type tunnelMsg struct {
	tunnel *tunnel
	open   *ops.Tunnel
	err    error
}

func (c *cluster) tunnelled() bool { return c.tunnel != nil && c.tunnel.err == nil }

func (c *cluster) openTunnel(env screen.Env, port int) tea.Cmd {
	ctx, cancel := context.WithCancel(env.Ctx)
	open := sync.OnceValues(func() (*ops.Tunnel, error) {
		return env.Session.Tunnel(ctx, ops.TunnelRequest{Cluster: c.Name, Port: port})
	})
	t := &tunnel{close: func() {
		cancel()
		if opened, err := open(); err == nil {
			opened.Close()
		}
	}}
	c.closeTunnel()
	c.tunnel = t
	return func() tea.Msg {
		opened, err := open()
		return tunnelMsg{t, opened, err}
	}
}

func (c *cluster) closeTunnel() {
	if c.tunnel != nil {
		c.tunnel.close()
		c.tunnel = nil
	}
}

func (t *tunnel) lines(look widget.Look, width int) []string {
	switch {
	case t == nil:
		return nil
	case t.err != nil:
		return page.Error(look, fmt.Errorf("no tunnel: %w", t.err))(width)
	case t.open == nil:
		return []string{look.Muted(look.Glyphs.Waiting + " Opening a tunnel.")}
	}
	return append([]string{look.Good(look.Glyphs.Healthy) + " Tunnel open on " + t.open.Address + " until you press t or quit."},
		widget.Hang("  ", widget.Export(t.open.Kubeconfig), look.Accent, width)...)
}
