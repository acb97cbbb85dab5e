# Written by k3deck (format 1). job.sh apply|undo DIR UNIT SECONDS RUNTIME
# Stops UNIT, does the job's work and starts UNIT again. If it does not stay up, the
# work is undone where that is safe. DIR/result then says:
#   applied  it runs with the change      undone  it runs without it
#   broken   it runs neither way          stuck   it does not run, and going back is not safe
verb=$1 dir=$2 unit=$3 seconds=$4 runtime=$5
mkdir -p "$runtime"
echo $$ >"$runtime/change.pid"
exec 2>>"$dir/errors"

param() { cat "$dir/param/$1" 2>/dev/null; }
kind=$(param kind) binary=$(param binary) data=$(param data)
K3S_CONFIG_FILE=$(param config)
export K3S_CONFIG_FILE
previous=${binary%/*}/.k3deck-previous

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

install_binary() {
  mv -f "$1" "$binary" && sync "$binary" || return 1
  ! command -v restorecon >/dev/null || restorecon "$binary"
}

forward() {
  case $kind in
    files) swap new "$(cat "$dir/paths")" ;;
    restart) ;;
    binary)
      # If an earlier job died after its swap, the binary to go back to is there already.
      cmp -s "$(param staged)" "$binary" || { ln -f "$binary" "$previous" && touch "$previous.stopped"; } || return 1
      install_binary "$(param staged)" || return 1
      if [ -f "$(param images)" ]; then
        rm -f "$data/agent/images/"k3s-airgap-images-*
        mkdir -p "$data/agent/images" && mv "$(param images)" "$data/agent/images/"
      fi
      ;;
    sqlite) tar -C "$data/server" -cf "$(param file)" db ;;
    certs) "$binary" certificate rotate --data-dir "$data" >&2 ;;
    restore-sqlite) tar -C "$data/server" -xf "$(param file)" ;;
    restore-etcd)
      set --
      while IFS= read -r flag; do set -- "$@" "$flag"; done <"$dir/param/flags"
      timeout "$seconds" "$binary" server "$@" --cluster-reset --cluster-reset-restore-path="$(param file)" >&2
      ;;
    *) false ;;
  esac
}

# The binary that is kept may be from an upgrade before this one.
is_old() { "$1" --version 2>/dev/null | grep -qF " $(param from) "; }

# A datastore that a newer minor has opened may be unreadable to the older one.
may_go_back() {
  case $kind in
    restore-*) false ;;
    binary)
      ! is_old "$binary" || return 0
      is_old "$previous" || return 1
      [ "$(param back)" != always ] || return 0
      [ "$(param back)" = if-unopened ] && opened=$(find "$data/server/db" -newer "$previous.stopped") && [ -z "$opened" ]
      ;;
  esac
}

# The order of the paths loses no setting if the host dies between two; going back, it is reversed.
backward() {
  case $kind in
    files) swap old "$(sed '1!G;h;$!d' "$dir/paths")" ;;
    binary) is_old "$binary" || install_binary "$previous" ;;
  esac
}

# k3s reports ready before its kubelet starts, so it must also stay up for a while. In quarter seconds.
start() {
  systemctl daemon-reload
  systemctl reset-failed "$unit" 2>/dev/null
  systemctl start --no-block "$unit"
  waited=0 steady=0 enough=$((4 * $(param steady)))
  while [ $waited -lt $((4 * seconds)) ] || [ $steady -gt 0 ]; do
    sleep 0.25
    waited=$((waited + 1)) steady=$((steady + 1))
    state=$(systemctl show -p ActiveState -p NRestarts "$unit")
    case $state in *ActiveState=failed* | *NRestarts=[2-9]*) return 1 ;; esac
    case $state in *ActiveState=active*) ;; *) steady=0 ;; esac
    # k3deck may see the Node healthy sooner, and say so.
    [ $steady = 0 ] || : >"$dir/up"
    [ $steady -lt $enough ] && { [ $steady = 0 ] || [ ! -e "$dir/verified" ]; } || return 0
  done
  return 1
}

if [ "$verb" = apply ] && systemctl stop "$unit" && forward && start; then
  result=applied
else
  # Without the Kubernetes components' lines below the level of an error, which would push the cause out.
  { journalctl -q -u "$unit" -o cat -n 1000 | grep -v '^[IW][0-9]\{4\} ' | tail -n 40 && tail -n 5 "$dir/errors"; } >"$dir/log"
  result=stuck
  if may_go_back && systemctl stop "$unit"; then
    # Asked again now that it is stopped. Whatever happens, k3s is started.
    ! may_go_back || { backward && result=undone || result=broken; }
    start || [ $result = stuck ] || result=broken
  fi
fi
# On a full disk even this may fail, so room is made first.
[ $result = applied ] || [ "$kind" != sqlite ] || rm -f "$(param file)"
echo "$result" >"$dir/result.new" && mv "$dir/result.new" "$dir/result"
rm -f "$runtime/change.pid"
rmdir "$runtime" 2>/dev/null
exit 0
