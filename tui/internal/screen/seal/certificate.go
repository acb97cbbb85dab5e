package seal

import (
	"context"
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Certificate returns the page that fetches the controller's certificate.
func Certificate(env screen.Env, request ops.SealRequest) screen.Screen {
	look := env.Look
	return page.Loading(env, request.Cluster, "sealing certificate", "Asking the controller.", func(ctx context.Context) (page.Text, error) {
		fetched, err := env.Session.SealingCertificate(ctx, request)
		return func(width int) []string {
			var written []string
			if fetched.File != "" {
				written = widget.Hang(look.Good(look.Glyphs.Done)+" ", "Wrote "+fetched.File, widget.Plain, width)
			}
			return widget.Paragraphs(written, widget.Findings(look, fetched.Findings, nil, width), widget.Wrap(strings.TrimSpace(fetched.PEM), width))
		}, err
	})
}
