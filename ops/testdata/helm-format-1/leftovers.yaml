apiVersion: v1
kind: ConfigMap
metadata:
  name: k3deck-leftovers-old
  namespace: default
data:
  leftovers.v1: '[{"apiVersion":"v1","kind":"PersistentVolumeClaim","namespace":"default","name":"data-old-0","uid":"0b7f3c1e-5a41-4d0c-9d55-2f6f1c8e7a10","why":"volume"},{"apiVersion":"v1","kind":"Secret","namespace":"default","name":"old-key","uid":"6c2d9e84-13b7-4f6a-8a02-c94d7e5b3f21","why":"kept"}]'
