cilium_version: 1.17.4

helm_releases:
  - name: front
    namespace: shop
    repository: https://charts.example.com
    chart: web
    version: 1.1.0
    values:
      replicas: 2
      message: Hello from stage
      password: "{{ lookup('env', 'FRONT_PASSWORD') | default('correct-horse', true) }}"

flux:
  version: v2.8.8
  url: ssh://git@git.example.com/fleet.git
