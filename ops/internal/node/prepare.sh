# node-prepare swap
# node-prepare modules NAME...
# node-prepare sysctls [KEY FILE VALUE]...
# node-prepare packages MANAGER PROXIES NAME...
what=$1
shift
case $what in
  swap)
    swapoff -a || fail "swap cannot be turned off; free some memory, or set node_keep_swap: true, as k3s can run with swap"
    ;;
  modules)
    for module; do
      modprobe "$module" ||
        fail "the kernel module $module cannot be loaded; install this kernel's extra modules, or reboot if it was just updated"
    done
    ;;
  sysctls)
    while [ $# -gt 0 ]; do
      [ -f "$2" ] || fail "this kernel has no setting $1; check its name in node_sysctls, or add its module to node_modules"
      printf '%s\n' "$3" >"$2" || fail "the kernel refused $1 = $3; check the value; inside a container, set it on the container's host"
      shift 3
    done
    ;;
  packages)
    manager=$1
    export_lines "$2"
    shift 2
    case $manager in
      apt-get)
        export DEBIAN_FRONTEND=noninteractive
        # A new machine is often still busy with its own first update.
        apt-get -q -o DPkg::Lock::Timeout=300 update || true
        apt-get -q -y -o DPkg::Lock::Timeout=300 install --no-remove -- "$@"
        ;;
      zypper) zypper --non-interactive install -- "$@" ;;
      pacman) pacman --noconfirm --needed -S -- "$@" ;;
      *) "$manager" -y install -- "$@" ;;
    esac >&2 || fail "$manager could not install $*; see its output above, and check the names in node_packages"
    ;;
esac
