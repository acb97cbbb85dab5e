package app

import (
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// painter colours each frame by the theme of the cluster that it is about.
type painter struct {
	look      widget.Look
	folder    themes.Folder
	byCluster map[string]widget.Look
	// told has the problems that the user has been shown.
	told map[string]bool
}

// load reads the clusters' themes. It returns a dialog, if these or the given problems have news.
func (p *painter) load(clusters []report.Cluster, problems ...string) screen.Screen {
	p.byCluster = map[string]widget.Look{}
	for _, cluster := range clusters {
		if cluster.Theme == "" {
			continue
		}
		theme, _, err := p.folder.Theme(cluster.Theme, p.look.Theme)
		if err != nil { // a slip must not make production look like the rest
			problems = append(problems, "k3deck_theme of "+cluster.Name+": "+err.Error()+"\nIt keeps the usual colours, below a bar.")
		}
		p.byCluster[cluster.Name] = p.look.InTheme(theme)
	}
	var news []string
	for _, problem := range problems {
		if !p.told[problem] {
			p.told[problem], news = true, append(news, widget.Printable(problem))
		}
	}
	if len(news) == 0 {
		return nil
	}
	return &dialog.Notice{Look: p.look.Unpainted(), Title: "A theme or setting is not in use", Text: strings.Join(news, "\n\n")}
}

// of also says whether the top line is a bar.
func (p *painter) of(cluster string) (look widget.Look, bar bool) {
	if look, ok := p.byCluster[cluster]; ok {
		return look, true
	}
	return p.look, p.look.Theme.Banner != ""
}

func (m *model) View() string {
	look, bar := m.painter.of(m.top().Info().Cluster)
	frame := look.Paint(m.draw(look.Theme.Banner))
	if top, rest, _ := strings.Cut(frame, "\n"); bar && !m.tooSmall() {
		return look.Banner(top) + "\n" + rest
	}
	return frame
}
