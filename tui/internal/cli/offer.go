package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// offer puts a line up for copying, and waits for a key. The terminal folds the line itself, and so knows
// it for one. It is also sent to the clipboard, which many terminals, and tmux by default, do not allow.
func (t *terminal) offer(ctx context.Context, to *output, about, line string) error {
	keys, err := cancelreader.NewReader(t.in)
	if err != nil {
		return fmt.Errorf("cannot read the terminal: %w", err)
	}
	defer func() { _ = keys.Close() }()
	defer context.AfterFunc(ctx, func() { keys.Cancel() })()
	// Raw, so that a ctrl+c that was meant to copy stops no run.
	state, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return fmt.Errorf("cannot put the terminal in raw mode: %w", err)
	}
	defer func() { _ = term.Restore(int(t.in.Fd()), state) }()

	to.write(ansi.SetSystemClipboard(line))
	for _, text := range []string{"", to.Strong(about), "", strings.ReplaceAll(line, "\n", "\r\n"), "",
		"Select it here, or paste it: it is on your clipboard if the terminal allows.", to.Accent("Press any key to return to k3deck.")} {
		to.write(text + "\r\n")
	}
	_, err = keys.Read(make([]byte, 64)) // room for all bytes of one key
	return err
}
