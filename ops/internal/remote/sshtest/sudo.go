package sshtest

import (
	_ "embed"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kballard/go-shellquote"
)

//go:embed sudo.sh
var sudoScript string

// Sudo is a stand-in for sudo, which grants nothing: it runs the command as the
// same user. The zero value asks for no password.
type Sudo struct {
	Password string
	// Refusal, if set, is printed in place of running the command.
	Refusal string
}

// Install writes the program dir/sudo. It adds a line to dir/sudo.tries for
// each password that it reads.
func (s Sudo) Install(dir string) error {
	text := "#!/bin/sh\npassword=" + shellquote.Join(s.Password) + "\nrefusal=" + shellquote.Join(s.Refusal) + "\n" + sudoScript
	// A process forked while the file is open for writing would make it "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(filepath.Join(dir, "sudo"), []byte(text), 0o700)
}
