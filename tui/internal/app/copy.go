package app

import (
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// mostCopied is what fits, as base64, in the 100,000 bytes past which some terminals drop an OSC 52.
const mostCopied = 74000

// clipboard copies the selection of a screen, and says so.
type clipboard struct {
	env  screen.Env
	send func(text string)
	// copies keeps the end of one notice from ending the next.
	copies int
	notice string
}

type copiedMsg struct{ copy int }

// selection is plain text. Of one that is too long it keeps the end, as that is a log's newest part.
func selection(from screen.Screen) (text, what string) {
	lines := slices.Clone(from.(screen.Copier).Selection())
	first, size := len(lines), 0
	for ; first > 0; first-- {
		line := strings.TrimRight(widget.Printable(ansi.Strip(lines[first-1])), " ")
		if size += len(line) + 1; size > mostCopied {
			break
		}
		lines[first-1] = line
	}
	if what = widget.Count(len(lines)-first, "line"); first > 0 {
		what = "the last " + what
	}
	return strings.Join(lines[first:], "\n"), what
}

func (c *clipboard) copy(look widget.Look, from screen.Screen) tea.Cmd {
	c.copies++
	copied := copiedMsg{c.copies}
	over := tea.Tick(noticeTime, func(time.Time) tea.Msg { return copied })
	text, what := selection(from)
	if text == "" {
		c.notice = look.Warning("nothing to copy")
		return over
	}
	c.notice = look.Good(look.Glyphs.Done + " copied " + what)
	return tea.Batch(over, func() tea.Msg {
		c.send(text)
		return nil
	})
}

// offer is for a terminal that does not allow OSC 52.
func (c *clipboard) offer(look widget.Look, from screen.Screen) tea.Cmd {
	text, what := selection(from)
	if text == "" {
		return c.copy(look, from)
	}
	return screen.Copy(c.env, from.Info().Name+": "+what, text)
}

func (c *clipboard) update(msg copiedMsg) {
	if msg.copy == c.copies {
		c.notice = ""
	}
}
