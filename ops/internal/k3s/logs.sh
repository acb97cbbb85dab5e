# k3s-logs UNIT LINES SINCE follow|once
how=--no-pager
[ "$4" != follow ] || how=--follow
journalctl -q -o short-iso --no-hostname -u "$1.service" -n "$2" ${3:+"--since=$3"} "$how" >&2
