apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-path
  annotations: {storageclass.kubernetes.io/is-default-class: {{ quote .Values.defaultStorageClass }}}
provisioner: lab.example.com/local-path
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: lab
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: lab.example.com/ingress}
