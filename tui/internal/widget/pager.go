package widget

import (
	"fmt"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
)

// Pager scrolls through lines.
type Pager struct {
	// Tail starts at the end, and follows new lines until the user scrolls back.
	Tail bool

	offset, height, total int
	scrolledBack          bool
}

// Keys lists the bindings, which are enabled when there is something to scroll.
func (p *Pager) Keys() []key.Binding {
	keys := NewMotion().Keys()
	for i := range keys {
		keys[i].SetEnabled(p.last() > 0)
	}
	return keys
}

func (p *Pager) last() int { return max(0, p.total-p.height) }

// Press scrolls.
func (p *Pager) Press(msg tea.KeyMsg) {
	p.offset = NewMotion().Move(msg, p.offset, p.height, p.last())
	p.scrolledBack = p.offset < p.last()
}

// ScrolledBack reports whether the user has left the end.
func (p *Pager) ScrolledBack() bool { return p.scrolledBack }

// Forget keeps the same lines in sight when the first n are dropped.
func (p *Pager) Forget(n int) { p.offset = max(0, p.offset-n) }

// View returns the lines in sight, and remembers the size for the next key.
func (p *Pager) View(lines []string, height int) []string {
	p.height, p.total = max(0, height), len(lines)
	if p.offset > p.last() || p.Tail && !p.scrolledBack {
		p.offset = p.last()
	}
	return lines[p.offset:min(p.total, p.offset+p.height)]
}

// Position says which lines the last View showed, unless it showed all.
func (p *Pager) Position() string {
	if p.last() == 0 {
		return ""
	}
	return fmt.Sprintf("lines %d-%d of %d", p.offset+1, p.offset+p.height, p.total)
}
