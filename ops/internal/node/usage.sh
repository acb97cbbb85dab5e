# node-usage
# Takes a second, over which it measures the processors. Changes nothing.
read -r ticks </proc/stat
say ticks "${ticks#cpu}"
sleep 1
read -r ticks </proc/stat
say ticks "${ticks#cpu}"
say cores "$(grep -c '^cpu[0-9]' /proc/stat)"

folder=/var/lib/kubelet
[ -d "$folder" ] || folder=/var/lib
df -Pk "$folder" | while read -r _ total used _; do
  [ "$used" = Used ] || say disk "$total $used"
done
show /proc/meminfo
