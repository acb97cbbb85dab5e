package sim

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// exitError is a script's exit status other than that of `fail`.
type exitError int

func (e exitError) Error() string { return "exit status " + strconv.Itoa(int(e)) }

const simulatedCommands = "cat, echo, exit, false, hostname, true, uname and uptime"

// commandLine runs one of a few commands. It is no shell: it has no pipes or variables.
func (h *Host) commandLine(line string) (output string, status int) {
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 {
		return "", 0
	}
	switch args := words[1:]; words[0] {
	case "echo":
		return strings.Join(args, " ") + "\n", 0
	case "hostname":
		return h.files["/proc/sys/kernel/hostname"], 0
	case "uname":
		return "Linux " + h.name + " 6.1.0 " + h.hardware.Machine + "\n", 0
	case "uptime":
		return h.now().Format(" 15:04:05") + " up 12 days,  1 user,  load average: 0.21, 0.18, 0.11\n", 0
	case "true":
		return "", 0
	case "false":
		return "", 1
	case "exit":
		status, _ = strconv.Atoi(strings.Join(args, ""))
		return "", status
	case "cat":
		if text, ok := h.files[strings.Join(args, " ")]; ok {
			return text, 0
		}
		return "cat: " + strings.Join(args, " ") + ": No such file or directory\n", 1
	}
	return words[0] + ": not found; a simulated host has only " + simulatedCommands + "\n", 127
}

func (h *Host) exec(in *invocation) error {
	output, status := h.commandLine(in.args[0])
	for line := range strings.Lines(output) {
		in.logf("%s", strings.TrimSuffix(line, "\n"))
	}
	if status != 0 {
		return exitError(status)
	}
	return nil
}

func (h *Host) logs(in *invocation) error {
	lines, _ := strconv.Atoi(in.args[1])
	in.log = append(in.log, h.k3s.journal[max(0, len(h.k3s.journal)-lines):]...)
	in.endless = in.args[3] == "follow"
	return nil
}

// Shell implements remote.Interactive.
func (h *Host) Shell(ctx context.Context, terminal remote.Terminal) (int, error) {
	var down bool
	if h.locked(func() { down = h.down }); down {
		return 0, h.unreachable()
	}
	echo, lineEnd := io.Discard, "\n"
	if terminal.Name != "" {
		echo, lineEnd = terminal.Out, "\r\n"
	}
	fmt.Fprintf(echo, "A simulated shell, with only %s.\r\n", simulatedCommands)
	for keys, status := bufio.NewReader(terminal.In), 0; ctx.Err() == nil; {
		fmt.Fprintf(echo, "ubuntu@%s:~$ ", h.name)
		line, ok := readLine(keys, echo)
		if !ok || strings.TrimSpace(line) == "exit" {
			return status, nil
		}
		var output string
		h.locked(func() { output, status = h.commandLine(line) })
		if fmt.Fprint(terminal.Out, strings.ReplaceAll(output, "\n", lineEnd)); strings.HasPrefix(line, "exit ") {
			return status, nil
		}
	}
	return 0, ctx.Err()
}

// readLine does a terminal's editing. It fails at ctrl+d or the end of the input.
func readLine(keys *bufio.Reader, echo io.Writer) (string, bool) {
	var line []rune
	for {
		switch key, _, err := keys.ReadRune(); {
		case err != nil || key == 4:
			fmt.Fprint(echo, "\r\n")
			return "", false
		case key == '\r' || key == '\n':
			fmt.Fprint(echo, "\r\n")
			return string(line), true
		case key == 127 && len(line) > 0:
			line = line[:len(line)-1]
			fmt.Fprint(echo, "\b \b")
		case key >= ' ' && key != 127:
			line = append(line, key)
			fmt.Fprint(echo, string(key))
		}
	}
}
