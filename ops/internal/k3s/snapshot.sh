# k3s-snapshot VERB NAME ...
# A snapshot is a folder with the datastore's copy, the token, and a file "meta" about them.
verb=$1 name=$2
dir=$STATE/snapshots/$name new=$STATE/snapshots/.$name
shift 2
checksum() { sha256sum <"$1" | cut -d' ' -f1; }

case $verb in
  begin) # DATA_DIR
    [ ! -e "$dir" ] || fail "there is a snapshot $name already; choose another name"
    rm -rf "$STATE/snapshots/".[!.]*
    (umask 077 && mkdir -p "$new") || fail "cannot create $new; check that its disk is not full"
    size=$(du -sk "$1/server/db/etcd" "$1/server/db/"state.db* 2>/dev/null | awk '{ sum += $1 } END { print sum + 0 }')
    free=$(df -Pk "$new" | awk 'NR == 2 { print $4 }')
    [ "$free" -gt $((size + 102400)) ] || fail "a snapshot needs $((size / 1024 + 100)) MiB in $STATE, and $((free / 1024)) are free"
    ;;
  etcd) # BINARY CONFIG DATA_DIR SNAPSHOT_DIR PORT
    export K3S_CONFIG_FILE="$2"
    binary=$1 made=$4
    [ "$5" = 6443 ] && set -- --data-dir "$3" || set -- --data-dir "$3" --etcd-server "https://127.0.0.1:$5"
    "$binary" etcd-snapshot save --name "k3deck-$name" "$@" >&2 || fail "k3s could not save a snapshot; its last lines are above"
    # k3s adds the node and the time to the name, and .zip if it compresses.
    for file in "$made/k3deck-$name-"*; do :; done
    # Some releases cannot restore a compressed one from another folder, so it is kept plain.
    case $file in
      *.zip) gzip -dc <"$file" >"$new/etcd" || unzip -p "$file" >"$new/etcd" ;;
      *) cp "$file" "$new/etcd" ;;
    esac || fail "cannot copy $file to $new; check that its disk is not full"
    "$binary" etcd-snapshot delete "$@" "${file##*/}" >/dev/null 2>&1 || rm -f "$file"
    ;;
  seal) # DATA_DIR META
    for file in "$new/"*; do :; done
    cp "$1/server/token" "$new/token"
    chmod 600 "$new/"*
    put "$new/meta" 600 "${2}created $(date +%s)
file ${file##*/}
size $(wc -c <"$file")
sha256 $(checksum "$file")
"
    sync "$file" "$new/token" 2>/dev/null || true
    mv "$new" "$dir"
    ;;
  check) # FILE
    show "$dir/token" "$dir/meta"
    [ ! -f "$dir/$1" ] || say sha256 "$(checksum "$dir/$1")"
    ;;
  read) # FILE CHUNK: 8 MiB of it
    dd if="$dir/$1" bs=1048576 skip=$(($2 * 8)) count=8 2>/dev/null | base64
    ;;
  unpack) # FILE: from the uploaded $dir.tar
    rm -rf "$new"
    (umask 077 && mkdir -p "$new") && tar -C "$new" -xof "$dir.tar" meta token "$1" || fail "cannot unpack $dir.tar; check that its disk is not full"
    rm -rf "$dir" "$dir.tar"
    mv "$new" "$dir"
    ;;
esac
