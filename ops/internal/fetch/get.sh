# fetch-get text|redirect URL PROXIES
# Fetches a small file, or the target of a redirect, for an operator who cannot reach URL.
export_lines "$3"
command -v curl >/dev/null || fail "it has no curl"
# The address may hold a password, so curl reads it from its input.
get() { printf 'url = "%s"\n' "$url" | curl -q -K - -g -fsS --connect-timeout 10 --max-time 40 "$@"; }
url=$2
if [ "$1" = redirect ]; then
  get -o /dev/null -w '%{redirect_url}'
else
  get -L --max-filesize 1048576
fi
