# fetch-place PATH MODE SHA256 download URL PROXIES
# fetch-place PATH MODE SHA256 upload <FILE
# Says "placed" once PATH has the checksum. A download that cannot be made is no
# failure: the file is then uploaded. With no URL it only looks at PATH.
path=$1 mode=$2 wanted=$3 how=$4
checksum() { sha256sum <"$1" | cut -d' ' -f1; }

if [ "$how" = download ] && [ -f "$path" ] && [ "$(checksum "$path")" = "$wanted" ]; then
  chmod "$mode" "$path"
  say placed
  exit 0
fi

# Staged beside its destination: the temp folder may be small, and the move must be atomic.
new=${path%/*}/.${path##*/}.k3deck-new
mkdir -p "${path%/*}" || fail "cannot create ${path%/*}; check that its disk is writable"
trap 'rm -f "$new"' EXIT
trap 'exit 1' HUP INT PIPE TERM

if [ "$how" = upload ]; then
  cat >"$new" || fail "cannot write $path; check that its disk is writable and not full"
else
  [ -n "$5" ] && command -v curl >/dev/null || exit 0
  export_lines "$6"
  # The address may hold a password, so curl reads it from its input.
  printf 'url = "%s"\n' "$5" |
    curl -q -K - -g -fsSL --connect-timeout 10 --speed-limit 1024 --speed-time 30 -o "$new" || exit 0
fi

got=$(checksum "$new")
if [ "$got" != "$wanted" ]; then
  say checksum "$got"
  exit 0
fi
chmod "$mode" "$new"
sync "$new" 2>/dev/null || true
mv -f "$new" "$path"
# SELinux labels a file by the name that it was made under.
! command -v restorecon >/dev/null || restorecon "$path" || true
say placed
