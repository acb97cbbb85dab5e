# shellcheck shell=bash
# One host: its files, cgroups, namespaces and network. $RUN/cgroups lists the
# lab's own cgroup in each hierarchy; a host has a child of each.

# on HOST COMMAND...: run as root on a host, without SSH.
on() {
  local supervisor=$RUN/hosts/$1/supervisor.pid pid
  [ -e "$supervisor" ] || die "no such host: $1"
  # The supervisor's child is unshare, and its child is systemd.
  pid=$(pgrep -x systemd -P "$(pgrep -d, -P "$(<"$supervisor")")" 2>/dev/null) || die "$1 is not running"
  nsenter -t "$pid" -U -m -p -n -u -i -S0 -G0 -r -w \
    env -i HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "${@:2}"
}

new_cgroup() {
  mkdir "$1"
  if [ -e "$1/cpuset.cpus" ]; then
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
}

start_host() {
  local name=$1 dir=$RUN/hosts/$1 cgroup
  create_files "$name"
  while read -r cgroup; do
    new_cgroup "$cgroup/$name"
    chown -R "$SHIFT:$SHIFT" "$cgroup/$name"
  done <"$RUN/cgroups"
  create_namespaces "$name"
  setsid -f unshare -m "$HERE/host/supervisor" "$name" </dev/null >"$dir/log" 2>&1
}

# Only /usr is an overlay. The rest is a plain copy, because containerd's own
# overlays cannot sit on another one and a data directory may be anywhere.
create_files() {
  local name=$1 dir=$RUN/hosts/$1 root=$RUN/hosts/$1/root key=$RUN/keys/$1
  mkdir -p "$root/usr" "$dir/upper" "$dir/work"
  find "$CACHE/base" -mindepth 1 -maxdepth 1 ! -name usr -exec cp -a -t "$root" {} +
  echo "$name" >"$root/etc/hostname"
  printf '127.0.0.1 localhost\n%s %s\n' "$(host_ip "$name")" "$name" >"$root/etc/hosts"

  [ -e "$key" ] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$key"
  install -m 600 -o "$SHIFT" -g "$SHIFT" "$key" "$root/etc/ssh/ssh_host_ed25519_key"
  install -D -m 644 "$RUN/id_ed25519.pub" "$root/home/ubuntu/.ssh/authorized_keys"
  chown -R --reference="$root/home/ubuntu" "$root/home/ubuntu/.ssh"
  chown "$SHIFT:$SHIFT" "$root" "$dir/upper" "$root/etc/hostname" "$root/etc/hosts"
  [ "$name" = bastion ] || return 0
  add_mirror_service "$root"
  add_git_server "$root" "$dir/upper"
}

has_own_userns() { [ "$(readlink "/proc/$1/ns/user")" != "$(readlink /proc/self/ns/user)" ]; }

# A sleeping holder owns the host's user and network namespaces, so they outlive a reboot.
create_namespaces() {
  local name=$1 pid mac
  setsid unshare --user --net sleep infinity </dev/null >/dev/null 2>&1 &
  pid=$!
  disown $pid
  echo $pid >"$RUN/hosts/$name/holder.pid"
  echo $pid >"$(grep /pids/ "$RUN/cgroups")/$name/cgroup.procs"
  await 10 has_own_userns $pid
  echo "0 $SHIFT 65536" >"/proc/$pid/uid_map"
  echo "0 $SHIFT 65536" >"/proc/$pid/gid_map"

  # A fixed MAC address keeps the bastion's ARP cache right across a reset.
  printf -v mac '02:00:00:00:00:%02x' "$(host_number "$name")"
  "${INSIDE[@]}" ip link add "$name" type veth peer name eth0 address "$mac" netns $pid
  "${INSIDE[@]}" ip link set "$name" master br0 up
  nsenter -t $pid -n ip -batch - <<END
link set lo up
addr add $(host_ip "$name")/24 dev eth0
link set eth0 up
END
}

await_ssh() {
  await 60 "${INSIDE[@]}" ssh -F "$RUN/ssh_config" -o ProxyJump=none -o "HostName=$(host_ip "$1")" "$1" true
}

remove_host() {
  # The kernel would remove the link by itself, but later than its name is needed again.
  "${INSIDE[@]}" ip link del "$1" 2>/dev/null || true
  remove_cgroups "/$1"
  rm -rf --one-file-system "$RUN/hosts/$1"
}

# remove_cgroups SUFFIX: end every process below the lab's cgroups plus SUFFIX, and remove them.
remove_cgroups() { await 30 try_remove_cgroups "$1"; }

try_remove_cgroups() {
  local cgroup dirs=()
  while read -r cgroup; do
    [ ! -d "$cgroup$1" ] || dirs+=("$cgroup$1")
  done <"$RUN/cgroups"
  [ ${#dirs[@]} -gt 0 ] || return 0
  find "${dirs[@]}" -name cgroup.procs -exec cat {} + | sort -u | xargs -r kill -9
  find "${dirs[@]}" -depth -type d -exec rmdir {} +
}
