# k3s-observe DATA_DIR BINARY
# The arguments are where a new install would go. Changes nothing.
data_dirs="$1" configs=/etc/rancher/k3s/config.yaml registries=/etc/rancher/k3s/registries.yaml
binaries="" usual_binaries="$2 /usr/local/bin/k3s /opt/bin/k3s /usr/bin/k3s" env_files=""
[ "$1" = /var/lib/rancher/k3s ] || data_dirs="$data_dirs /var/lib/rancher/k3s"

# follow FILE...: show the files, and note the paths that they point at. This
# only decides what to look at; k3deck parses the files, and checks that it did.
follow() {
  for file; do
    shift
    [ ! -f "$file" ] || set -- "$@" "$file"
  done
  [ $# -gt 0 ] || return 0
  shown="$shown $*"
  for hint in $(awk '
    FNR == 1 { last = "" }
    /^[ \t]*[#;]/ { next }
    {
      gsub(/["\047\\\r=]/, " ")
      for (i = 1; i <= NF; i++) {
        path = $i
        sub(/^-\//, "/", path)
        if (path ~ /^\//) {
          if (last ~ /^(--data-dir|-d|data-dir:|K3S_DATA_DIR)$/) print "data:" path
          if (last ~ /^(--config|-c|K3S_CONFIG_FILE)$/) print "config:" path
          if (last ~ /^(--private-registry|private-registry:)$/) print "registries:" path
          if (last == "EnvironmentFile") print "env:" path
        }
        if (last ~ /\/k3s[^\/]*$/ && before == "ExecStart" && path ~ /^(server|agent)$/) print "binary:" last
        before = last
        last = path
      }
    }' "$@"); do
    path=${hint#*:}
    case $hint in
      data:*) case " $data_dirs " in *" $path "*) ;; *) data_dirs="$data_dirs $path" ;; esac ;;
      config:*) configs="$configs $path" ;;
      registries:*) registries="$registries $path" ;;
      env:*%N*) env_files="$env_files ${path%%"%N"*}$unit${path#*"%N"}" ;;
      env:*) env_files="$env_files $path" ;;
      binary:*) binaries="$binaries $path" ;;
    esac
  done
}

shown="" units="" running=""
for unit_file in /etc/systemd/system/k3s*.service /usr/lib/systemd/system/k3s*.service; do
  unit=${unit_file##*/}
  unit=${unit%.service}
  [ -e "$unit_file" ] || continue
  case "$units " in *" $unit "*) continue ;; esac
  units="$units $unit"
  # shellcheck disable=SC2046
  set -- $(systemctl show -p ActiveState -p UnitFileState -p NRestarts "$unit.service")
  say unit "$unit_file $*"
  case $* in *ActiveState=activ*) running=yes ;; esac
  follow "$unit_file" "/etc/systemd/system/$unit.service.d/"*.conf
  # systemd makes this link each time that it starts the unit.
  [ ! -L "/run/systemd/units/invocation:$unit.service" ] || dated="${dated-} /run/systemd/units/invocation:$unit.service"
done

# The lists hold paths with no spaces, and are split on purpose.
# shellcheck disable=SC2086
{
  follow $env_files /etc/rancher/k3s/k3deck.env
  for config in $configs; do
    say config "$config"
    follow "$config" "$config.d/"*.[yY][aA][mM][lL] "$config.d/"*.[yY][mM][lL]
  done
  [ -z "${dated-}" ] || stat -c 'changed %n %Y' $dated $shown

  for binary in $binaries $usual_binaries; do
    [ -f "$binary" ] && [ -x "$binary" ] || continue
    say binary "$binary"
    # shellcheck disable=SC2046
    set -- $("$binary" --version 2>/dev/null || true)
    say version "${3-}"
    break
  done
  for binary in $binaries $usual_binaries; do
    for path in "${binary%/*}"/k3s*-uninstall.sh "${binary%/*}/k3s-killall.sh"; do
      [ ! -e "$path" ] || say exists "$path"
    done
  done

  for dir in $data_dirs; do
    say data-dir "$dir"
    for path in "$dir/server/db/etcd/member" "$dir/server/db/state.db" "$dir/agent/images/"k3s-airgap-images-* \
      "$dir/server/db/snapshots/"* "$dir/storage/"*; do
      [ ! -e "$path" ] || say exists "$path"
    done
    shown="$shown $dir/server/tls/server-ca.crt $dir/server/token $dir/server/agent-token"
    shown="$shown $dir/agent/server-ca.crt $dir/agent/client-kubelet.crt"
    existing=$dir
    while [ ! -d "$existing/" ]; do existing=${existing%/*}; done
    say free "$dir $(stat -f -c '%a %S' "$existing/")"
  done
  for path in /etc/rancher/node/password "$STATE" /etc/systemd/system/k3s*.service.d/k3deck.conf; do
    [ ! -e "$path" ] || say exists "$path"
  done
  show $shown $registries /etc/rancher/k3s/k3s.yaml "$STATE/restoring" "$STATE/snapshots/"*/meta
}

! change_running || say changing
[ ! -e /sys/class/net/cilium_host ] || say cilium-links
# Where k3s runs, its ports are its own.
if [ -z "$running" ]; then
  cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print "listening", $2 }'
fi
