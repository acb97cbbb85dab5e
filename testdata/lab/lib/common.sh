# shellcheck shell=bash disable=SC2034
# Settings and small functions that every other file uses.

REPO=$(cd "$HERE/../.." && pwd)
K3DECK_LAB_DIR=$(realpath -m "${K3DECK_LAB_DIR:-/var/tmp/k3deck-lab}")
export K3DECK_LAB_DIR
CACHE=$K3DECK_LAB_DIR/cache # kept by down
RUN=$K3DECK_LAB_DIR/run     # removed by down

OLD=1.33.4 NEW=1.34.3 # the Kubernetes versions behind the stand-in releases
STEP=1.33.10          # OLD under another number; etcd clusters pass it on the way to NEW
SHIFT=1000000         # root in a host is this uid outside it

# Documentation ranges (RFC 5737), which exist only inside the lab.
NET=198.51.100 # inside .1, bastion .2, nodes from .11
FRONT=192.0.2  # operator .1, bastion .2

# nsenter rather than `ip netns exec`, which hides /sys/fs/cgroup and would so
# keep a test from calling reset.
NS=k3lab
INSIDE=(nsenter "--net=/run/netns/$NS")
OPERATOR=(nsenter "--net=/run/netns/$NS-op")

say() { echo "lab: $*" >&2; }
die() { say "$*"; exit 1; }

# await SECONDS COMMAND...: poll until the command succeeds.
await() {
  local end=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    [ $SECONDS -lt $end ] || die "timed out waiting for: $*"
    sleep 0.1
  done
}

# each FUNCTION ITEM...: call the function for all items at once; fail if one call fails.
each() {
  local item pid pids=() status=0
  for item in "${@:2}"; do
    "$1" "$item" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || status=1; done
  return $status
}

# need COMMAND:PACKAGE...: install the Debian package of each missing command.
need() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

nodes() { seq -f 'node%g' 1 "$(<"$RUN/count")"; }

# host_number HOST: the last part of the host's address.
host_number() { if [ "$1" = bastion ]; then echo 2; else echo $((10 + ${1#node})); fi; }
host_ip() { echo "$NET.$(host_number "$1")"; }
