// Command record remakes docs/demo.svg. It drives the demo in tmux, and draws what the terminal shows.
// Run it from the top of the repository. It builds k3deck, unless it is given the path of one.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	output        = "docs/demo.svg"
	maxBytes      = 150_000
	columns, rows = 100, 26
	// filmInterval is the time between the frames of a filmed scene, when it is taken and when it is shown.
	filmInterval = 500 * time.Millisecond
	sceneTimeout = 2 * time.Minute
)

// scene presses keys, waits for a text, and holds that screen for a while.
type scene struct {
	keys, until string
	hold        time.Duration
	// filmed also shows the screens on the way.
	filmed bool
}

var scenes = []scene{
	{until: "3/4"},
	{keys: "O", until: "need attention", hold: 3500 * time.Millisecond},
	{keys: "Escape", until: "dev-worker-01"},
	{keys: "Down", until: "prod-worker-01", hold: 2 * time.Second},
	{keys: "Up", until: "dev-worker-01", hold: 1500 * time.Millisecond},
	{keys: "a", until: "enter run", hold: 3 * time.Second},
	{keys: "Enter", until: "(y/N)", hold: 2 * time.Second},
	{keys: "y", until: "K kubeconfig", hold: 2500 * time.Millisecond, filmed: true},
	{keys: "Escape", until: "Every node is Ready", hold: 2500 * time.Millisecond},
}

func main() {
	if err := record(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func record(args []string) error {
	dir, err := os.MkdirTemp("", "k3deck-record-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, "k3deck")
	if len(args) > 0 {
		binary = args[0]
	} else if said, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, said)
	}

	term := terminal{socket: filepath.Join(dir, "tmux")}
	if _, err := term.tmux("new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows),
		"env", "-i", "HOME="+dir, "TMPDIR="+dir, "LANG=C.UTF-8", "TERM=xterm-256color", "COLORTERM=truecolor", "K3DECK_DEMO_SPEED=3",
		binary, "demo", "--theme", "dark"); err != nil {
		return err
	}
	defer func() { _, _ = term.tmux("kill-server") }()
	var frames []frame
	for _, s := range scenes {
		more, err := term.play(s)
		if err != nil {
			return err
		}
		frames = append(frames, more...)
	}
	picture := draw(frames)
	if len(picture) > maxBytes {
		return fmt.Errorf("the recording has %d bytes, and may have %d; shorten the scenes", len(picture), maxBytes)
	}
	return os.WriteFile(output, []byte(picture), 0o644)
}

type terminal struct{ socket string }

func (t terminal) tmux(args ...string) (string, error) {
	said, err := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", t.socket}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("tmux %s: %w: %s", args[0], err, said)
	}
	return string(said), nil
}

func (t terminal) play(s scene) (frames []frame, err error) {
	if s.keys != "" {
		if _, err := t.tmux(append([]string{"send-keys"}, strings.Fields(s.keys)...)...); err != nil {
			return nil, err
		}
	}
	var previous string
	for deadline := time.Now().Add(sceneTimeout); time.Now().Before(deadline); {
		time.Sleep(filmInterval)
		screen, err := t.tmux("capture-pane", "-p", "-e", "-N")
		if err != nil {
			return nil, err
		}
		switch {
		case !strings.Contains(styleCode.ReplaceAllString(screen, ""), s.until):
			if s.filmed {
				frames = append(frames, frame{parse(screen), filmInterval})
			}
		case screen != previous: // it may still be filling in
		case s.hold == 0:
			return frames, nil
		default:
			return append(frames, frame{parse(screen), s.hold}), nil
		}
		previous = screen
	}
	return nil, fmt.Errorf("after the keys %q, the screen did not come to rest on %q; mend the scenes. It shows:\n%s", s.keys, s.until, previous)
}
