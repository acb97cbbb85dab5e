package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// output is standard output or standard error. Lines are never wrapped, so
// that they can be copied and searched.
type output struct {
	widget.Look
	file       *os.File
	isTerminal bool
	err        error
}

func newOutput(file *os.File) *output {
	isTerminal := term.IsTerminal(int(file.Fd()))
	return &output{Look: widget.NewLook(themes.Default(), isTerminal, os.Getenv), file: file, isTerminal: isTerminal}
}

// width is for the few texts that have to stay in their column.
func (o *output) width() int {
	columns, _, _ := term.GetSize(int(o.file.Fd())) // 0 for what is no terminal
	return max(columns, 80)
}

// Write keeps its error for the end: no run is cut short because its view failed.
func (o *output) Write(p []byte) (int, error) {
	if o.err == nil {
		_, o.err = o.file.Write(p)
	}
	return len(p), nil
}

func (o *output) print(lines ...string) {
	if len(lines) > 0 {
		o.write(strings.Join(lines, "\n") + "\n")
	}
}

func (o *output) write(text string) { _, _ = o.Write([]byte(text)) }

// table has no lines if there are no rows.
func (o *output) table(header []string, rows [][]string) []string {
	if len(rows) == 0 {
		return nil
	}
	lines := widget.Columns(o.Look, append([][]string{header}, rows...), widget.Unlimited)
	lines[0] = o.Muted(lines[0])
	return lines
}

// notedTable heads its last column only if a row has something there.
func (o *output) notedTable(header []string, rows [][]string) []string {
	if last := len(header) - 1; !slices.ContainsFunc(rows, func(row []string) bool { return row[last] != "" }) {
		header = header[:last]
	}
	return o.table(header, rows)
}

// fields aligns labels and their values, and leaves out the empty ones.
func (o *output) fields(fields ...[2]string) []string {
	var rows [][]string
	for _, field := range fields {
		if field[1] != "" {
			rows = append(rows, []string{"  " + o.Muted(field[0]), field[1]})
		}
	}
	return widget.Columns(o.Look, rows, widget.Unlimited)
}

func (o *output) findings(findings []report.Finding) []string {
	return widget.Findings(o.Look, findings, nil, widget.Unlimited)
}

func (o *output) json(value any) { o.encode(value, "  ") }

func (o *output) jsonLine(value any) { o.encode(value, "") }

func (o *output) encode(value any, indent string) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		o.err = err
	}
	o.write(escapeControls(text.String()))
}

// c1Controls can command a terminal, yet JSON encoders leave them as they are.
var c1Controls = regexp.MustCompile(`[\x{80}-\x{9f}]`)

// escapeControls returns the same JSON value, safe to show.
func escapeControls(text string) string {
	return c1Controls.ReplaceAllStringFunc(text, func(control string) string { return fmt.Sprintf(`\u%04x`, []rune(control)[0]) })
}

// failure is why the results were not all written, unless their reader left.
func (o *output) failure() error {
	if o.err == nil || errors.Is(o.err, syscall.EPIPE) || o.isTerminal {
		return nil
	}
	return fmt.Errorf("the output is incomplete: %w", o.err)
}

// list keeps an empty list from becoming null in JSON.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
