package seal

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const marked = "MARKED-c1ear-text"

// user drives the screen, and fails its test if a frame is too large or shows the value.
type user struct {
	*testing.T
	screen, dialog screen.Screen
}

func (u *user) send(msg tea.Msg) {
	var next screen.Next
	if _, isKey := msg.(tea.KeyMsg); isKey && u.dialog != nil {
		next, u.dialog = u.dialog.Update(msg), nil
	} else {
		next = u.screen.Update(msg)
		u.dialog = next.Dialog
	}
	if u.frame(); next.Cmd != nil {
		u.send(next.Cmd())
	}
}

// press takes keys by their names. Any other text is typed.
func (u *user) press(keys ...string) {
	for _, name := range keys {
		kind, named := map[string]tea.KeyType{"enter": tea.KeyEnter, "tab": tea.KeyTab, "up": tea.KeyUp, "right": tea.KeyRight, "left": tea.KeyLeft, "ctrl+u": tea.KeyCtrlU}[name]
		if named {
			u.send(tea.KeyMsg{Type: kind})
		} else {
			u.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)})
		}
	}
}

func (u *user) frame() string {
	lines := u.screen.View(80, 22)
	if u.dialog != nil {
		lines = u.dialog.View(80, 22)
	}
	frame := strings.Join(lines, "\n")
	for _, line := range lines {
		if len(lines) > 22 || widget.Width(line) > 80 || strings.Contains(line, marked) {
			u.Fatalf("too large, or in clear text:\n%s", frame)
		}
	}
	return frame
}

func (u *user) expect(texts ...string) {
	u.Helper()
	for _, text := range texts {
		if !strings.Contains(u.frame(), text) {
			u.Fatalf("want %q on:\n%s", text, u.frame())
		}
	}
}

func (u *user) expectFile(name string, texts ...string) {
	u.Helper()
	content, err := os.ReadFile(name)
	for _, text := range texts {
		if err != nil || !strings.Contains(string(content), text) || strings.Contains(string(content), marked) {
			u.Fatalf("want %q and no clear text in %s: %v\n%s", text, name, err, content)
		}
	}
}

func (u *user) write(name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		u.Fatal(err)
	}
}

func TestScreen(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("K3DECK_DEMO_SPEED", "1000")
	session, err := ops.OpenDemo(ops.Options{ReadOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	open := func(t *testing.T) *user {
		t.Chdir(t.TempDir())
		look := widget.NewLook(themes.Default(), false, func(string) string { return "" })
		return &user{T: t, screen: New(screen.Env{Ctx: t.Context(), Session: session, Look: look}, "stage")}
	}

	t.Run("a file is sealed, and the output replaced only on a yes", func(t *testing.T) {
		u := open(t)
		u.write("db.yaml", "kind: Secret\nmetadata: {name: db}\nstringData: {password: "+marked+"}\n")
		u.write("db.sealed.yaml", "earlier")
		u.press("enter")
		u.expect("type the path")
		u.press("db.yaml", "enter")
		u.expect("db.yaml:2: the Secret has no namespace")
		u.press("tab", "shop", "tab", "right", "right", "enter")
		u.expect("db.sealed.yaml exists")
		u.press("n")
		u.expectFile("db.sealed.yaml", "earlier")
		u.press("tab", "kube-system/other", "enter", "y")
		u.expect("no Sealed Secrets controller")
		u.press("ctrl+u", "enter", "y")
		u.expect("Sealed shop/db (namespace-wide, 1 value)", "Wrote db.sealed.yaml", "sealed-secrets/sealed-secrets in stage", "kind: SealedSecret", "    password: A")
		u.expectFile("db.sealed.yaml", "kind: SealedSecret", "namespace-wide")
	})

	t.Run("a typed Secret leaves only the sealed file", func(t *testing.T) {
		u := open(t)
		u.press("up", "right", "tab", "DB", "enter")
		u.expect("type the Secret's namespace")
		u.press("tab", "shop", "tab", "password", "enter")
		u.expect("password has no value")
		u.press("tab", marked+"\n"+marked)
		u.expect("several lines")
		u.press(marked+"\n", "tab", "password", "tab", marked, "enter")
		u.expect("is there twice")
		u.press("up", "2", "enter")
		u.expect("error the Secret's name is not valid")
		u.press("up", "up", "up", "up", "ctrl+u", "db")
		if request, _ := u.screen.(*model).form.request(); !strings.Contains(string(request.Secret), `"password":"`+base64.StdEncoding.EncodeToString([]byte(marked))+`"`) {
			t.Errorf("the value is not what was pasted, less its line end: %s", request.Secret)
		}
		u.press("enter")
		u.expect("Sealed shop/db (strict, 2 values)")
		u.expectFile("db.sealed.yaml", "password2: A")
		if files, _ := os.ReadDir("."); len(files) != 1 {
			t.Errorf("the folder has %v", files)
		}
	})

	t.Run("a long form scrolls", func(t *testing.T) {
		u := open(t)
		u.press("up", "left", "tab", "tab")
		for letter := 'a'; letter <= 'z'; letter++ {
			u.press("tab", "key-"+string(letter), "tab", marked)
			u.expect("key-" + string(letter))
		}
	})

	t.Run("esc while sealing goes back to the form, and writes nothing", func(t *testing.T) {
		u := open(t)
		u.press("up", "right", "tab", "db", "tab", "shop", "tab", "password", "tab", marked)
		pending := u.screen.Update(tea.KeyMsg{Type: tea.KeyEnter}).Cmd
		closed := u.screen.Update(tea.KeyMsg{Type: tea.KeyEsc}).Close
		u.send(pending())
		u.expect("Namespace   shop", "Only the sealed result")
		if files, _ := os.ReadDir("."); closed || len(files) > 0 {
			t.Errorf("closed: %t; the folder has %v", closed, files)
		}
	})
}
