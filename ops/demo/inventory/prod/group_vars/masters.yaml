k3s_server_args:
  - --disable=traefik,servicelb
  - --flannel-backend=none
  - --disable-network-policy
  - --disable-kube-proxy
