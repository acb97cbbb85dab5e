package widget

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// Reader is a Pager that can be searched, in any letter case.
type Reader struct {
	Pager

	input  Input
	typing bool
	// matches has the lines that matched in the last View, and current is the line that n and N go on from.
	matches []int
	current int
	// Only View has the lines, so keys leave their moves for it.
	retyped bool
	steps   int
}

type searchKeys struct{ open, keep, clear, next, previous key.Binding }

func (r *Reader) keys() searchKeys {
	kept := !r.typing && r.Searching()
	return searchKeys{
		open:     When(!r.typing, Bind("search", "/")),
		keep:     When(r.typing, Bind("keep search", "enter")),
		clear:    When(r.Searching(), Bind("clear search", "esc")),
		next:     When(kept, Bind("next match", "n")),
		previous: When(kept, Bind("previous match", "N")),
	}
}

// Keys puts the screen's own bindings among those that search and scroll. While a search is typed, only its own work.
func (r *Reader) Keys(own ...key.Binding) []key.Binding {
	keys := r.keys()
	if r.typing {
		return []key.Binding{keys.keep, keys.clear}
	}
	leaves := func(binding key.Binding) bool { return slices.Contains(binding.Keys(), "esc") }
	own = slices.Clone(own)
	for i := range own {
		if r.Searching() && leaves(own[i]) {
			own[i].SetEnabled(false)
		}
	}
	own = slices.Insert(own, slices.IndexFunc(own, leaves)+1, keys.open)
	return slices.Concat([]key.Binding{keys.next, keys.previous, keys.keep, keys.clear}, own, r.Pager.Keys())
}

// Typing reports whether letters are text.
func (r *Reader) Typing() bool { return r.typing }

// Searching reports whether a search is being typed or is kept.
func (r *Reader) Searching() bool { return r.typing || r.input.Text != "" }

// Search reports whether the key was meant for the search.
func (r *Reader) Search(msg tea.KeyMsg) bool {
	switch keys := r.keys(); {
	case key.Matches(msg, keys.open):
		r.typing, r.input = true, Input{}
	case key.Matches(msg, keys.keep):
		r.typing = false
	case key.Matches(msg, keys.clear):
		*r = Reader{Pager: r.Pager}
	case key.Matches(msg, keys.next):
		r.steps++
	case key.Matches(msg, keys.previous):
		r.steps--
	case r.typing:
		r.input.Press(msg)
		r.retyped = true
	default:
		return false
	}
	return true
}

// Forget is the Pager's, and also keeps the current match.
func (r *Reader) Forget(n int) {
	r.Pager.Forget(n)
	r.current -= n
}

// View returns the lines in sight, with every match highlighted.
func (r *Reader) View(lines []string, height int) []string {
	shown := r.Pager.View(lines, height)
	if r.matches = nil; r.input.Text == "" {
		return shown
	}
	wanted := strings.ToLower(r.input.Text)
	for i, line := range lines {
		if strings.Contains(line, "\x1b") {
			line = ansi.Strip(line)
		}
		if strings.Contains(strings.ToLower(line), wanted) {
			r.matches = append(r.matches, i)
		}
	}
	if len(r.matches) > 0 && (r.retyped || r.steps != 0) {
		r.move()
	}
	r.retyped, r.steps = false, 0
	shown = slices.Clone(r.Pager.View(lines, height))
	pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(r.input.Text, "")))
	for i := range shown {
		shown[i] = highlight(shown[i], pattern, r.offset+i == r.current)
	}
	return shown
}

// move goes to the match that the keys asked for, round the ends. A log is searched from its newest line in sight.
func (r *Reader) move() {
	from := r.current
	if r.retyped {
		from = r.offset
	}
	i, onMatch := slices.BinarySearch(r.matches, from)
	if r.retyped && r.Tail {
		i, _ = slices.BinarySearch(r.matches, r.offset+r.height)
		i = max(0, i-1)
	} else if !r.retyped && !onMatch && r.steps > 0 {
		i--
	}
	count := len(r.matches)
	r.current = r.matches[((i+r.steps)%count+count)%count]
	if r.current < r.offset || r.current >= r.offset+r.height {
		r.offset = max(0, min(r.current-r.height/2, r.last()))
	}
	r.scrolledBack = r.offset < r.last()
}

// highlight uses reverse video, which needs no colour. The current line's matches are also bold and underlined.
func highlight(line string, pattern *regexp.Regexp, current bool) string {
	plain, start := ansi.Strip(line), "\x1b[7m"
	if current {
		start = "\x1b[1;4;7m"
	}
	var marked strings.Builder
	done := 0
	for _, match := range pattern.FindAllStringIndex(plain, -1) {
		marked.WriteString(ansi.Cut(line, done, Width(plain[:match[0]])) + start + plain[match[0]:match[1]] + ansi.ResetStyle)
		done = Width(plain[:match[1]])
	}
	return marked.String() + ansi.TruncateLeft(line, done, "")
}

// Footer shows the search and the position.
func (r *Reader) Footer(look Look) string {
	const width = 24
	search, count := "", ""
	if r.typing {
		search = look.Accent("/") + r.input.View(look, width)
	} else if r.Searching() {
		search = look.Accent("/" + look.Cut(r.input.Text, width))
	}
	if i, onMatch := slices.BinarySearch(r.matches, r.current); onMatch {
		count = fmt.Sprintf("match %d of %d", i+1, len(r.matches))
	} else if len(r.matches) > 0 {
		count = Count(len(r.matches), "matching line")
	} else if r.input.Text != "" {
		count = look.Warning("no match")
	}
	return look.Join(search, count, r.Position())
}
