k3deck_readonly: true
k3deck_theme: production
k3s_api_endpoint: k8s.example.com

cilium_version: 1.18.2
cilium_values:
  hubble: {relay: {enabled: true}}
cilium_l2:
  pools: [203.0.113.240/28]

helm_releases:
  - name: front
    namespace: shop
    repository: https://charts.example.com
    chart: web
    version: 1.1.0
    values: {replicas: 2, service: {type: LoadBalancer}}
  - name: stock
    namespace: shop
    repository: https://charts.example.com
    chart: store
    version: 1.0.0
