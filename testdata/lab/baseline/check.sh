#!/bin/sh
# The questions that converge.yaml asks, as one script for one SSH command. Changes nothing.
set -e
[ "$(wc -l </proc/swaps)" = 1 ]
if grep -q swap /etc/fstab; then exit 1; fi
modprobe -n -a overlay br_netfilter
[ "$(cat /etc/modules-load.d/k8s.conf)" = "$(printf 'overlay\nbr_netfilter')" ]
for key in net.bridge.bridge-nf-call-iptables net.bridge.bridge-nf-call-ip6tables net.ipv4.ip_forward; do
  [ "$(sysctl -n $key)" = 1 ]
  grep -q "^$key *= *1" /etc/sysctl.conf
done
[ -x /usr/local/bin/k3s ]
# Only a server has credentials for the API.
if [ -e /etc/systemd/system/k3s.service ]; then k3s kubectl get nodes; fi
