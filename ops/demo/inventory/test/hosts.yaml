masters:
  hosts:
    test-master-01: {ansible_host: 198.51.100.11}
workers:
  hosts:
    test-worker-01: {ansible_host: 198.51.100.21}
    test-worker-02: {ansible_host: 198.51.100.22}
    test-worker-03: {ansible_host: 198.51.100.23}
