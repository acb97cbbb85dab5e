// Package earlyterm keeps Bubble Tea from querying the terminal in its init
// function, which stalls every command for five seconds on a terminal that
// never answers, and swallows typed-ahead input on one that does.
//
// It must import only os: that is what has it initialised before Bubble Tea.
package earlyterm

import "os"

var term, termWasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it before anything else.
func Restore() {
	if termWasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
