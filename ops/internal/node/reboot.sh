# node-reboot now|look
say boot "$(cat /proc/sys/kernel/random/boot_id)"
say now "$(date +%s)"
# After a moment, so that this answer gets out first.
[ "$1" = look ] || systemd-run -q --collect /bin/sh -c 'sleep 1; systemctl reboot'
