// Package shell runs calls through one `sh -s`, whatever carries its streams.
// The command line is fixed text; scripts and arguments travel on standard input.
package shell

import (
	"errors"
	"fmt"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// startWord follows the marker once sh has read the whole program. Every later
// marker is followed by the exit status of a call.
const startWord = "start"

// Check refuses calls that cannot be sent.
func Check(calls []remote.Call) error {
	for _, call := range calls {
		if call.Stdin != nil && len(calls) > 1 {
			return errors.New(call.Script.Name + " has standard input, so it must run by itself")
		}
		for i, arg := range call.Args {
			if strings.ContainsRune(arg, 0) {
				return fmt.Errorf("argument %d of %s holds a NUL character, which no shell can carry; remove it", i+1, call.Script.Name)
			}
		}
	}
	return nil
}

// program is one compound command: if the connection drops while it is sent,
// none of it runs. It ends in exit, so unread input is never taken for commands.
func program(marker string, calls []remote.Call) string {
	var text strings.Builder
	fmt.Fprintf(&text, "{\n%s\nset +e\n", remote.Prelude)
	// A marker that cannot be printed means that nobody listens, so nothing more may start.
	fmt.Fprintf(&text, "k3deck_mark() { printf '%%s%%s\\n' %[1]s \"$1\" && printf '%%s%%s\\n' %[1]s \"$1\" >&2 || exit 1; }\n", marker)
	text.WriteString("k3deck_end() { k3deck_mark \"$1\"; [ \"$1\" = 0 ] || exit \"$1\"; }\n")
	text.WriteString("k3deck_mark " + startWord + "\n")
	for _, call := range calls {
		// The subshell stands alone: beside || or in an if, set -e would do nothing.
		text.WriteString("(\nset -eu\nset --")
		for _, arg := range call.Args {
			text.WriteString(" " + quote(arg))
		}
		text.WriteString("\n" + call.Script.Body + "\n)")
		if call.Stdin == nil {
			text.WriteString(" </dev/null")
		}
		text.WriteString("\nk3deck_end $?\n")
	}
	text.WriteString("exit 0\n}\n")
	return text.String()
}
