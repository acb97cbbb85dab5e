apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: k3deck
  namespace: kube-system
spec:
  holderIdentity: 1 20000101-000000-5f3a ops@laptop (apply)
  acquireTime: "2000-01-01T00:00:00.000000Z"
  renewTime: "2000-01-01T00:00:10.000000Z"
  leaseDurationSeconds: 46
