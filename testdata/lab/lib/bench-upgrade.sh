# shellcheck shell=bash
# Measures how long an upgrade keeps each node cordoned, with k3deck and with a
# serial script. Each gets a fresh cluster of a server and two agents.

TARGET=v$NEW+k3s1

lab_bench_upgrade() {
  local name
  need jq:jq
  lab_up 3
  trap 'stop_watch; lab_down' EXIT
  build_k3deck
  mkdir -p "$BENCH/home"
  for name in upgrade-k3deck upgrade-script; do
    [ $name = upgrade-k3deck ] || lab_reset 3
    say "installing a cluster for $name"
    prepare_cluster
    start_watch "$BENCH/$name.cordons"
    say "running $name"
    time_case $name
    check_upgraded "$BENCH/$name.cordons"
    stop_watch
  done
  report_upgrade
}

admin() { KUBECACHEDIR=$RUN/kubecache "${INSIDE[@]}" "$CACHE/k8s/$NEW/bin/kubectl" --kubeconfig "$BENCH/kubeconfig" "$@"; }

prepare_cluster() {
  run_case k3deck
  on node1 sed "s/127.0.0.1/$(host_ip node1)/" /etc/rancher/k3s/k3s.yaml >"$BENCH/kubeconfig"
  await 60 all_schedulable
  admin apply -f "$HERE/baseline/workload.yaml" >/dev/null
  await 60 workload_ready
}

# A Node loses its not-ready taint a little after it is Ready.
all_schedulable() { [ "$(admin get nodes -o 'jsonpath={.items[*].metadata.name}{.items[*].spec.taints}')" = "node1 node2 node3" ]; }
workload_ready() { [ "$(admin get pdb web -o 'jsonpath={.status.currentHealthy}')" = 3 ]; }

# watch_cordons: print "SECONDS NODE true" or "SECONDS NODE" at each report of a Node.
# The watch breaks when the server restarts; the next one begins with the present state.
watch_cordons() {
  local line
  while sleep 0.2; do
    admin get nodes --watch -o 'jsonpath={.metadata.name} {.spec.unschedulable}{"\n"}' 2>/dev/null || true
  done | while read -r line; do echo "${EPOCHREALTIME/,/.} $line"; done
}

# start_watch FILE: in a process group of its own, so that stop_watch ends all of it.
start_watch() {
  set -m
  watch_cordons </dev/null >"$1" &
  WATCH=$!
  set +m
  disown $WATCH
  await 20 grep -q node3 "$1"
}

stop_watch() {
  [ -z "${WATCH:-}" ] || kill -- "-$WATCH" || true
  WATCH=
}

case_upgrade-k3deck() { in_project "$RUN/k3deck" upgrade --yes --to "$TARGET" -o json >"$BENCH/events" || { tail -n 10 "$BENCH/events"; false; }; }

# Its caller tests its status, so `set -e` does not hold here.
case_upgrade-script() {
  local node role=server
  for node in $(nodes); do
    admin drain "$node" --ignore-daemonsets --timeout 60s &&
      in_project ssh -F "$RUN/ssh_config" "$node" "curl -sfo install.sh http://$NET.2:8080/install.sh &&
        sudo INSTALL_K3S_ARTIFACT_URL=http://$NET.2:8080/download INSTALL_K3S_VERSION=$TARGET timeout 60 sh install.sh $role" &&
      admin wait "node/$node" "--for=jsonpath={.status.nodeInfo.kubeletVersion}=$TARGET" --timeout 60s &&
      admin wait "node/$node" --for=condition=Ready --timeout 60s &&
      admin uncordon "$node" || return 1
    role=agent
  done
}

# cordoned FILE: print "NODE SECONDS" for each node. Fail unless all were cordoned, and none still is.
cordoned() {
  awk '
    $3 == "true" && !($2 in since) {since[$2] = $1}
    $3 != "true" && ($2 in since) {total[$2] += $1 - since[$2]; delete since[$2]}
    END {
      for (node in since) exit 1
      for (node in total) {print node, total[node]; count++}
      exit count != 3
    }' "$1" | sort
}

check_upgraded() {
  [ "$(admin get nodes -o 'jsonpath={.items[*].status.nodeInfo.kubeletVersion}')" = "$TARGET $TARGET $TARGET" ] ||
    fail_case "not every node runs $TARGET"
  await 10 cordoned "$1"
  await 60 workload_ready
}

# step_times: print "NODE DRAIN SWAP OWN" in seconds, from k3deck's events.
step_times() {
  local time rest
  jq -r 'select(.state == "running" or .state == "done") | .time as $time | .state as $state | .step |
    capture("^upgrade/(?<node>[^/]+)/[^/]+/(?<step>cordon|drain|swap|uncordon)$") |
    "\($time) \(.node) \(.step) \($state)"' "$BENCH/events" |
    while read -r time rest; do echo "$(date -d "$time" +%s.%N) $rest"; done | awk '
      !(($2, $3, $4) in at) {at[$2, $3, $4] = $1; events[$2]++}
      function span(node, first, last) {return at[node, last, "done"] - at[node, first, "running"]}
      END {
        for (node in events) {
          if (events[node] != 8) exit 1
          drain = span(node, "drain", "drain"); swap = span(node, "swap", "swap")
          print node, drain, swap, span(node, "cordon", "uncordon") - drain - swap; count++
        }
        exit count != 3
      }' | sort
}

report_upgrade() {
  local name
  step_times >"$BENCH/steps" || die "k3deck's events lack a node's cordon, drain, swap or uncordon"
  printf '%-6s %17s %17s   %8s %8s %8s\n' node "script cordoned s" "k3deck cordoned s" "drain s" "swap s" "own s"
  join <(cordoned "$BENCH/upgrade-script.cordons") <(cordoned "$BENCH/upgrade-k3deck.cordons") | join - "$BENCH/steps" | awk '
    BEGIN {row = "%-6s %17.2f %17.2f   %8.2f %8.2f %8.2f\n"}
    {printf row, $1, $2, $3, $4, $5, $6; for (i = 2; i <= 6; i++) sum[i] += $i}
    END {printf row, "mean", sum[2] / NR, sum[3] / NR, sum[4] / NR, sum[5] / NR, sum[6] / NR}'
  for name in script k3deck; do
    awk -v name=$name '{printf "whole upgrade by %s: %.1f s\n", name, $1 / 1e6}' "$BENCH/upgrade-$name.microseconds"
  done
}
