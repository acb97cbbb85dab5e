// Package kubeconfig is the screen that fetches a cluster's kubeconfig.
package kubeconfig

import (
	"context"

	"github.com/charmbracelet/bubbles/key"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Key opens the screen.
func Key() key.Binding { return widget.Bind("kubeconfig", "K") }

// New returns the screen, which fetches as soon as it is shown.
func New(env screen.Env, cluster string) screen.Screen {
	return Fetch(env, ops.KubeconfigRequest{Cluster: cluster})
}

// Fetch is New with a request that says where to write.
func Fetch(env screen.Env, request ops.KubeconfigRequest) screen.Screen {
	return page.Loading(env, request.Cluster, "kubeconfig", "Fetching the kubeconfig from a server.", func(ctx context.Context) (page.Text, error) {
		config, err := env.Session.Kubeconfig(ctx, request)
		return func(width int) []string { return widget.Kubeconfig(env.Look, config, width) }, err
	})
}
