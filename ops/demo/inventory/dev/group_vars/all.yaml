helm_releases:
  - name: hello
    repository: https://charts.example.com
    chart: web
    version: 1.1.0

flux:
  version: v2.8.8
  url: ssh://git@git.example.com/fleet.git
