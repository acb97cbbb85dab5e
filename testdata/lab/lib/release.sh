# shellcheck shell=bash
# Builds the stand-in releases into $RUN/mirror, which the bastion serves.

# The bad releases; standin/main.go has their defects.
declare -A DEFECTS=(["v1.34.1+k3s9"]=exits-at-once ["v1.34.2+k3s9"]=exits-after-opening)

# build_tool OUTPUT PACKAGE [FLAG...]: the output stays in the cache, so that go
# links it again only after a change. mirror and flux use the C library, as k3deck
# does, because without it their large packages would be compiled a second time.
build_tool() (
  [[ $2 = mirror || $2 = flux ]] || export CGO_ENABLED=0
  go -C "$REPO" build -tags lab -buildvcs=false -o "$CACHE/tools/$1" "${@:3}" "./ops/internal/lab/$2"
)

build_releases() {
  local version
  mkdir -p "$RUN/mirror"
  install -m 644 "${K3DECK_LAB_INSTALLER:-$HERE/install.sh}" "$RUN/mirror/install.sh"
  build_tool mirror mirror -ldflags -s
  cp "$CACHE/tools/mirror" "$RUN/mirror/mirror"
  each build_image_program cilium awx flux
  [ "$CACHE/k8s/$STEP/bin/kubectl" -nt "$CACHE/kubernetes.done" ] || stamp_kubernetes
  build_release "v$OLD+k3s1" # alone, so that the rest find it compiled and only link
  each build_release "v$STEP+k3s1" "v$NEW+k3s1" "${!DEFECTS[@]}"
  # Of Kubernetes, a bad release gets to run only kubectl.
  for version in "${!DEFECTS[@]}"; do
    version=${version#v}
    ln -sfn "$NEW" "$CACHE/k8s/${version%+*}"
  done
}

# build_image_program NAME: the mirror packs it into images.
build_image_program() {
  build_tool "$1" "$1" -ldflags -s
  cp "$CACHE/tools/$1" "$RUN/mirror/$1"
}

# kubectl comes last, and so marks the work as done.
stamp_kubernetes() {
  local program
  mkdir -p "$CACHE/k8s/$STEP/bin"
  for program in kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl; do
    "$CACHE/tools/mirror" stamp "$CACHE/k8s/$OLD/bin/$program" "$CACHE/k8s/$STEP/bin/$program" "v$OLD" "v$STEP"
  done
}

build_release() {
  local dir=$RUN/mirror/download/$1 corrupt=$RUN/mirror/corrupt/$1 images=k3s-airgap-images-amd64.tar
  mkdir -p "$dir" "$corrupt"
  build_tool "k3s-$1" standin -ldflags "-s -X main.version=$1 -X main.defect=${DEFECTS[$1]:-}"
  cp "$CACHE/tools/k3s-$1" "$dir/k3s"
  "$CACHE/tools/mirror" images "$CACHE/base/usr/bin/busybox" >"$dir/$images"
  # The archive comes first, so a reader that matches on the prefix "k3s" gets the wrong sum.
  (cd "$dir" && sha256sum "$images" k3s >sha256sum-amd64.txt)
  cp "$RUN/mirror/install.sh" "$dir" # makes the folder a complete air-gap folder

  cp "$dir"/* "$corrupt"
  echo damaged >>"$corrupt/k3s"
}

# add_mirror_service ROOT: make the host with this root filesystem serve the releases.
add_mirror_service() {
  mkdir "$1/srv/mirror"
  cat >"$1/etc/systemd/system/mirror.service" <<END
[Service]
ExecStart=/srv/mirror/mirror serve /usr/bin/busybox /srv/mirror v$OLD+k3s1 v$NEW+k3s1
END
  ln -s ../mirror.service "$1/etc/systemd/system/multi-user.target.wants/"
}
