apiVersion: apps/v1
kind: Deployment
metadata: {name: basics}
spec:
  strategy: {type: Recreate} # two pods cannot share a node's ports
  selector:
    matchLabels: {app.kubernetes.io/name: basics}
  template:
    metadata:
      labels: {app.kubernetes.io/name: basics}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/hostname: node1} # where the other stand-ins look for it
      serviceAccountName: basics
      containers:
        - name: basics
          image: lab/basics:1
          args: [basics]
          readinessProbe:
            tcpSocket: {port: 80}
            periodSeconds: 1
