package themes

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func builtInTheme(t *testing.T, name string) Theme {
	t.Helper()
	theme, ignored, err := Folder("").Theme(name, Default())
	if err != nil || ignored != nil {
		t.Fatal(err, ignored)
	}
	return theme
}

// values has the fields of Colors or Glyphs that are set.
func values(section any) map[string]string {
	all := map[string]string{}
	for field, value := range reflect.ValueOf(section).Fields() {
		if value.String() != "" {
			all[field.Name] = value.String()
		}
	}
	return all
}

func TestTheDefaultHasEveryGlyph(t *testing.T) {
	for _, glyphs := range []Glyphs{Default().Unicode, Default().ASCII} {
		if len(values(glyphs)) != reflect.TypeFor[Glyphs]().NumField() {
			t.Errorf("a glyph is missing from %+v", glyphs)
		}
	}
}

// light is red, green and blue, linear from 0 to 1.
type light [3]float64

func lightOf(hex string) (l light) {
	r, g, b, _ := ansi.XParseColor(hex).RGBA()
	for i, channel := range []uint32{r, g, b} {
		if c := float64(channel) / 0xffff; c <= 0.04045 {
			l[i] = c / 12.92
		} else {
			l[i] = math.Pow((c+0.055)/1.055, 2.4)
		}
	}
	return l
}

func (l light) dot(row [3]float64) float64 { return l[0]*row[0] + l[1]*row[1] + l[2]*row[2] }
func (l light) luminance() float64         { return l.dot([3]float64{0.2126, 0.7152, 0.0722}) }

// contrast is the ratio that WCAG defines.
func contrast(a, b string) float64 {
	first, second := lightOf(a).luminance()+0.05, lightOf(b).luminance()+0.05
	return max(first/second, second/first)
}

// palettes are what three common terminals show for the sixteen colours.
var palettes = map[string]string{
	"xterm": "000000 cd0000 00cd00 cdcd00 0000ee cd00cd 00cdcd e5e5e5 7f7f7f ff0000 00ff00 ffff00 5c5cff ff00ff 00ffff ffffff",
	"VGA":   "000000 aa0000 00aa00 aa5500 0000aa aa00aa 00aaaa aaaaaa 555555 ff5555 55ff55 ffff55 5555ff ff55ff 55ffff ffffff",
	"Tango": "2e3436 cc0000 4e9a06 c4a000 3465a4 75507b 06989a d3d7cf 555753 ef2929 8ae234 fce94f 729fcf ad7fa8 34e2e2 eeeeec",
}

func TestContrast(t *testing.T) {
	dark, pale := []string{"#000000", "#1c1c1c"}, []string{"#ffffff"}
	either := slices.Concat(dark, pale)
	promises := map[string]struct {
		backgrounds    []string
		least, least16 float64
	}{
		"default": {either, 3, 2}, "colour-blind-safe": {either, 3, 2}, "production": {either, 3, 2},
		"dark": {dark, 4.5, 2}, "light": {pale, 4.5, 2},
		"high-contrast": {dark, 7, 4}, "high-contrast-light": {pale, 7, 4},
	}
	for _, name := range Folder("").Names() {
		theme, promise := builtInTheme(t, name), promises[name]
		if promise.backgrounds == nil {
			t.Errorf("%s promises no contrast", name)
		}
		for _, background := range promise.backgrounds {
			for role, color := range values(theme.Colors) {
				if got := contrast(color, background); got < promise.least {
					t.Errorf("%s: %s has contrast %.1f on %s, want %.1f", name, role, got, background, promise.least)
				}
			}
			for role, color := range values(theme.Colors16) {
				for terminal, palette := range palettes {
					number := slices.Index(ColorNames(), color)
					if number < 0 { // the terminal's own text
						continue
					}
					if got := contrast("#"+strings.Fields(palette)[number], background); got < promise.least16 {
						t.Errorf("%s: %s of 16 has contrast %.1f on %s in %s, want %.1f", name, role, got, background, terminal, promise.least16)
					}
				}
			}
		}
	}
}

func TestBuiltInColorsAreAmongThe256(t *testing.T) {
	for _, name := range Folder("").Names() {
		for role, color := range values(builtInTheme(t, name).Colors) {
			r, g, b, _ := ansi.Convert256(ansi.XParseColor(color)).RGBA()
			if shown := fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8); shown != color {
				t.Errorf("%s: %s is %s, and is shown as %s", name, role, color, shown)
			}
		}
	}
}

// visions are the matrices of Machado, Oliveira and Fernandes (2009), at full severity.
var visions = map[string][3][3]float64{
	"full colour vision": {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
	"protanopia":         {{0.152286, 1.052583, -0.204868}, {0.114503, 0.786281, 0.099216}, {-0.003882, -0.048116, 1.051998}},
	"deuteranopia":       {{0.367322, 0.860646, -0.227968}, {0.280085, 0.672501, 0.047413}, {-0.011820, 0.042940, 0.968881}},
	"tritanopia":         {{1.255528, -0.076749, -0.178779}, {-0.078411, 0.930809, 0.147602}, {0.004733, 0.691367, 0.303900}},
}

// seen returns a colour in CIELAB, as one kind of vision has it.
func seen(hex string, vision [3][3]float64) [3]float64 {
	var l light
	for i, row := range vision {
		l[i] = min(1, max(0, lightOf(hex).dot(row)))
	}
	x := math.Cbrt(l.dot([3]float64{0.4124, 0.3576, 0.1805}) / 0.9505)
	y := math.Cbrt(l.luminance())
	z := math.Cbrt(l.dot([3]float64{0.0193, 0.1192, 0.9505}) / 1.089)
	return [3]float64{116*y - 16, 500 * (x - y), 200 * (y - z)}
}

// nearestPair returns the least distance between two roles, over every kind of vision.
func nearestPair(colors Colors) (least float64, which string) {
	least = math.Inf(1)
	for name, vision := range visions {
		for first, one := range values(colors) {
			for second, other := range values(colors) {
				a, b := seen(one, vision), seen(other, vision)
				if distance := math.Hypot(a[0]-b[0], math.Hypot(a[1]-b[1], a[2]-b[2])); first < second && distance < least {
					least, which = distance, first+" and "+second+" with "+name
				}
			}
		}
	}
	return least, which
}

func TestTheSafeThemesStatesStayApart(t *testing.T) {
	const apart = 20 // about 2 is just noticeable
	if distance, which := nearestPair(builtInTheme(t, "colour-blind-safe").Colors); distance < apart {
		t.Errorf("%s are %.0f apart, want %d", which, distance, apart)
	}
	if distance, _ := nearestPair(Default().Colors); distance >= apart {
		t.Errorf("the simulation does not confuse even the default's red and green: %.0f apart", distance)
	}
}
