package awx

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Doctor returns the page that says what is wrong with a cluster's AWX.
func Doctor(env screen.Env, cluster string) screen.Screen {
	look := env.Look
	return page.Loading(env, cluster, "AWX doctor", "Looking at the operator, its log, the pods and the ingress. This changes nothing.", func(ctx context.Context) (page.Text, error) {
		diagnosis, err := env.Session.DiagnoseAWX(ctx, cluster)
		return func(width int) []string {
			return widget.Paragraphs(append(Headings(look, diagnosis.Instances, width), widget.FindingsSummary(look, diagnosis.Findings)),
				widget.Findings(look, diagnosis.Findings, nil, width))
		}, err
	})
}

// Password returns the dialog that asks before the admin password is read and shown.
func Password(env screen.Env, cluster, instance string) screen.Screen {
	read := func(ctx context.Context) (page.Text, error) {
		login, err := env.Session.AWXLogin(ctx, cluster, instance)
		return func(width int) []string { return loginText(env.Look, login, width) }, err
	}
	return &dialog.Confirm{
		Look: env.Look, Title: "Show the admin password?",
		Body: func(width int) []string {
			return widget.Wrap("The password of "+cmp.Or(instance, "AWX")+" on "+cluster+" will be on the screen in clear, for anyone who sees or records it.", width)
		},
		Then: func(string) screen.Next {
			return screen.Next{Open: page.Loading(env, cluster, "AWX password", "Reading the Secret.", read)}
		},
	}
}

func loginText(look widget.Look, login report.AWXLogin, width int) []string {
	return widget.Paragraphs(
		slices.Concat(field(look, "Instance", login.Instance, look.Strong, width), field(look, "URL", login.URL, widget.Plain, width),
			field(look, "User", login.User, widget.Plain, width), field(look, "Password", login.Password, look.Accent, width)),
		widget.Hang("", "This is the password that AWX first started with. A change made in AWX does not show here. Press esc to hide it.", look.Muted, width))
}

// Export returns the dialog that asks for a folder, and then writes the manifests to it.
func Export(env screen.Env, cluster string) screen.Screen {
	return &dialog.Prompt{
		Look: env.Look, Title: "Export the AWX of " + cluster, Action: "write the files",
		Text: "Type the folder for the operator and the instance, with every image pinned and no password. " +
			"A relative path starts where k3deck was started. An earlier export there is replaced, and nothing else.",
		Then: func(dir string) screen.Screen {
			return ExportTo(env, ops.AWXExportRequest{Cluster: cluster, Dir: strings.TrimSpace(dir)})
		},
	}
}

// ExportTo returns the page that writes the manifests as soon as it is shown.
func ExportTo(env screen.Env, request ops.AWXExportRequest) screen.Screen {
	return page.Loading(env, request.Cluster, "AWX export", "Looking the digests up, and building the operator.", func(ctx context.Context) (page.Text, error) {
		export, err := env.Session.ExportAWX(ctx, request)
		return func(width int) []string { return exportText(env.Look, export, width) }, err
	})
}

// Check returns the page that lists the images of any source, such as files.
func Check(env screen.Env, request ops.AWXCheckRequest) screen.Screen {
	look := env.Look
	return page.Loading(env, request.Cluster, "AWX check", "Looking at the images. This changes nothing.", func(ctx context.Context) (page.Text, error) {
		check, err := env.Session.CheckAWX(ctx, request)
		return func(width int) []string {
			blocks := [][]string{append(Headings(look, check.Instances, width), widget.FindingsSummary(look, check.Findings))}
			for _, image := range check.Images {
				blocks = append(blocks, Brief(look, check, image, width))
			}
			return widget.Paragraphs(append(blocks, widget.Findings(look, check.Findings, nil, width))...)
		}, err
	})
}

func exportText(look widget.Look, export report.AWXExport, width int) []string {
	lines := []string{look.Good(look.Glyphs.Done) + " Wrote " + widget.Count(len(export.Files), "file")}
	if report.Blocked(export.Findings) {
		lines[0] = look.Bad(look.Glyphs.Failed + " Nothing was written.")
	} else if len(export.Files) == 0 {
		lines[0] = look.Good(look.Glyphs.Done) + " The folder is up to date, so nothing was written."
	}
	for _, file := range export.Files {
		lines = append(lines, widget.Hang("  ", file, widget.Plain, width)...)
	}
	return widget.Paragraphs(lines, widget.Findings(look, export.Findings, nil, width))
}
