# k3s-change apply|undo ID UNIT SECONDS JOB [NAME=VALUE]... -- [PATH MODE OLD NEW]...
# Stages a job's parameters, its files and their backups, and hands the job to systemd,
# so that a lost connection cannot leave it half done. JOB is the text of job.sh.
verb=$1 dir=$STATE/backup/$2 unit=$3 seconds=$4 job=$5
shift 5
! change_running || fail "another change is at work on this host; plan again when it has ended"

if [ "$verb" = apply ]; then
  (umask 077 && mkdir -p "$dir/param") || fail "cannot create $dir; check that its disk is writable and not full"
  while [ "$1" != -- ]; do
    printf '%s\n' "${1#*=}" >"$dir/param/${1%%=*}" || fail "cannot write in $dir; check that its disk is not full"
    case $1 in staged=*) [ -x "${1#*=}" ] || fail "the staged binary ${1#*=} is gone; plan again" ;; esac
    shift
  done
  shift
  check_planned "$@"
  paths=""
  while [ $# -gt 0 ]; do
    mkdir -p "$dir/old${1%/*}"
    [ ! -f "$1" ] || [ -f "$dir/old$1" ] || cp -p "$1" "$dir/old$1" || fail "cannot back up $1; free some space in $STATE"
    [ -z "$4" ] || put "$dir/new$1" "$2" "$4"
    paths=$paths$1$NEWLINE
    shift 4
  done
  put "$dir/paths" 600 "$paths"
  put "$dir/job.sh" 600 "$job"
  [ -z "$paths" ] || echo "the old files are kept in $dir/old" >&2
fi

rm -f "$dir/result" "$dir/log" "$dir/errors" "$dir/up" "$dir/verified"
say now "$(date +%s)"
systemd-run -q --collect --unit k3deck-change /bin/sh "$dir/job.sh" "$verb" "$dir" "$unit.service" "$seconds" "$RUNTIME"

# Whoever looks next must find it either at work or ended.
tries=0
until change_running || [ -f "$dir/result" ]; do
  [ $((tries += 1)) -le 300 ] || fail "the change did not start; see journalctl -u k3deck-change"
  sleep 0.1
done
