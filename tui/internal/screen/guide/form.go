package guide

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/widget"
)

const (
	labelWidth = 15
	valueStart = labelWidth + 2
)

// field is a place for the cursor: a text, a choice, a host, or else a label alone.
// Fields are made afresh from the answers whenever they are needed.
type field struct {
	// id is the key of its problem.
	id, label string
	// why is one line on what the answer does.
	why string
	// apart puts an empty line before it.
	apart bool

	text   *string
	secret bool
	// preset is the value while nothing is typed. Where there is none to show, otherwise says what holds.
	preset, otherwise string

	options []string
	chosen  int
	// turn goes to the next option or, with -1, the one before. It is nil if there is nothing to choose.
	turn func(by int)

	host string
}

// choice is a field that sets *answer to one of values, of which the first is the default.
func choice(f field, answer *string, values []string, options ...string) field {
	f.options, f.chosen = options, max(0, slices.Index(values, *answer))
	f.turn = func(by int) { *answer = values[(f.chosen+by+len(values))%len(values)] }
	return f
}

// form is the cursor among fields, and which of their lines are in sight.
type form struct {
	cursor, offset int
	// inSight counts the fields that the last frame showed to their end.
	inSight int
}

func (f *form) current(fields []field) field {
	if len(fields) == 0 {
		return field{}
	}
	return fields[min(f.cursor, len(fields)-1)]
}

// bringIntoSight moves the cursor to a field: always, or only if it cannot be seen.
func (f *form) bringIntoSight(at int, always bool) {
	if always || at >= f.inSight || f.offset > 0 {
		f.cursor = at
	}
}

type formKeys struct{ next, previous, nextChoice, previousChoice, erase key.Binding }

func (f *form) keys(fields []field) formKeys {
	current := f.current(fields)
	return formKeys{
		next:           widget.When(len(fields) > 1, widget.Bind("move", "tab", "down")),
		previous:       widget.When(len(fields) > 1, widget.Bind("move up", "shift+tab", "up")),
		nextChoice:     widget.When(current.turn != nil, widget.Bind("change", " ", "right")),
		previousChoice: widget.When(current.turn != nil, widget.Bind("change back", "left")),
		erase:          widget.When(current.text != nil, widget.Bind("erase", "ctrl+u")),
	}
}

// press returns why it refused a key, if it did.
func (f *form) press(msg tea.KeyMsg, fields []field) string {
	current, text := f.current(fields), strings.TrimRight(string(msg.Runes), "\r\n")
	f.cursor = max(0, min(f.cursor, len(fields)-1))
	switch keys := f.keys(fields); {
	case key.Matches(msg, keys.next):
		f.cursor = (f.cursor + 1) % len(fields)
	case key.Matches(msg, keys.previous):
		f.cursor = (f.cursor + len(fields) - 1) % len(fields)
	case key.Matches(msg, keys.nextChoice):
		current.turn(1)
	case key.Matches(msg, keys.previousChoice):
		current.turn(-1)
	case current.text == nil:
	case strings.ContainsAny(text, "\r\n\t") || widget.Printable(text) != text: // a hidden value would be changed unseen
		return "That paste has several lines or control characters, so it was not taken."
	default:
		input := widget.Input{Text: *current.text}
		input.Press(msg)
		*current.text = input.Text
	}
	return ""
}

// view scrolls so that the cursor's block is in sight. Each field has a block; any more follow them.
func (f *form) view(blocks [][]string, fields, height int) (lines []string, above, below bool) {
	cursor := min(f.cursor, fields-1)
	var ends []int
	for i, block := range blocks {
		if i == cursor {
			end := len(lines) + len(block)
			if i == fields-1 { // what follows the last field has no cursor of its own
				end = len(slices.Concat(blocks...))
			}
			f.offset = min(max(f.offset, end-height), len(lines))
		}
		lines = append(lines, block...)
		ends = append(ends, len(lines))
	}
	f.offset = max(0, min(f.offset, len(lines)-height))
	end := min(len(lines), f.offset+height)
	f.inSight, _ = slices.BinarySearch(ends, end+1)
	return lines[f.offset:end], f.offset > 0, end < len(lines)
}

func cursorMark(look widget.Look, current bool) (string, widget.Style) {
	if current {
		return look.Accent(look.Glyphs.Cursor) + " ", look.Accent
	}
	return "  ", widget.Plain
}

// view puts a problem in the place of the line on why, so that little moves while the user types.
func (f field) view(look widget.Look, current bool, problem string, width int) []string {
	mark, style := cursorMark(look, current)
	line, indent := mark+style(f.label), "  "
	if f.text != nil || f.options != nil {
		line, indent = mark+style(look.Fit(f.label, labelWidth))+f.value(look, current, width-valueStart), strings.Repeat(" ", valueStart)
	}
	lines := []string{line}
	switch {
	case problem != "" && current: // it may only be unfinished
		return append(lines, widget.Hang(indent+look.Warning(look.Glyphs.Warning)+" ", problem, look.Warning, width)...)
	case problem != "":
		return append(lines, widget.Hang(indent+look.Bad(look.Glyphs.Failed)+" ", problem, look.Bad, width)...)
	case f.why != "":
		return append(lines, widget.Hang(indent, f.why, look.Muted, width)...)
	}
	return lines
}

func (f field) value(look widget.Look, current bool, width int) string {
	switch {
	case f.options != nil && f.turn == nil:
		return look.Strong(f.options[0])
	case f.options != nil:
		return f.choices(look)
	case *f.text == "" && f.preset != "" && current:
		return look.Strong(f.preset) + look.Muted("  type to change it ") + look.Accent("_")
	case *f.text == "" && f.preset != "":
		return look.Strong(f.preset)
	case *f.text == "" && current:
		return look.Accent("_") + look.Muted(f.otherwise)
	case *f.text == "":
		return look.Muted(f.otherwise)
	case current:
		return (&widget.Input{Text: *f.text, Secret: f.secret}).View(look, width)
	case f.secret:
		return "********"
	}
	return look.Strong(*f.text)
}

func (f field) choices(look widget.Look) string {
	if len(f.options) == 1 {
		return look.Muted("< ") + look.Strong(f.options[0]) + look.Muted(" >")
	}
	var parts []string
	for i, option := range f.options {
		if i == f.chosen {
			parts = append(parts, look.Strong("("+look.Glyphs.Healthy+") "+option))
		} else {
			parts = append(parts, look.Muted("( ) "+option))
		}
	}
	return strings.Join(parts, "   ")
}
