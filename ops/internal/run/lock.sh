# lock take|free RUN HOLDER SECONDS
# The lock file is one line: FORMAT RUN SINCE EXPIRES HOLDER, in this host's time.
verb=$1 run=$2 me=$3 lifetime=$4
mkdir -p "$RUNTIME"
lock=$RUNTIME/lock

# Readers and writers take turns, so that two runs cannot both find the lock expired.
if command -v flock >/dev/null; then
  exec 9</run
  flock 9
fi

now=$(date +%s)
owner='' since=$now expires=0 holder=''
[ ! -s "$lock" ] || read -r _ owner since expires holder <"$lock" || true

if [ "$verb" = free ]; then
  [ "$owner" != "$run" ] || rm -f "$lock"
  rmdir "$RUNTIME" 2>/dev/null || true
  exit 0
fi

if [ "$owner" != "$run" ]; then
  # A detached change holds the lock for as long as it runs.
  if [ "$expires" -gt "$now" ] || change_running; then
    say holder "${holder:-an earlier run}"
    say age $((now - since))
    exit 0
  fi
  since=$now
fi
put "$lock" 600 "1 $run $since $((now + lifetime)) $me
"
