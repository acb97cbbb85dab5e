# node-exec COMMAND
# The command goes to its shell on the input, so that it shows in no process list.
umask 022
unset LC_ALL
cd /
printf '{ %s\n} </dev/null\n' "$1" | sh >&2
