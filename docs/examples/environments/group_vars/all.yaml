# For every cluster. What differs, such as retention, is in each one's own group_vars.
ansible_user: ubuntu

helm_releases:
  - name: metrics
    namespace: monitoring
    repository: https://prometheus-community.github.io/helm-charts
    chart: kube-prometheus-stack
    version: 77.0.0
    values:
      prometheus:
        prometheusSpec: {retention: "{{ retention }}"}

# Each cluster follows its own folder, clusters/NAME. The first apply prints the deploy key to add.
flux:
  version: v2.8.8
  url: ssh://git@git.example.com/team/fleet.git
