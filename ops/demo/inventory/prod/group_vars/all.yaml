k3deck_readonly: true
k3s_api_endpoint: k8s.example.com
