#!/bin/sh
# The lab's stand-in for the k3s installer, for systemd on amd64. It takes the
# same variables and arguments and leaves the same files. Run it only on a lab host.
set -euf

note() { echo "[INFO]  $*"; }
stop() { echo "[ERROR]  $*" >&2; exit 1; }

[ -d /opt/k8s/bin ] || stop "this stand-in installer runs only on a lab host"
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# put PATH MODE: replace a file with standard input.
put() { as_root install -m "$2" -o root -g root /dev/stdin "$1"; }

# INSTALL_K3S_EXEC comes before the script's arguments. Its quotes group words,
# which xargs understands without running anything.
exec_words=$(printf '%s' "${INSTALL_K3S_EXEC:-}" | xargs -r printf '%s\n')
blanks=$IFS
IFS='
'
# shellcheck disable=SC2086
set -- $exec_words "$@"
IFS=$blanks

case ${K3S_URL:-https://} in
  https://*) ;;
  *) stop "K3S_URL must begin with https://, but is $K3S_URL" ;;
esac
case ${1:--} in
  -*)
    role=server
    if [ -n "${K3S_URL:-}" ]; then
      role=agent
      [ -n "${K3S_TOKEN:-}${K3S_TOKEN_FILE:-}" ] || stop "K3S_URL makes this an agent, which needs K3S_TOKEN or K3S_TOKEN_FILE"
    fi
    ;;
  *) role=$1; shift ;;
esac

name=k3s-${INSTALL_K3S_NAME:-$role}
[ "$role${INSTALL_K3S_NAME:-}" != server ] || name=k3s
bin=${INSTALL_K3S_BIN_DIR:-/usr/local/bin}
units=${INSTALL_K3S_SYSTEMD_DIR:-/etc/systemd/system}
unit=$units/$name.service

fetch() { curl -sfL -o "$2" "$1" || stop "could not download $1"; }
sum_of() { sha256sum "$1" 2>/dev/null | cut -d' ' -f1; }

# There are no default addresses: nothing in the lab can reach the real ones.
download_binary() {
  base=${INSTALL_K3S_ARTIFACT_URL:-}
  [ -n "$base" ] || stop "could not download k3s: set INSTALL_K3S_ARTIFACT_URL to the lab's mirror"
  version=${INSTALL_K3S_VERSION:-}
  if [ -z "$version" ]; then
    channel=${INSTALL_K3S_CHANNEL_URL:-}/${INSTALL_K3S_CHANNEL:-stable}
    version=$(curl -sf -o /dev/null -w '%{redirect_url}' "$channel") || stop "could not resolve the channel $channel"
  fi
  base=$base/$(printf '%s' "${version##*/}" | sed 's/+/%2B/g')

  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  fetch "$base/sha256sum-amd64.txt" "$scratch/sums"
  wanted=$(awk '$2 == "k3s" {print $1}' "$scratch/sums")
  [ -n "$wanted" ] || stop "$base/sha256sum-amd64.txt does not list k3s"
  [ "$(sum_of "$bin/k3s")" != "$wanted" ] || return 0
  note "fetching $base/k3s"
  fetch "$base/k3s" "$scratch/k3s"
  [ "$(sum_of "$scratch/k3s")" = "$wanted" ] || stop "the sha256 of $base/k3s is not $wanted"
  put "$bin/k3s.new" 755 <"$scratch/k3s"
  as_root mv -f "$bin/k3s.new" "$bin/k3s"
}

write_links() {
  for tool in kubectl crictl ctr; do
    case ${INSTALL_K3S_SYMLINK:-} in
      skip) continue ;;
      force) ;;
      *) if [ -e "$bin/$tool" ] || command -v $tool >/dev/null; then continue; fi ;;
    esac
    as_root ln -sf k3s "$bin/$tool"
  done
}

write_killall() {
  put "$bin/k3s-killall.sh" 755 <<'END'
#!/bin/sh
# Stops k3s and its containers, and undoes their mounts and network. Data stays.
[ "$(id -u)" = 0 ] || exec sudo --preserve-env=K3S_DATA_DIR "$0"
data=${K3S_DATA_DIR:-/var/lib/rancher/k3s}

for file in /etc/systemd/system/k3s*.service; do
  [ ! -e "$file" ] || systemctl stop "${file##*/}"
done

family() { echo "$1"; for child in $(pgrep -P "$1"); do family "$child"; done; }
for shim in $(pgrep -f "^$data/data/[^/]*/bin/containerd-shim"); do family "$shim"; done | xargs -r kill -9

findmnt -rno TARGET | grep -E '^(/run/k3s/|/run/netns/cni-|/var/lib/kubelet/(pods|plugins))' | sort -r |
  while read -r target; do umount -l "$target" && rm -rf "$target"; done
[ ! -e /sys/class/net/cni0 ] || ip link del cni0
ip route flush proto 77 # the stand-in's routes to other nodes' pods
rm -rf /var/lib/cni
END
}

write_uninstall() {
  {
    printf '#!/bin/sh\n# Removes k3s and its data, but not /etc/rancher/node.\n'
    printf "name='%s' bin='%s' units='%s'\n" "$name" "$bin" "$units"
    cat <<'END'
[ "$(id -u)" = 0 ] || exec sudo --preserve-env=K3S_DATA_DIR "$0"
"$bin/k3s-killall.sh"
systemctl -q disable "$name"
systemctl -q reset-failed "$name" 2>/dev/null
rm -f "$units/$name.service" "$units/$name.service.env" "$bin/$name-uninstall.sh"
systemctl daemon-reload

for other in "$units"/k3s*.service; do
  [ ! -e "$other" ] || { echo "$other still needs k3s, so the rest stays"; exit 0; }
done
for tool in kubectl crictl ctr; do
  [ ! -L "$bin/$tool" ] || rm "$bin/$tool"
done
rm -rf --one-file-system /etc/rancher/k3s /run/k3s /run/flannel /var/lib/kubelet "${K3S_DATA_DIR:-/var/lib/rancher/k3s}"
rm -f "$bin/k3s" "$bin/k3s-killall.sh"
END
  } | put "$bin/$name-uninstall.sh" 755
}

# Only this run's variables are kept: whatever is not passed again is lost.
write_env_file() {
  exported=$(export -p | sed 's/^export //')
  {
    printf '%s\n' "$exported" | grep -E '^(K3S|CONTAINERD)_' || true
    printf '%s\n' "$exported" | grep -iE '^(no|https?)_proxy' || true
  } | put "$unit.env" 600
}

# ExecStart has the layout of the real unit, because k3deck reads flags from it:
# one quoted argument a line, a backslash after the last one too, then a blank line.
write_unit() {
  {
    cat <<END
[Unit]
Description=k3s (the lab's stand-in)
Wants=network-online.target
After=network-online.target

[Install]
WantedBy=multi-user.target

[Service]
Type=${INSTALL_K3S_TYPE:-notify}
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-/etc/sysconfig/%N
EnvironmentFile=-$unit.env
KillMode=process
Delegate=yes
User=root
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStartPre=-/sbin/modprobe overlay
END
    printf 'ExecStart=%s/k3s \\\n    %s \\\n' "$bin" "$role"
    for word in "$@"; do
      printf "\t'%s' \\\\\n" "$(printf '%s' "$word" | sed "s/'/'\\\\''/g")"
    done
    echo
  } | put "$unit" 644
}

fingerprint() { as_root sha256sum "$bin/k3s" "$unit" "$unit.env" 2>/dev/null || true; }

# Lab hosts have no SELinux, so SKIP_SELINUX_RPM, SELINUX_WARN and
# SKIP_DOWNLOAD=selinux have nothing to skip.
before=$(fingerprint)
case ${INSTALL_K3S_SKIP_DOWNLOAD:-} in
  true | binary) [ -x "$bin/k3s" ] || stop "the download is skipped, but $bin/k3s is not executable" ;;
  *) download_binary ;;
esac
write_links
write_killall
write_uninstall
as_root systemctl -q disable "$name" 2>/dev/null || true
write_env_file
write_unit "$@"
note "wrote $unit"

[ "${INSTALL_K3S_SKIP_ENABLE:-}" != true ] || exit 0
as_root systemctl -q enable "$unit"
as_root systemctl daemon-reload

[ "${INSTALL_K3S_SKIP_START:-}" != true ] || exit 0
if [ "$(fingerprint)" = "$before" ] && [ "${INSTALL_K3S_FORCE_RESTART:-}" != true ]; then
  note "binary, unit and environment are unchanged, so $name is left as it is"
  exit 0
fi
note "starting $name"
as_root systemctl restart "$name"
