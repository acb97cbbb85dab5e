package app

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

var goldenSizes = []tea.WindowSizeMsg{{Width: 160, Height: 50}, {Width: minWidth, Height: minHeight}}

func goldenFile(name string, size tea.WindowSizeMsg) string {
	return fmt.Sprintf("testdata/golden/%s.%dx%d.txt", name, size.Width, size.Height)
}

// What differs from one run to the next. It is replaced by text of the same width, so the layout stays.
var (
	moments = regexp.MustCompile(`\d{4}-\d\d-\d\d(T[\d:.]+Z?)?|(\d\d-\d\d)?\s\d\d:\d\d(:\d\d)?\b`)
	random  = regexp.MustCompile(`SHA256:[\w+/]+|AAAA[\w+/=]+|\d{8}-\d{6}-\w+|\b36[3-6]\b`)
	took    = regexp.MustCompile(`(done|failed) +(\ds {4}|\d\ds {3})`)
	folder  = regexp.MustCompile(`/tmp/k3deck-demo-\d+(\S*) *`)
	digit   = regexp.MustCompile(`\d`)
)

func (d *driver) picture() string {
	text := moments.ReplaceAllStringFunc(d.screen(), func(moment string) string { return digit.ReplaceAllString(moment, "0") })
	text = random.ReplaceAllStringFunc(text, func(found string) string { return strings.Repeat("x", len(found)) })
	text = took.ReplaceAllStringFunc(text, func(found string) string { return found[:len(found)-6] + "0s    " })
	text = folder.ReplaceAllStringFunc(text, func(found string) string {
		return fmt.Sprintf("%-*s", len(found), folder.ReplaceAllString(found, "/demo$1"))
	})
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n") + "\n"
}

// golden waits until the screen is the one in the file, at each size, so a slow machine only takes longer.
// The name begins with the screen's package. The texts tell -update that the screen has loaded.
func (d *driver) golden(name string, texts ...string) {
	d.t.Helper()
	d.await(texts...)
	if *update {
		d.until("every answer", func() bool { return !d.shows("asking") })
		d.settle()
	}
	for _, size := range goldenSizes {
		d.send(size)
		file := goldenFile(name, size)
		if *update {
			if err := os.WriteFile(file, []byte(d.picture()), 0o600); err != nil {
				d.t.Fatal(err)
			}
		}
		want, err := os.ReadFile(file)
		if err != nil {
			d.t.Fatalf("%v; write it with -update", err)
		}
		d.until(fmt.Sprintf("%s, which -update rewrites:\n%s\nbut", file, want), func() bool { return d.picture() == string(want) })
	}
}

// settle takes messages until the screen has stayed the same for a while. Only -update depends on it.
func (d *driver) settle() {
	const rest = 300 * time.Millisecond
	for last, rested := d.picture(), time.After(rest); ; {
		select {
		case msg := <-d.messages:
			if d.send(msg); d.picture() != last {
				last, rested = d.picture(), time.After(rest)
			}
		case <-rested:
			return
		}
	}
}

func TestEveryScreenHasAGolden(t *testing.T) {
	entries, err := os.ReadDir("../screen")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		for _, size := range goldenSizes {
			if files, _ := filepath.Glob(goldenFile(entry.Name()+"*", size)); entry.IsDir() && files == nil {
				t.Errorf("screen/%s has no golden at %dx%d; add one to scenes_test.go", entry.Name(), size.Width, size.Height)
			}
		}
	}
}
