# Three servers survive the loss of one. k3deck starts the first, and joins the others to it.
masters:
  hosts:
    prod-master-01: {ansible_host: 198.51.100.11}
    prod-master-02: {ansible_host: 198.51.100.12}
    prod-master-03: {ansible_host: 198.51.100.13}
workers:
  hosts:
    prod-worker-01: {ansible_host: 198.51.100.21}
    prod-worker-02: {ansible_host: 198.51.100.22}
