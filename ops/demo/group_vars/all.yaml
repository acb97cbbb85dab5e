ansible_user: ubuntu
k3s_version: v1.33.4+k3s1
k3s_server_args:
  - --disable traefik
