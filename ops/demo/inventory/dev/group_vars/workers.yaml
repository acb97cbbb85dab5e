k3s_config:
  node-label: [zone=lab]
node_sysctls:
  vm.max_map_count: 262144
