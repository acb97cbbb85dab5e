package widget

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/k3deck/k3deck/inventory"
)

// Value spells a variable's value as JSON on one line, which tells 3 from "3".
func Value(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return OneLine(Printable(fmt.Sprint(value))) // YAML has numbers that JSON lacks
	}
	return Printable(strings.TrimSuffix(text.String(), "\n"))
}

// Place is where a variable is set: its file and line or, with none, its source.
func Place(definition inventory.Definition) string {
	return OneLine(Printable(cmp.Or(inventory.Position{File: definition.File, Line: definition.Line}.String(), definition.Source)))
}

// Explanation draws a variable's value, where it is set and what it overrides.
func Explanation(look Look, explanation inventory.Explanation, width int) []string {
	name, value := OneLine(Printable(explanation.Name)), Value(explanation.Value)
	lines := Wrap(name+" = "+value, width)
	if explanation.Error != "" {
		lines = Hang(look.Bad(look.Glyphs.Failed+" error")+" ", name+" has no value: "+Printable(explanation.Error), Plain, width)
	}
	var origins []string
	for i, definition := range explanation.Definitions {
		label, style, place := "overrides ", look.Muted, Place(definition)
		if i == 0 {
			label, style = "set at    ", look.Accent
		}
		if definition.Source != "" && definition.Source != place {
			place += " (" + OneLine(Printable(definition.Source)) + ")"
		}
		origins = append(origins, Hang(style(label), place, Plain, width)...)
		indent := spaces(len(label))
		if raw := Value(definition.Raw); i > 0 || raw != value {
			origins = append(origins, Hang(indent, raw, look.Muted, width)...)
		}
		if definition.SkippedByAnsible {
			origins = append(origins, Hang(indent+look.Warning(look.Glyphs.Warning)+" ", "Ansible would not read this file", look.Warning, width)...)
		}
	}
	return Paragraphs(lines, origins)
}
