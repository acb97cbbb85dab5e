# node-facts
# What templates in an inventory ask of a host. Changes nothing, and sends no packet.
say uname "$(uname -snrm)"
! command -v hostname >/dev/null || say fqdn "$(hostname -f 2>/dev/null || true)"
command -v ip >/dev/null || fail "the inventory's templates need the host's addresses, and it has no ip command; install iproute2"
ip -o link show | while read -r _ link _; do say link "${link%%[@:]*}"; done
ip -o address show | while read -r _ link _ address rest; do say address "$link $address $rest"; done
# Ansible means by the default address the one on the route to these two.
say route4 "$(ip -o -4 route get 8.8.8.8 2>/dev/null || true)"
say route6 "$(ip -o -6 route get 2404:6800:400a:800::1012 2>/dev/null || true)"
show /proc/meminfo
