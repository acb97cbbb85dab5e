# k3s-service enable|start|restart UNIT
# k3s-service look|verified UNIT SINCE JOB
verb=$1 unit=$2.service

if [ "$verb" = verified ]; then
  : >"$STATE/backup/$4/verified"
  exit 0
fi

if [ "$verb" = look ]; then
  [ ! -e "$STATE/backup/$4/up" ] || say up
  # Asked before the result: a change that ends in between must not look lost.
  ! change_running || say changing
  [ ! -f "$STATE/backup/$4/result" ] || say result "$(cat "$STATE/backup/$4/result")"
  # The log of the start that failed, which that of the way back would push out of sight.
  [ ! -f "$STATE/backup/$4/log" ] || sed 's/^/failed-log /' "$STATE/backup/$4/log"
  since=$3
  # shellcheck disable=SC2046
  set -- $(systemctl show -p ActiveState -p UnitFileState -p NRestarts "$unit")
  say service "$*"
  journalctl -q -u "$unit" -o cat -n 40 --since "@$since" 2>/dev/null | sed 's/^/log /'
  exit 0
fi

say now "$(date +%s)"
systemctl daemon-reload
systemctl -q enable "$unit"
[ "$verb" != enable ] || exit 0
[ "$verb" != restart ] || systemctl stop "$unit"
systemctl reset-failed "$unit" 2>/dev/null || true
# The unit has no start timeout, so a blocking start could wait for ever.
systemctl start --no-block "$unit"
