package themes

import (
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func fields(value any) map[string]string {
	v, all := reflect.ValueOf(value), map[string]string{}
	for i := range v.NumField() {
		all[v.Type().Field(i).Name] = v.Field(i).String()
	}
	return all
}

func TestEveryGlyphIsOneCell(t *testing.T) {
	for name, glyph := range fields(Default().Unicode) {
		if ansi.StringWidth(glyph) != 1 {
			t.Errorf("unicode %s is %q", name, glyph)
		}
	}
	for name, glyph := range fields(Default().ASCII) {
		if len(glyph) != 1 {
			t.Errorf("ascii %s is %q", name, glyph)
		}
	}
}

func TestColorsAreLegibleOnBlackAndWhite(t *testing.T) {
	linear := func(c uint8) float64 { return math.Pow(float64(c)/255, 2.2) }
	for role, color := range fields(Default().Colors) {
		var r, g, b uint8
		if _, err := fmt.Sscanf(color, "#%02x%02x%02x", &r, &g, &b); err != nil {
			t.Fatalf("%s is %q: %v", role, color, err)
		}
		luminance := 0.2126*linear(r) + 0.7152*linear(g) + 0.0722*linear(b)
		onBlack, onWhite := (luminance+0.05)/0.05, 1.05/(luminance+0.05)
		if min(onBlack, onWhite) < 3 {
			t.Errorf("%s has contrast %.1f on black and %.1f on white, want 3", role, onBlack, onWhite)
		}
	}
}

func TestFormat(t *testing.T) {
	if theme, err := parse([]byte("format: 1\nname: mine\nadded_later: true")); err != nil || theme.Name != "mine" {
		t.Errorf("an unknown field gave %q, %v", theme.Name, err)
	}
	for _, file := range []string{"format: 2", "name: unversioned"} {
		if _, err := parse([]byte(file)); err == nil {
			t.Errorf("%q was accepted", file)
		}
	}
}
