# One machine, which is the server and also runs the pods.
all:
  vars:
    k3deck_cluster: home
    ansible_user: ubuntu # who may use sudo; add -K if it asks for a password
    k3s_version: v1.33.4+k3s1
    k3s_config:
      cluster-init: true # etcd in place of SQLite, so that more servers can join later
  children:
    masters:
      hosts:
        home-01: {ansible_host: 192.0.2.10}
