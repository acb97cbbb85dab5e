// Package seal is the screen that turns a Secret into a SealedSecret. It never shows a value.
package seal

import (
	"context"
	"errors"
	"io/fs"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type stage int

const (
	editing stage = iota
	sealing
	done
)

type model struct {
	env     screen.Env
	cluster string
	// certificate is a file to seal with, in place of the cluster's.
	certificate string
	stage       stage
	form        *form
	// problem is why the last try failed.
	problem error
	sealed  screen.Loader[report.Sealed]
	pager   widget.Pager
}

// New returns the screen, with an empty form.
func New(env screen.Env, cluster string) screen.Screen {
	return WithCertificate(env, cluster, "")
}

// WithCertificate is New with the controller's certificate in a file.
func WithCertificate(env screen.Env, cluster, file string) screen.Screen {
	return &model{env: env, cluster: cluster, certificate: file, form: newForm()}
}

func submitKey() key.Binding { return widget.Bind("seal", "enter") }

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Info() screen.Info {
	return screen.Info{Name: "Seal", Cluster: m.cluster, Title: "seal", Typing: m.stage == editing}
}

func (m *model) Keys() []key.Binding {
	if m.stage == editing {
		return append([]key.Binding{submitKey(), screen.Back()}, m.form.keys().all()...)
	}
	return append([]key.Binding{screen.Back()}, m.pager.Keys()...)
}

func (m *model) Update(msg tea.Msg) screen.Next {
	if m.sealed.Update(msg) {
		return m.conclude()
	}
	press, ok := msg.(tea.KeyMsg)
	switch {
	case !ok:
	case key.Matches(press, screen.Back()):
		m.sealed.Cancel()
		return screen.Next{Close: m.stage != sealing}
	case m.stage != editing:
		m.pager.Press(press)
	case key.Matches(press, submitKey()):
		return m.seal(true)
	default:
		m.problem = m.form.press(press)
	}
	return screen.Next{}
}

func (m *model) seal(keepExisting bool) screen.Next {
	var request ops.SealRequest
	if request, m.problem = m.form.request(); m.problem != nil {
		return screen.Next{}
	}
	m.stage, request.Cluster, request.Cert, request.KeepExisting = sealing, m.cluster, m.certificate, keepExisting
	return screen.Next{Cmd: m.sealed.Load(m.env.Ctx, func(ctx context.Context) (report.Sealed, error) { return m.env.Session.Seal(ctx, request) })}
}

func (m *model) conclude() screen.Next {
	err := m.sealed.Err
	m.stage = editing
	placed, isPlaced := errors.AsType[*inventory.Error](err)
	switch {
	case err == nil:
		m.stage, m.form = done, nil // and with it the typed values
	case errors.Is(err, context.Canceled):
	case errors.Is(err, fs.ErrExist):
		return screen.Next{Dialog: m.confirmReplacing(m.form.outputFile())}
	case isPlaced && placed.File == "": // a typed Secret has no lines to name
		m.problem = errors.New(placed.Message + "; " + placed.Fix)
	default:
		m.problem = err
	}
	return screen.Next{}
}

func (m *model) confirmReplacing(file string) screen.Screen {
	return &dialog.Confirm{
		Look: m.env.Look, Title: "Replace the file",
		Body: func(width int) []string {
			return widget.Wrap(file+" exists. All that it holds will be replaced.", width)
		},
		Then: func(string) screen.Next { return m.seal(false) },
	}
}
