# Written by k3deck (format 1). job.sh apply|undo DIR UNIT SECONDS RUNTIME
# Swaps in the files of DIR/new and restarts UNIT. If that does not stay up, it puts
# those of DIR/old back. DIR/result then says "applied", "undone" or "broken".
verb=$1 dir=$2 unit=$3 seconds=$4 runtime=$5
mkdir -p "$runtime"
echo $$ >"$runtime/change.pid"

# swap new|old PATHS: a path with no file on that side is removed.
swap() {
  printf '%s\n' "$2" | while IFS= read -r path; do
    [ -n "$path" ] || continue
    source=$dir/$1$path
    [ ! -L "$path" ] || [ ! -f "$source" ] || path=$(readlink -f "$path")
    staged=${path%/*}/.${path##*/}.k3deck-new
    if [ ! -f "$source" ]; then
      rm -f "$path"
    elif mkdir -p "${path%/*}" && (umask 077 && cat "$source" >"$staged") && chmod "$(stat -c %a "$source")" "$staged"; then
      sync "$staged" 2>/dev/null
      mv -f "$staged" "$path"
    else
      rm -f "$staged"
      false
    fi || exit 1
  done
}

# k3s reports ready before its kubelet starts, so it must also stay up for a while.
restart() {
  systemctl daemon-reload
  systemctl stop "$unit"
  systemctl reset-failed "$unit" 2>/dev/null
  systemctl start --no-block "$unit"
  waited=0 steady=0
  while [ $waited -lt "$seconds" ] || [ $steady -gt 0 ]; do
    sleep 1
    waited=$((waited + 1)) steady=$((steady + 1))
    state=$(systemctl show -p ActiveState -p NRestarts "$unit")
    case $state in *ActiveState=failed* | *NRestarts=[2-9]*) return 1 ;; esac
    case $state in *ActiveState=active*) ;; *) steady=0 ;; esac
    [ $steady -lt 5 ] || return 0
  done
  return 1
}

# The order of the paths loses no setting if the host dies between two; going back, it is reversed.
if [ "$verb" = apply ] && swap new "$(cat "$dir/paths")" && restart; then
  result=applied
else
  journalctl -q -u "$unit" -o cat -n 40 >"$dir/log" 2>/dev/null
  result=broken
  ! { swap old "$(sed '1!G;h;$!d' "$dir/paths")" && restart; } || result=undone
fi
echo "$result" >"$dir/result.new" && mv "$dir/result.new" "$dir/result"
rm -f "$runtime/change.pid"
rmdir "$runtime" 2>/dev/null
exit 0
