helm_releases:
  - name: hello
    repository: https://charts.example.com
    chart: web
    version: 1.1.0
