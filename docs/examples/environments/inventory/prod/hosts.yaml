masters:
  hosts:
    prod-master-01: {ansible_host: 203.0.113.11}
    prod-master-02: {ansible_host: 203.0.113.12}
    prod-master-03: {ansible_host: 203.0.113.13}
workers:
  hosts:
    prod-worker-01: {ansible_host: 203.0.113.21}
    prod-worker-02: {ansible_host: 203.0.113.22}
