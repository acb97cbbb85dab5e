#!/bin/sh
# Standard input is Go's crash report, and ends when k3deck does. Standard output is the terminal.
trap '' HUP TERM TTOU
exec 3<&1
mode=$(stty -g <&3)
# The end of standard error says that the mode is known, and may change.
exec 2>/dev/null
IFS= read -r first
# At once, before the user's shell takes the raw mode for the usual one.
stty "$mode" <&3
rest=$(cat)
# Plain text, no bracketed paste, the cursor, the main screen.
printf '\033[0m\033[?2004l\033[?25h\033[?1049l\n'
printf '%s\n' "$first" "$rest" '' \
	'k3deck has crashed or was killed. A run that was under way is interrupted.' \
	'See how far it came with "k3deck runs show", and plan again to finish it.'
