# Each folder of inventory/ is a cluster of that name.
masters:
  hosts:
    dev-master-01: {ansible_host: 192.0.2.11}
workers:
  hosts:
    dev-worker-01: {ansible_host: 192.0.2.21}
