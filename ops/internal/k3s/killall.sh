# Goes before the scripts that stop every container.

# kill_all SCRIPT DATA_DIR: run k3s-killall.sh. Stopping k3s under Cilium's links and firewall rules
# can cut the host off the network, so those go first, and again in case its agent has put them back.
kill_all() {
  # In a session of its own and with no pipe, so that a lost connection does not stop it half way.
  # shellcheck disable=SC2016
  K3S_DATA_DIR=$2 $(command -v setsid || true) sh -c '
    PATH=$PATH:$K3S_DATA_DIR/data/current/bin:$K3S_DATA_DIR/data/current/bin/aux
    clear_cilium() {
      for link in cilium_host cilium_net cilium_vxlan; do
        [ ! -e "/sys/class/net/$link" ] || ip link delete "$link"
      done
      for tables in iptables ip6tables; do
        if rules=$("$tables-save") && printf "%s\n" "$rules" | grep -qi cilium; then
          printf "%s\n" "$rules" | grep -vi cilium | "$tables-restore"
        fi
      done
    }
    clear_cilium
    [ ! -f "$1" ] || sh "$1"
    clear_cilium
  ' sh "$1" >/dev/null 2>&1 </dev/null &
  wait $! || true
  [ ! -e /sys/class/net/cilium_host ] || echo "cannot delete the link cilium_host; a reboot removes it" >&2
}
