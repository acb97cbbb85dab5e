masters:
  hosts:
    stage-master-01: {ansible_host: 192.0.2.111}
workers:
  hosts:
    stage-worker-01: {ansible_host: 192.0.2.121}
    stage-worker-02: {ansible_host: 192.0.2.122}
