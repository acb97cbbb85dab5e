package widget

import (
	"strings"
	"testing"

	"github.com/k3deck/k3deck/themes"
)

func TestColorsFitTheTerminal(t *testing.T) {
	for _, test := range []struct{ env, setting, want string }{
		{"TERM=xterm", "", "\x1b[91m"},
		{"TERM=xterm-256color", "auto", "\x1b[38;5;167m"},
		{"TERM=xterm COLORTERM=truecolor", "", "\x1b[38;2;215;95;95m"},
		{"TERM=screen COLORTERM=truecolor", "", "\x1b[38;5;167m"},
		{"TERM=vt220", "", ""},
		{"TERM=xterm-256color", "16", "\x1b[91m"},
		{"TERM=xterm-256color", "none", ""},
		{"TERM=xterm NO_COLOR=1", "256", ""},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(test.env) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		look := ChosenLook(themes.Default(), themes.Settings{Colors: test.setting}, true, func(name string) string { return env[name] })
		if got, _, _ := strings.Cut(look.Bad("x"), "x"); got != test.want {
			t.Errorf("%s with %q gave %q, want %q", test.env, test.setting, got, test.want)
		}
	}
}

func TestPaintingLaterGivesTheSameColors(t *testing.T) {
	look := lookWith(true, map[string]string{"TERM": "xterm"})
	theme, _, err := themes.Folder("").Theme("dark", look.Theme)
	if err != nil {
		t.Fatal(err)
	}
	draw := func(l Look) string {
		return l.Accent("a") + l.Good("b") + l.Warning("c") + l.Bad("d") + l.Strong(l.Muted("e"))
	}
	dark := look.InTheme(theme)
	if got := dark.Paint(draw(look.Unpainted())); got != draw(dark) || got == draw(look) {
		t.Errorf("got %q, want %q", got, draw(dark))
	}
}

func TestFocusAndBannerShowWithoutColor(t *testing.T) {
	look := lookWith(true, map[string]string{"TERM": "xterm", "NO_COLOR": "1"})
	wantLines(t, Beside(Box{Title: "a", Focused: true}.View(look, 8, 2), Box{Title: "b"}.View(look, 8, 2)), `
+ a ===++ b ---+
+------++------+`)
	if got := look.Banner(look.Unpainted().Bad("prod")); got != bold+reverse+"prod"+reset {
		t.Errorf("the banner is %q", got)
	}
}
