# The API is reached the same way: k3deck tunnel -- kubectl get nodes
ansible_user: ubuntu
ansible_ssh_common_args: -o ProxyJump=ubuntu@bastion.example.com

k3s_version: v1.33.4+k3s1
k3s_config: # Cilium takes the place of these parts of k3s
  flannel-backend: none
  disable-network-policy: true
  disable-kube-proxy: true
  disable: [servicelb]

cilium_version: 1.18.2
cilium_l2: # free addresses of the hosts' network, for LoadBalancer Services
  pools: [198.51.100.240/28]
