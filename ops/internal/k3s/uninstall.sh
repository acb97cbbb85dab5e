# k3s-uninstall BINARY UNIT DATA_DIR HAD_DATA
# UNIT is empty where an install or an uninstall was cut short.
binary=$1 unit=$2 data=$3 had_data=$4
bin=${binary%/*}
export K3S_DATA_DIR="$data"
! change_running || fail "a change is at work on this host; plan again when it has ended"

# The uninstaller traces every command. Only what else it says is worth a pane's room.
quietly() {
  quiet_status=0
  quiet_output=$(sh "$1" 2>&1 </dev/null) || quiet_status=$?
  printf '%s\n' "$quiet_output" | grep -v -e '^+' -e '^$' >&2 || true
  return $quiet_status
}

kill_all "$bin/k3s-killall.sh" "$data"

if [ -n "$unit" ] || [ "$had_data" = yes ]; then
  # These folders are deleted below, which would reach through a mount into the volume.
  real_data=$(readlink -f "$data" || echo "$data") real_kubelet=$(readlink -f /var/lib/kubelet)
  while read -r _ mount_point _; do
    case $mount_point/ in
      "$real_kubelet"/?* | "$real_data/storage/"* | "$real_data/server/"*)
        fail "k3s is stopped, but $mount_point is still mounted, and the uninstall would empty it; unmount it and destroy again"
        ;;
    esac
  done </proc/mounts

  if [ -n "$unit" ]; then
    # The script empties the whole data folder, which may be a disk that holds more, so it is
    # shown another. It fails over a mount point, so it is judged by what it leaves.
    K3S_DATA_DIR=$RUNTIME/no-data
    quietly "$bin/$unit-uninstall.sh" || true
    [ ! -e "/etc/systemd/system/$unit.service" ] || fail "$bin/$unit-uninstall.sh left the service in place; see its output above"
  fi
  # The CA goes last: while it is there, another destroy knows whose the rest is.
  [ "$had_data" != yes ] || rm -rf /var/lib/kubelet/* "${data:?}/storage"
  rm -rf "${data:?}/data" "$data/server"
  rm -rf "$data/agent" 2>/dev/null || [ ! -e "$data/agent/server-ca.crt" ] || fail "cannot remove $data/agent"
fi

rm -f "$data/agent/images/"k3s-airgap-images-*
rmdir "$data/agent/images" "$data/agent" 2>/dev/null || true
rm -rf /etc/rancher/k3s /etc/rancher/node "$STATE"
# With this left, the host's next k3s would be Ready before it has a network.
rm -f /etc/cni/net.d/05-cilium.conf /etc/cni/net.d/05-cilium.conflist
for link in "$bin/kubectl" "$bin/crictl" "$bin/ctr"; do
  case $(readlink "$link" || true) in k3s | "$binary") rm -f "$link" ;; esac
done
rm -f "$binary" "$bin"/.k3deck-* "$bin/k3s-killall.sh" "$bin/k3s-uninstall.sh" "$bin/k3s-agent-uninstall.sh"
rm -f /etc/systemd/system/k3s*.service.d/k3deck.conf
rmdir /etc/systemd/system/k3s*.service.d "$data" /var/lib/kubelet /var/lib/rancher /etc/rancher 2>/dev/null || true
systemctl daemon-reload
