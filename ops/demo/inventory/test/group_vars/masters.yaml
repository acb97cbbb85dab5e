k3s_server_args:
  - --disable traefik
  - --disable metrics-server
