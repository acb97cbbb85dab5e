# Runs before every script. Each program that a script starts costs a fork on
# every node, so these functions keep to the shell's built-ins where they can.
set -eu
umask 022
export LC_ALL=C
export PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin${PATH:+:$PATH}"

# Lost at reboot: the lock, and the mark of a detached change.
RUNTIME=/run/k3deck
# Kept: backups of the files that k3deck replaced.
# shellcheck disable=SC2034
STATE=/var/lib/k3deck

# say KEY VALUE: print one fact.
say() { printf '%s %s\n' "$1" "${2-}"; }

# fail MESSAGE: end with the cause and the next step.
fail() {
  printf '%s\n' "$*" >&2
  exit 42
}

# show PATH...: print those of the files that exist. Paths are absolute.
show() {
  for show_path; do
    shift
    if [ -f "$show_path" ] && [ -r "$show_path" ]; then
      say file "$show_path" # awk names no file that is empty
      set -- "$@" "$show_path"
    fi
  done
  [ $# = 0 ] || awk 'FNR == 1 { print "file " FILENAME } { print "|" $0 }' "$@"
}

# put PATH MODE TEXT: replace a file, whole or not at all.
put() {
  put_path=$1
  [ ! -L "$put_path" ] || put_path=$(readlink -f "$put_path")
  mkdir -p "${put_path%/*}"
  put_new=${put_path%/*}/.${put_path##*/}.k3deck-new
  if ! { (umask 077 && printf '%s' "$3" >"$put_new") && chmod "$2" "$put_new"; }; then
    rm -f "$put_new"
    fail "cannot write $1; check that its disk is writable and not full"
  fi
  sync "$put_new" 2>/dev/null || true
  mv -f "$put_new" "$put_path"
}

# holds PATH TEXT: is this the file's text, but for line ends at its end? A missing file holds "".
holds() {
  [ "$(cat "$1" 2>/dev/null)" = "$(printf '%s' "$2")" ]
}

# check_planned [PATH MODE OLD NEW]...: fail unless each file still has its old text, or has its new one.
check_planned() {
  while [ $# -gt 0 ]; do
    holds "$1" "$3" || holds "$1" "$4" || fail "$1 has changed since the plan was made; plan again"
    shift 4
  done
}

# change_running: is a detached change at work on this host?
change_running() {
  [ -s "$RUNTIME/change.pid" ] && read -r change_pid <"$RUNTIME/change.pid" && [ -d "/proc/$change_pid" ]
}

# export_lines TEXT: export each NAME=VALUE line, such as a proxy's address.
export_lines() {
  export_rest=$1
  while [ -n "$export_rest" ]; do
    export_line=${export_rest%%"$NEWLINE"*}
    export_rest=${export_rest#"$export_line"}
    export_rest=${export_rest#"$NEWLINE"}
    [ -z "$export_line" ] || export "${export_line?}"
  done
}
NEWLINE='
'
