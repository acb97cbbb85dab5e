package flux

import (
	"cmp"
	"context"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// keyScreen has no box, whose sides would get into a selection.
type keyScreen struct {
	env     screen.Env
	cluster string
	screen.Loader[report.DeployKey]
}

// DeployKey returns the screen that shows the public key with which a cluster's Flux reads its repository.
func DeployKey(env screen.Env, cluster string) screen.Screen {
	return &keyScreen{env: env, cluster: cluster}
}

func (s *keyScreen) Init() tea.Cmd {
	return s.Load(s.env.Ctx, func(ctx context.Context) (report.DeployKey, error) { return s.env.Session.DeployKey(ctx, s.cluster) })
}

func (s *keyScreen) Info() screen.Info {
	return screen.Info{Name: "Deploy key", Cluster: s.cluster, Title: "deploy key"}
}

func (s *keyScreen) copyKey() key.Binding { return widget.When(s.Value.Key != "", screen.CopyKey()) }
func (s *keyScreen) Keys() []key.Binding  { return []key.Binding{s.copyKey(), screen.Back()} }

func (s *keyScreen) Update(msg tea.Msg) screen.Next {
	switch press, ok := msg.(tea.KeyMsg); {
	case !ok:
		s.Loader.Update(msg)
	case key.Matches(press, s.copyKey()):
		return screen.Next{Cmd: screen.Copy(s.env, "The deploy key of "+s.cluster, s.Value.Key)}
	case key.Matches(press, screen.Back()):
		s.Cancel()
		return screen.Next{Close: true}
	}
	return screen.Next{}
}

func (s *keyScreen) View(width, height int) []string {
	look := s.env.Look
	about := func(lines ...string) []string {
		return widget.Box{Title: look.Strong("Deploy key"), Lines: lines, Focused: true}.View(look, width, min(len(lines)+widget.BoxRows, height))
	}
	switch inner := width - widget.BoxColumns; {
	case !s.Loaded:
		return about(look.Muted("Reading the Secret."))
	case s.Err != nil:
		return about(page.Error(look, s.Err)(inner)...)
	default:
		return look.Head(widget.Paragraphs(about(slices.Concat(
			widget.Wrap("Flux reads its repository with this key. Add it there as a deploy key; it needs only to read.", inner),
			field(look, "Repository", cmp.Or(s.Value.URL, "not set until the bootstrap has finished"), inner),
			field(look, "Fingerprint", s.Value.Fingerprint, inner),
		)...), widget.KeyLines(look, s.Value.Key, width)), height)
	}
}
