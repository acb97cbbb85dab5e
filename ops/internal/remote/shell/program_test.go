package shell

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

func TestHalfAProgramRunsNothing(t *testing.T) {
	text := program("MARK:", []remote.Call{{Script: remote.Script{Body: "echo one"}}, {Script: remote.Script{Body: "echo two"}}})
	output := func(text string) string {
		cmd := exec.Command("/bin/sh", "-s")
		cmd.Stdin = strings.NewReader(text)
		stdout, _ := cmd.Output() // half a program is a syntax error
		return string(stdout)
	}
	if got := output(text); got != "MARK:start\none\nMARK:0\ntwo\nMARK:0\n" {
		t.Errorf("the whole program printed %q", got)
	}
	for _, cut := range []string{"echo one", "echo two", "exit 0"} {
		if got := output(text[:strings.LastIndex(text, cut)+len(cut)] + "\n"); got != "" {
			t.Errorf("cut after %q, it printed %q", cut, got)
		}
	}
}
