package sshhost

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

const sudoSecret = `it's a "secret" $(x) \n`

func sudoTries(server *sshtest.Server) int {
	data, _ := os.ReadFile(filepath.Join(server.Dir, "sudo.tries"))
	return strings.Count(string(data), "\n")
}

func TestSudoPasswordIsAskedOnceForAllNodes(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{Sudo: sshtest.Sudo{Password: sudoSecret}})
	f.answer(sudoSecret)
	hosts := f.fleet(6, server.Port, nil)
	f.check(errors.Join(f.pingAll(hosts)...))
	f.check(errors.Join(f.pingAll(hosts)...))

	f.want("questions", len(f.questions), 1)
	f.want("hidden as typed", f.questions[0].Secret, true)
	f.wantMasked(sudoSecret)
	commands := server.Seen().Commands
	f.want("commands, with one try without a password on each node", len(commands), 3*len(hosts))
	f.want("password on a command line", strings.Contains(strings.Join(commands, ""), "secret"), false)
}

func TestTheFlagsPasswordBeatsTheInventorys(t *testing.T) {
	f := newFixture(t)
	f.pool.options.BecomePassword = sudoSecret + "\n"
	server := f.server(sshtest.Config{Sudo: sshtest.Sudo{Password: sudoSecret}})
	f.check(f.ping(f.host(server.Port, vars{"ansible_become_pass": "stale one"})))
	f.wantMasked("stale one")
}

func TestAWrongSudoPasswordIsSentOnce(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{Sudo: sshtest.Sudo{Password: sudoSecret}})
	host := f.host(server.Port, vars{"ansible_become_password": "wrong"})
	for range 3 {
		f.wantError(f.ping(host), "ops@127.0.0.1:", "sudo refused the password", "-K")
	}
	f.want("passwords read", sudoTries(server), 1)
}

func TestAMistypedSudoPasswordIsAskedAgainNextTime(t *testing.T) {
	f := newFixture(t)
	host := f.host(f.server(sshtest.Config{Sudo: sshtest.Sudo{Password: sudoSecret}}).Port, nil)
	f.answer("slip", sudoSecret)
	f.wantError(f.ping(host), "sudo refused the password")
	f.check(f.ping(host))
}

func TestUnattendedSudoFailsWithTheRemedy(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{Sudo: sshtest.Sudo{Password: sudoSecret}})
	host := f.host(server.Port, nil)
	f.wantError(f.ping(host), "sudo wants a password", "--become-password-file")
	f.answer(sudoSecret)
	f.wantError(ping(remote.WithoutQuestions(t.Context()), host), "nobody to ask")
	f.want("questions", len(f.questions), 0)
	f.want("passwords read", sudoTries(server), 0)
}

func TestAPasswordNeverReachesTheShell(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{})
	// This sudo prompts, and then lets the user in without reading, as after a fingerprint.
	f.check(os.WriteFile(filepath.Join(server.Dir, "sudo"), []byte(`#!/bin/sh
[ "$1" = -S ] || { echo 'sudo: a password is required' >&2; exit 1; }
printf 'k3deck%%password:' >&2
while [ "$(head -c 1)" != + ]; do :; done
shift 3
exec "$@"
`), 0o700))
	outputs, err := f.host(server.Port, vars{"ansible_become_password": "+touch reached"}).Run(t.Context(), call("ls"))
	f.check(err)
	f.want("files", outputs[0], "sudo\n")
}

func TestSudoRefusalsAreExplained(t *testing.T) {
	for refusal, want := range map[string]string{
		"sudo: sorry, you must have a tty to run sudo":                        "!requiretty",
		"ops is not in the sudoers file.":                                     "visudo",
		"Sorry, user ops is not allowed to execute '/usr/bin/sh -s' as root.": "visudo",
		"sudo: /etc/sudoers is world writable":                                "world writable",
	} {
		t.Run(refusal, func(t *testing.T) {
			f := newFixture(t)
			f.wantError(f.ping(f.host(f.server(sshtest.Config{Sudo: sshtest.Sudo{Refusal: refusal}}).Port, nil)), "ops@127.0.0.1:", want)
		})
	}
}

func TestBecomeExe(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{})
	f.check(os.Rename(filepath.Join(server.Dir, "sudo"), filepath.Join(server.Dir, "sudo.ws")))
	f.check(f.ping(f.host(server.Port, vars{"ansible_become_exe": "sudo.ws"})))
	f.wantError(f.ping(f.host(server.Port, vars{"ansible_become_exe": "absent-sudo"})), "absent-sudo is not installed", "log in as root")
}
