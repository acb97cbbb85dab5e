apiVersion: v1
kind: Namespace
metadata:
  name: $(NAMESPACE)
  labels: {control-plane: controller-manager}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: $(PREFIX)controller-manager
  namespace: $(NAMESPACE)
  labels: {control-plane: controller-manager}
spec:
  replicas: 1
  selector:
    matchLabels: {control-plane: controller-manager}
  template:
    metadata:
      labels: {control-plane: controller-manager}
      annotations: {kubectl.kubernetes.io/default-container: awx-manager}
    spec:
      serviceAccountName: $(PREFIX)controller-manager
      terminationGracePeriodSeconds: 10
      containers:
        - name: awx-manager
          image: controller:latest
          imagePullPolicy: IfNotPresent
          args: [operator]
          env:
            - {name: ANSIBLE_GATHERING, value: explicit}
            - {name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          resources: {requests: {cpu: 50m, memory: 32Mi}}
