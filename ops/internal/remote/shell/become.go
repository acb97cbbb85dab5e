package shell

import (
	"errors"
	"fmt"
	"strings"
)

// Become says how sh gets to be root.
type Become struct {
	// Sudo is the program to use, a word that needs no quoting. It is "" for root.
	Sudo string
	// Password is given to sudo if it asks. With none, sudo may not ask.
	Password string
}

// What sudo does about passwords. In both cases no call has run.
var (
	ErrPasswordNeeded  = errors.New("sudo wants a password")
	ErrPasswordRefused = errors.New("sudo refused the password")
)

// Neither text appears as such on the command line, which a start-up file may echo.
const (
	promptText = "k3deck%password:"
	readyText  = "k3deck-ready:"
)

// gateLine is what sh waits for after a password, discarding all before it.
const gateLine = "k3deck-program"

// Command returns the command line, which means the same to sh, fish and csh.
// The C locale keeps sudo's complaints in the words that explainEarlyEnd knows.
func (b Become) Command() string {
	switch {
	case b.Sudo == "":
		return "sh -s"
	case b.Password == "":
		return "env LC_ALL=C " + b.Sudo + " -n sh -s"
	}
	return "env LC_ALL=C " + b.Sudo + ` -S -p 'k3deck%%password:' sh -c 'printf k3deck-%s: ready >&2; ` +
		`while read -r line; do [ "$line" = ` + gateLine + ` ] && exec sh -s; done'`
}

// explainEarlyEnd says why the command ended before the program started.
func (b Become) explainEarlyEnd(status int, stdout, stderr string) error {
	says := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if b.Sudo != "" && strings.Contains(stderr, phrase) {
				return true
			}
		}
		return false
	}
	last := lastLine(stdout + "\n" + strings.NewReplacer(promptText, "", readyText, "").Replace(stderr))
	switch {
	case says("must have a tty"):
		return errors.New("sudo insists on a terminal; add `Defaults:USER !requiretty` for this user with visudo, or log in as root")
	case says("not in the sudoers", "not allowed to", "may not run sudo", "I'm afraid I can't do that"):
		return errors.New("sudo does not let this user run sh as root; allow it with visudo (`USER ALL=(ALL) ALL`), or set ansible_user to a user who may")
	case says("a password is required", "authentication is required"):
		return ErrPasswordNeeded
	case status == 127 && says(b.Sudo):
		return fmt.Errorf("%s is not installed, or not on the PATH; install it, set ansible_become_exe, or log in as root", b.Sudo)
	case last == "":
		last = "no message"
	}
	return fmt.Errorf("no root shell started (status %d: %s); check that `%s` works there without a terminal", status, last, Become{Sudo: b.Sudo}.Command())
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexAny(text, "\r\n")+1:])
}
