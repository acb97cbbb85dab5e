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
	// Terminal gives sudo the controlling terminal that requiretty demands.
	Terminal bool
}

// What sudo may object to. In each case no call has run.
var (
	ErrPasswordNeeded  = errors.New("sudo wants a password")
	ErrPasswordRefused = errors.New("sudo refused the password")
	ErrTerminalNeeded  = errors.New("sudo insists on a terminal")
)

// Neither text appears as such on the command line, which a start-up file may echo.
const (
	promptText = "k3deck%password:"
	readyText  = "k3deck-ready:"
)

// gateLine is what sh waits for after a password, discarding all before it.
const gateLine = "k3deck-program"

// underTerminal runs $0 with a controlling terminal, and keeps the three streams
// as 3, 4 and 5. A terminal from sshd would merge the outputs, have no end of
// input, and hang up on a script in the middle of a change.
const underTerminal = `exec 3<&0 4>&1 5>&2 </dev/null >/dev/null; ` +
	`command -v script && exec env SHELL=/bin/sh script -qec "$0" /dev/null; ` +
	`command -v python3 && exec python3 -c "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) >> 8)" /bin/sh -c "$0"; ` +
	`echo you must have a tty >&2; exit 1`

// Command returns the command line, which means the same to sh, fish and csh.
func (b Become) Command() string {
	if b.Terminal {
		// The exit keeps a shell on the terminal, which hangs up once nobody has it open.
		return "sh -c " + quote(underTerminal) + " " + quote(b.command()+" <&3 >&4 2>&5 3<&- 4>&- 5>&-; exit")
	}
	return b.command()
}

// command names sh by its path, which a secure_path may lack. The C locale keeps
// sudo's complaints in the words that explainEarlyEnd knows.
func (b Become) command() string {
	switch {
	case b.Sudo == "":
		return "sh -s"
	case b.Password == "":
		return "env LC_ALL=C " + b.Sudo + " -n /bin/sh -s"
	}
	return "env LC_ALL=C " + b.Sudo + ` -S -p 'k3deck%%password:' /bin/sh -c 'printf k3deck-%s: ready >&2; ` +
		`while read -r line; do [ "$line" = ` + gateLine + ` ] && exec /bin/sh -s; done'`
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
		return fmt.Errorf("%w; install script or python3 there, with which k3deck makes one, or add `Defaults:USER !requiretty` with visudo", ErrTerminalNeeded)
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

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexAny(text, "\r\n")+1:])
}
