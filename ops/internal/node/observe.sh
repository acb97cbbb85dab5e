# node-observe MODULES PACKAGES SYSCTL_FILE...
# MODULES and PACKAGES are lists of words. Changes nothing.
modules=$1 packages=$2
shift 2

say uname "$(uname -srm)"
[ ! -d /run/systemd/system ] || say systemd
[ ! -d /run/firewalld ] || ! systemctl -q is-active firewalld || say firewall firewalld

# A module that is built in, or loaded by a container's host, may be missing from /sys/module.
for module in $modules; do
  if [ -d "/sys/module/$module" ] ||
    { [ "$module" = br_netfilter ] && [ -d /proc/sys/net/bridge ]; } ||
    { [ "$module" = overlay ] && grep -qw overlay /proc/filesystems; } ||
    grep -qs "/$(echo "$module" | sed 's/_/[_-]/g')\.ko" "/lib/modules/$(uname -r)/modules.builtin"; then
    say module "$module"
  fi
done

if [ -n "$packages" ]; then
  for manager in apt-get dnf yum zypper pacman none; do
    ! command -v "$manager" >/dev/null || break
  done
  say package-manager "$manager"
  for package in $packages; do
    case $manager in
      apt-get) dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q ' installed$' || continue ;;
      pacman) pacman -Q "$package" >/dev/null 2>&1 || continue ;;
      none) continue ;;
      *) rpm -q --whatprovides "$package" >/dev/null 2>&1 || continue ;;
    esac
    say package "$package"
  done
fi

if command -v ip >/dev/null; then
  ip -o address show scope global | while read -r _ link _ address _; do say address "$link $address"; done
  ip route show default | while read -r route; do say default-route "$route"; done
fi

show "$@" /proc/sys/kernel/hostname /proc/meminfo /proc/swaps /proc/cgroups /sys/fs/cgroup/cgroup.controllers \
  /etc/fstab /etc/ufw/ufw.conf /etc/modules /etc/sysctl.conf \
  /etc/modules-load.d/*.conf /usr/lib/modules-load.d/*.conf /etc/sysctl.d/*.conf /usr/lib/sysctl.d/*.conf

# Last, so that it is as near as it can be to the time at which the answer arrives.
say clock "$(date +%s)"
