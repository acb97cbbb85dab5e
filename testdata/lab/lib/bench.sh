# shellcheck shell=bash
# Times a run that changes nothing, three ways, on one live cluster of 10 nodes.
# Every run goes through the bastion and starts with no open SSH connection.

BENCH=$RUN/bench

lab_bench() {
  local runs=$1 name
  [[ $runs =~ ^[1-9][0-9]*$ ]] || die "usage: lab bench [RUNS]"
  need ansible-playbook:ansible /usr/bin/time:time
  lab_up 10
  build_k3deck
  prepare_bench

  say "installing the cluster with k3deck"
  run_case k3deck
  say "settling the same hosts with Ansible"
  run_case tuned-jump
  hang_up
  in_project "$RUN/k3deck" plan >"$BENCH/log" 2>&1 || fail_case "the cluster is not settled"

  for _ in $(seq "$runs"); do
    for name in k3deck script-jump tuned-jump; do time_case $name; done
  done
  in_project "$RUN/k3deck" plan >"$BENCH/log" 2>&1 || fail_case "the baselines unsettled the cluster"
  report
  check_drift
}

lab_bench_addons() {
  [[ $1 =~ ^[1-9][0-9]*$ ]] || die "usage: lab bench-addons [RUNS]"
  lab_test -run '^$' -bench AddOns -benchtime "$1x"
}

lab_bench_flux() {
  [[ $1 =~ ^[1-9][0-9]*$ ]] || die "usage: lab bench-flux [RUNS]"
  lab_test -run '^$' -bench Flux -benchtime "$1x"
}

lab_bench_ui() {
  [[ $1 =~ ^[1-9][0-9]*$ ]] || die "usage: lab bench-ui [RUNS]"
  mkdir -p "$CACHE"
  (umask 022 && cached k9s)
  lab_test -run '^$' -bench UI -benchtime "$1x"
}

prepare_bench() {
  mkdir -p "$BENCH/home" "$BENCH/sockets"
  cat >"$BENCH/ansible.cfg" <<END
[defaults]
forks = 50
interpreter_python = /usr/bin/python3
[ssh_connection]
pipelining = true
control_path_dir = $BENCH/sockets
END
}

# in_project COMMAND...: run as the operator, with nothing of the caller's home or SSH agent.
in_project() {
  "${OPERATOR[@]}" env -i -C "$RUN/project" PATH="$PATH" HOME="$BENCH/home" LC_ALL=C.UTF-8 "$@"
}

case_k3deck() { in_project /usr/bin/time -f %M -o "$BENCH/rss" "$RUN/k3deck" apply --yes; }

check_node() { in_project ssh -F "$RUN/ssh_config" "$1" sudo sh <"$HERE/baseline/check.sh"; }
case_script-jump() {
  local names
  mapfile -t names < <(nodes)
  each check_node "${names[@]}"
}

# Ansible reads the project's hosts but takes the way to them from ssh_config,
# because OpenSSH does not pass -o options on to a jump host.
case_tuned-jump() {
  in_project ANSIBLE_CONFIG="$BENCH/ansible.cfg" ANSIBLE_HOME="$BENCH/home" \
    ANSIBLE_SSH_COMMON_ARGS="-F $RUN/ssh_config -o ProxyJump=bastion" \
    ansible-playbook -i inventory/dev/hosts.yaml "$HERE/baseline/converge.yaml"
}

fail_case() { tail -n 30 "$BENCH/log" >&2; die "$1"; }
run_case() { "case_$1" </dev/null >"$BENCH/log" 2>&1 || fail_case "$1 failed"; }

# hang_up: close the connections that Ansible keeps open.
hang_up() {
  local socket
  for socket in "$BENCH"/sockets/*; do
    [ ! -S "$socket" ] || ssh -F none -q -S "$socket" -O exit lab 2>/dev/null || true
  done
}

time_case() {
  local start=${EPOCHREALTIME/[.,]/}
  run_case "$1"
  echo $((${EPOCHREALTIME/[.,]/} - start)) >>"$BENCH/$1.microseconds"
  hang_up
  case $1 in
    k3deck) cat "$BENCH/rss" >>"$BENCH/kilobytes" ;;
    tuned-jump) ! grep -q 'changed=[1-9]' "$BENCH/log" || fail_case "Ansible changed something" ;;
  esac
}

# spread CASE: the median, least and greatest time in seconds.
spread() {
  sort -n "$BENCH/$1.microseconds" |
    awk '{t[NR] = $1 / 1e6} END {print (t[int((NR + 1) / 2)] + t[int(NR / 2) + 1]) / 2, t[1], t[NR]}'
}

report() {
  local name
  for name in k3deck script-jump tuned-jump; do echo "$name $(spread $name)"; done | awk '
    NR == 1 {base = $2; printf "%-12s %8s %8s %8s %13s\n", "case", "median s", "min s", "max s", "times k3deck"}
    {printf "%-12s %8.2f %8.2f %8.2f %13.1f\n", $1, $2, $3, $4, $2 / base}'
  sort -n "$BENCH/kilobytes" | awk 'END {printf "peak RSS of k3deck: %.1f MiB\n", $1 / 1024}'
}

# A fast run is worth nothing if it does not look.
check_drift() {
  on node7 sysctl -qw net.ipv4.ip_forward=0
  run_case k3deck
  [ "$(on node7 sysctl -n net.ipv4.ip_forward)" = 1 ] || fail_case "the timed command missed ip_forward=0 on node7"
  echo "drift: the timed command found and mended ip_forward=0 on node7"
}
