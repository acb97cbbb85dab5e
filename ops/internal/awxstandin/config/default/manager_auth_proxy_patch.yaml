apiVersion: apps/v1
kind: Deployment
metadata: {name: controller-manager, namespace: system}
spec:
  template:
    spec:
      containers:
        - name: kube-rbac-proxy
          image: $(PROXY)
          args: [idle]
          ports: [{name: https, containerPort: 8443, protocol: TCP}]
          resources: {requests: {cpu: 5m, memory: 64Mi}}
