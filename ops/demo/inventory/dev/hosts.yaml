masters:
  hosts:
    dev-master-01: {ansible_host: 192.0.2.11}
workers:
  hosts:
    dev-worker-01: {ansible_host: 192.0.2.21}
    dev-worker-02: {ansible_host: 192.0.2.22}
