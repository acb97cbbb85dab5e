# k3s-install ROLE BIN_DIR ONLINE PROXIES INSTALLER
# Runs the official installer for its unit, links and uninstall script. The binary
# and the configuration are in place already, and k3deck starts the service itself.
role=$1
export INSTALL_K3S_BIN_DIR="$2" INSTALL_K3S_SKIP_START=true
export INSTALL_K3S_SKIP_DOWNLOAD=true INSTALL_K3S_SELINUX_WARN=true

# The installer copies such variables from its environment into the unit's.
for name in $(env | grep -E '^(K3S_|CONTAINERD_)[A-Za-z0-9_]*=' | cut -d= -f1); do unset "$name"; done

# Under SELinux it must still fetch k3s's policy package, unless k3s comes from a mirror.
if [ "$3" = online ] && [ -e /sys/fs/selinux/enforce ] && ! rpm -q k3s-selinux >/dev/null 2>&1; then
  INSTALL_K3S_SKIP_DOWNLOAD=binary
  export_lines "$4"
fi

installer=$STATE/install.sh
trap 'rm -f "$installer"; rmdir "$STATE" 2>/dev/null || true' EXIT
put "$installer" 600 "$5"
sh "$installer" "$role" </dev/null >&2 || fail "the k3s installer failed; its last lines are above; mend the cause and apply again"

# The proxies were for the installer alone; the service has them from k3deck's own file.
for env_file in /etc/systemd/system/k3s.service.env /etc/systemd/system/k3s-agent.service.env; do
  [ ! -s "$env_file" ] || [ -z "$4" ] || sed -i '/^\(https*\|no\)_proxy=/d' "$env_file"
done
