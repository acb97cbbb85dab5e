# shellcheck shell=bash
# Fills the cache: the only part of the lab that needs a network.
# $CACHE/base is every host's root filesystem; $CACHE/k8s is /opt/k8s on the nodes.

KINE=github.com/k3s-io/kine@v0.17.8

fill_cache() {
  umask 022 # the hosts' root is an ordinary user out here, and must read the cache
  need debootstrap:debootstrap ip:iproute2 ssh:openssh-client pgrep:procps depmod:kmod curl:curl gcc:build-essential \
    git:git openssl:openssl ansible-inventory:ansible-core
  mkdir -p "$CACHE/k8s/bin"
  each cached base kubernetes kine etcdctl helm
  command -v docker-registry >/dev/null || unpack_program docker-registry docker-registry /usr/local/bin
}

# unpack_program PACKAGE PROGRAM DIR: take one program from a Debian package. Installing it might start a service.
unpack_program() (
  work=$(mktemp -d)
  trap 'rm -r "$work"' EXIT
  cd "$work" || exit
  apt-get download -qq "$1" || { apt-get update -qq && apt-get download -qq "$1"; }
  dpkg-deb -x "$1"_*.deb .
  install "usr/bin/$2" "$3"
)

# cached PART: run fetch_PART, unless it has succeeded since it was last edited.
cached() {
  local recipe log=$CACHE/$1.log
  recipe=$({ declare -f "fetch_$1"; echo "$OLD $NEW $KINE $SHIFT"; } | cksum)
  [ "$(cat "$CACHE/$1.done" 2>/dev/null)" != "$recipe" ] || return 0
  say "caching $1 (once; this can take minutes)"
  rm -f "$CACHE/$1.done"
  # In the background, because bash ignores `set -e` in a command whose status is tested.
  "fetch_$1" >"$log" 2>&1 &
  wait $! || { tail -n 20 "$log" >&2; die "caching $1 failed: see $log"; }
  echo "$recipe" >"$CACHE/$1.done"
}

fetch_kubernetes() {
  local version
  for version in "$OLD" "$NEW"; do
    rm -rf "$CACHE/k8s/$version"
    micromamba create -q -y -r "$CACHE/mamba" -p "$CACHE/k8s/$version" -c conda-forge \
      "kubernetes-server=$version" "kubernetes-client=$version"
  done
}

# With a package folder of its own, because fetch_kubernetes runs at the same time.
fetch_helm() {
  rm -rf "$CACHE/helm"
  micromamba create -q -y -r "$CACHE/mamba-helm" -p "$CACHE/helm" -c conda-forge kubernetes-helm=4.2.0
}

fetch_kine() {
  cd "$CACHE" || return
  CGO_ENABLED=1 GOBIN=$CACHE/k8s/bin go install "$KINE"
}

fetch_etcdctl() { unpack_program etcd-client etcdctl "$CACHE/k8s/bin"; }

fetch_base() {
  local base=$CACHE/base unit
  local system=systemd,systemd-sysv,dbus,openssh-server,sudo,python3,procps,iproute2,kmod,curl,ca-certificates,iptables
  local runtime=containerd,runc,containernetworking-plugins,etcd-server,busybox-static
  local logins=fish,tcsh,libpam-oath
  rm -rf --one-file-system "$base"
  unshare -m debootstrap --variant=minbase --include="$system,$runtime,$logins" bookworm "$base"

  chroot "$base" useradd -m -s /bin/bash ubuntu
  echo 'ubuntu ALL=(ALL) NOPASSWD:ALL' >"$base/etc/sudoers.d/ubuntu"
  echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >"$base/etc/ssh/sshd_config.d/lab.conf"
  for unit in getty.target console-getty.service apt-daily.timer apt-daily-upgrade.timer fstrim.timer \
    e2scrub_all.timer e2scrub_reap.service dpkg-db-backup.timer man-db.timer systemd-journald-audit.socket \
    sys-kernel-debug.mount sys-kernel-tracing.mount dev-hugepages.mount \
    proc-sys-fs-binfmt_misc.automount systemd-binfmt.service; do
    ln -sf /dev/null "$base/etc/systemd/system/$unit"
  done

  # k3s brings its own runtime and etcd, so a bare host must not have them on its PATH.
  cp -L "$base"/usr/bin/{containerd,containerd-shim-runc-v2,ctr,etcd} "$base/usr/sbin/runc" "$CACHE/k8s/bin"
  chroot "$base" systemctl -q disable containerd etcd
  # The policy keeps the packages' scripts from trying to stop their services.
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$base/usr/sbin/policy-rc.d"
  chroot "$base" dpkg --purge containerd runc etcd-server
  rm "$base/usr/sbin/policy-rc.d"

  rm -rf "$base"/etc/ssh/ssh_host_* "$base"/var/cache/apt/* "$base"/var/lib/apt/lists/* "$base/var/lib/dbus/machine-id"
  : >"$base/etc/machine-id"
  : >"$base/etc/resolv.conf"
  mkdir -p "$base/opt/k8s" "$base/.old"
  shift_owners "$base"
}

# shift_owners DIR: move every owner into the hosts' uid range.
shift_owners() {
  local special owners uid gid mode path
  special=$(find "$1" ! -type l -perm /6000 -printf '%m %p\n')
  owners=$(find "$1" -printf '%U %G\n' | sort -u)
  while read -r uid gid; do
    find "$1" -uid "$uid" -gid "$gid" -exec chown -h "$((uid + SHIFT)):$((gid + SHIFT))" {} +
  done <<<"$owners"
  # chown clears the setuid and setgid bits.
  while read -r mode path; do chmod "$mode" "$path"; done <<<"$special"
}

# Only bench-ui caches this.
fetch_k9s() {
  rm -rf "$CACHE/k9s"
  micromamba create -q -y -r "$CACHE/mamba" -p "$CACHE/k9s" -c conda-forge k9s=0.50.18
}
