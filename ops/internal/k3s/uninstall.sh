# k3s-uninstall BINARY UNIT DATA_DIR HAD_DATA
# UNIT is empty where an install or an uninstall was cut short.
binary=$1 unit=$2 data=$3 had_data=$4
bin=${binary%/*}
export K3S_DATA_DIR="$data"
! change_running || fail "a change is at work on this host; plan again when it has ended"

# These scripts trace every command. Only what else they say is worth a pane's room.
quietly() {
  quiet_status=0
  quiet_output=$(sh "$1" 2>&1 </dev/null) || quiet_status=$?
  printf '%s\n' "$quiet_output" | grep -v -e '^+' -e '^$' >&2 || true
  return $quiet_status
}

[ ! -f "$bin/k3s-killall.sh" ] || quietly "$bin/k3s-killall.sh" || true

# The uninstall deletes these folders, and would reach through a mount into the volume.
if [ -n "$unit" ] || [ "$had_data" = yes ]; then
  while read -r _ mount_point _; do
    case $mount_point in
      /var/lib/kubelet/* | "$data/storage" | "$data/storage/"*)
        fail "k3s is stopped, but $mount_point is still mounted, and the uninstall would empty it; unmount it and destroy again"
        ;;
    esac
  done </proc/mounts
fi

if [ -n "$unit" ]; then
  # It fails over a folder that is a mount point, so it is judged by what it leaves.
  quietly "$bin/$unit-uninstall.sh" || true
  [ ! -e "/etc/systemd/system/$unit.service" ] || fail "$bin/$unit-uninstall.sh left the service in place; see its output above"
fi

# Only what k3s makes is removed from the data folder: it may be a disk that holds more.
[ "$had_data" != yes ] || rm -rf /var/lib/kubelet/*
rm -rf "$data/agent" "$data/server" "$data/data"
[ "$had_data" != yes ] || rm -rf "$data/storage"
rm -rf /etc/rancher/k3s /etc/rancher/node "$STATE"
for link in "$bin/kubectl" "$bin/crictl" "$bin/ctr"; do
  case $(readlink "$link" || true) in k3s | "$binary") rm -f "$link" ;; esac
done
rm -f "$binary" "$bin/k3s-killall.sh" "$bin/k3s-uninstall.sh" "$bin/k3s-agent-uninstall.sh"
rm -f /etc/systemd/system/k3s*.service.d/k3deck.conf
rmdir /etc/systemd/system/k3s*.service.d "$data" /var/lib/kubelet /var/lib/rancher /etc/rancher 2>/dev/null || true
systemctl daemon-reload
