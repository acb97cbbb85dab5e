k3s_server_args:
  - --disable=traefik
  - --flannel-backend=none
  - --disable-network-policy
  - --disable-kube-proxy
