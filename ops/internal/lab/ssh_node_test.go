//go:build lab

package lab

import (
	"regexp"
	"strings"
	"testing"
)

func TestSSHNodeCommands(t *testing.T) {
	reset(t, 2)
	p := newProject(t)

	t.Run("exec runs as root, and names each node's output and failure", func(t *testing.T) {
		r := p.run(t, "node", "exec", "all", "--yes", "--", `echo "$(id -un) at $(uname -n)"; test "$(uname -n)" = node1 || exit 3`)
		for _, want := range []string{`node1\W+root at node1`, `node2\W+root at node2`, `node2.*exit status 3`} {
			if r.status != 1 || !regexp.MustCompile(want).MatchString(r.stdout+r.stderr) {
				t.Errorf("want status 1 and %s, got %s", want, r)
			}
		}
		if r = p.run(t, "node", "exec", "workers", "--yes", "--", "touch", "/root/it's $HOME"); r.status != 0 {
			t.Fatal(r)
		}
		if made := on(t, "node1", "ls /root") + "|" + on(t, "node2", "ls /root"); made != "|it's $HOME" {
			t.Errorf("the files on node1|node2 are %q", made)
		}
	})

	t.Run("logs gives the last lines, follows, and leaves nothing running", func(t *testing.T) {
		// Any unit of that name has a journal.
		writeOn(t, "node1", "/etc/systemd/system/k3s.service", "[Service]\nExecStart=/usr/bin/tail -f /root/said\n")
		on(t, "node1", "printf 'line one\\nline two\\nline three\\n' >/root/said; systemctl daemon-reload; systemctl start k3s")
		follower := p.openCommand(t, "node", "logs", "node1", "-f").see("line one", "line three")
		if r := p.expect(t, 0, "node logs node1 -n 2", "line two", "line three"); strings.Contains(r.stdout, "line one") {
			t.Error(r)
		}
		on(t, "node1", "echo line four >>/root/said")
		follower.see("line four").press("C-c").see("exit=0")
		awaitEnd(t, "journalctl,sudo", "")
	})

	t.Run("shell has a terminal that follows ours, and gives its status", func(t *testing.T) {
		term := p.openCommand(t, "node", "shell", "node2").see("ubuntu@node2").enter("stty size").see("200 200")
		if r := execute(t, term.command("resize-window", "-x", "100", "-y", "30")); r.status != 0 {
			t.Fatal(r)
		}
		term.enter(`until [ "$(stty size)" = '30 100' ]; do :; done; sh -c 'echo now $(stty size); exec tail -f /dev/null'`).see("now 30 100")
		term.press("C-c").see("^C").enter("exit 5").see("exit=5")
	})

	t.Run("shell takes a script from a pipe", func(t *testing.T) {
		shell := p.command(t, "node", "shell", "node2")
		shell.Stdin = strings.NewReader("id -un; tty; exit 6\n")
		if r := execute(t, shell); r.status != 6 || !strings.HasSuffix(r.stdout, "ubuntu\nnot a tty\n") {
			t.Error(r)
		}
	})
}
