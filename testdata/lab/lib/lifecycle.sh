# shellcheck shell=bash
# The lab as a whole: up, reset, down and test.

check_count() { [[ $1 =~ ^[1-9][0-9]?$ ]] || die "the number of nodes must be 1 to 99, not '$1'"; }

# lab_up N: leaves an EXIT trap that takes the lab down; keep_lab removes it.
lab_up() {
  check_count "$1"
  [ ! -e "$RUN" ] || die "already up: run $HERE/lab down first"
  [ ! -e "/run/netns/$NS" ] || die "a lab with another K3DECK_LAB_DIR is up; one machine runs one lab"
  [ "$(uname -m)" = x86_64 ] || die "the lab needs an x86_64 machine"
  [[ -d /sys/fs/cgroup/memory && -d /sys/fs/cgroup/pids ]] ||
    die "the lab needs cgroup v1 or hybrid, and this machine has only v2 (boot it with systemd.unified_cgroup_hierarchy=0)"
  umask 022 # the hosts' root is an ordinary user out here, and must read the lab's files
  fill_cache

  mkdir -p "$RUN/hosts" "$RUN/keys"
  trap lab_down EXIT
  build_releases
  install -m 644 "$HERE/host/init" "$RUN/init"
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$RUN/id_ed25519"
  declare_modules
  create_network
  create_cgroups
  start_host bastion
  connect_operator
  route_to_pods
  start_nodes "$1"
  await_ssh bastion
  await 20 "${OPERATOR[@]}" curl -sf --noproxy '*' "http://$FRONT.2:8080/install.sh"
  say "the bastion and $1 nodes answer SSH"
}

keep_lab() { trap - EXIT; }

# Hosts cannot load modules. Declaring these two built in lets modprobe succeed.
declare_modules() {
  local dir
  dir=$RUN/usr/lib/modules/$(uname -r)
  mkdir -p "$dir"
  printf 'kernel/fs/overlayfs/overlay.ko\nkernel/net/bridge/br_netfilter.ko\n' >"$dir/modules.builtin"
  touch "$dir"/modules.{order,builtin.modinfo}
  depmod -b "$RUN/usr"
  chown -R "$SHIFT:$SHIFT" "$RUN/usr"
}

# No namespace has a default route or a link to the machine's own network.
create_network() {
  ip netns add "$NS"
  ip netns add "$NS-op"
  "${INSIDE[@]}" ip -batch - <<END
link set lo up
link add br0 address 02:00:00:00:00:01 type bridge
addr add $NET.1/24 dev br0
link set br0 up
END
}

connect_operator() {
  local bastion
  bastion=$(<"$RUN/hosts/bastion/holder.pid")
  "${OPERATOR[@]}" ip -batch - <<END
link set lo up
link add eth0 type veth peer name eth1 netns $bastion
addr add $FRONT.1/24 dev eth0
link set eth0 up
END
  nsenter -t "$bastion" -n ip -batch - <<END
addr add $FRONT.2/24 dev eth1
link set eth1 up
END
}

# The lab's cgroups lie below the caller's, so the caller's limits still apply.
create_cgroups() {
  local controller path cgroup
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    [ -d "/sys/fs/cgroup/${controller:=unified}" ] || continue
    cgroup=/sys/fs/cgroup/$controller${path%/}/$NS
    echo "$cgroup" >>"$RUN/cgroups"
    new_cgroup "$cgroup"
  done </proc/self/cgroup
}

start_nodes() {
  local names
  echo "$1" >"$RUN/count"
  mapfile -t names < <(nodes)
  each start_host "${names[@]}"
  write_ssh_files
  write_project
  each await_ssh "${names[@]}"
}

lab_reset() {
  local names
  check_count "$1"
  umask 022
  mapfile -t names < <(nodes)
  each remove_host "${names[@]}"
  start_nodes "$1"
}

lab_down() {
  local ns
  [ -d "$RUN" ] || return 0
  [ ! -e "$RUN/cgroups" ] || remove_cgroups ""
  for ns in "$NS" "$NS-op"; do
    [ ! -e "/run/netns/$ns" ] || ip netns del "$ns"
  done
  rm -rf --one-file-system "$RUN"
  say "down"
}

# lab_helm ARGS: a home of its own keeps helm from the caller's kubeconfig and registry logins.
lab_helm() {
  local home=$RUN/helm
  HOME=$home HELM_CACHE_HOME=$home/cache HELM_CONFIG_HOME=$home/config HELM_DATA_HOME=$home/data \
    exec "${INSIDE[@]}" "$CACHE/helm/bin/helm" "$@"
}

build_k3deck() { go -C "$REPO" build -o "$RUN/k3deck" .; }

lab_test() {
  lab_up 3
  [ ! -e "$REPO/main.go" ] || build_k3deck
  # With -exec, go itself keeps the network that it needs for modules.
  go -C "$REPO" test -tags lab -count=1 -timeout 40m -exec "${OPERATOR[*]}" ./ops/internal/lab/... "$@"
}

LONG_TESTS='TestUpgradeOfThreeServers|TestStandinRestoresEtcd|TestSSHNoticesAHostThatFallsSilent'
LONG_TESTS+='|TestThreeServers|TestUpgradeOfAServerAndTwoAgents|TestCiliumThatHelmInstalled|TestReleasesThatGoWrong'
LONG_TESTS+='|TestAWXThatWasInstalledByHand|TestFluxThatGoesWrong|TestInitByFlags'

# lab_test_short ARGS: leaves out the long tests, unless -run chooses the tests.
lab_test_short() {
  if [[ " $* " =~ \ --?run[\ =] ]]; then
    lab_test "$@"
  else
    say "only test-long runs ${LONG_TESTS//|/, }"
    lab_test -skip "^($LONG_TESTS)\$" "$@"
  fi
}
