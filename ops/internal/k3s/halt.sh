# k3s-halt stop SNAPSHOT UNIT BINARY DATA_DIR STAGED IMAGES
# k3s-halt aside DATA_DIR RUN
# k3s-halt done
# The parts of a restore that run with k3s stopped. From "stop" to "done", the mark keeps
# other runs off, and the disabled unit keeps a reboot from starting old data.
case $1 in
  stop)
    unit=$3.service binary=$4 data=$5
    ! change_running || fail "a change is at work on this host; plan again when it has ended"
    put "$STATE/restoring" 600 "1 $2$NEWLINE"
    systemctl -q disable "$unit"
    systemctl stop "$unit"
    # Containers of a newer release must not outlive the way back.
    kill_all "${binary%/*}/k3s-killall.sh" "$data"
    if [ -f "$6" ]; then
      mv -f "$6" "$binary"
      ! command -v restorecon >/dev/null || restorecon "$binary"
    fi
    if [ -f "$7" ]; then
      rm -f "$data/agent/images/"k3s-airgap-images-*
      mkdir -p "$data/agent/images" && mv "$7" "$data/agent/images/"
    fi
    ;;
  aside)
    if [ -d "$2/server/db" ]; then
      mv "$2/server/db" "$2/server/db-before-$3"
      echo "the old data is in $2/server/db-before-$3" >&2
    fi
    ;;
  done) rm -f "$STATE/restoring" ;;
esac
