# write-files RUN [PATH MODE OLD NEW]...
# An empty OLD or NEW means no file. What is replaced is kept under $STATE/backup/RUN,
# unless RUN is empty.
run=$1
shift

check_planned "$@"

reload=
while [ $# -gt 0 ]; do
  if [ -n "$run" ] && [ -f "$1" ] && ! holds "$1" "$4"; then
    backup=$STATE/backup/$run/old$1
    (umask 077 && mkdir -p "${backup%/*}") && cp -p "$1" "$backup" || fail "cannot back up $1; free some space in $STATE"
    echo "the old $1 is in $STATE/backup/$run/old" >&2
  fi
  if [ -n "$4" ]; then put "$1" "$2" "$4"; else rm -f "$1"; fi
  case $1 in */systemd/system/*) reload=yes ;; esac
  shift 4
done
[ -z "$reload" ] || systemctl daemon-reload
