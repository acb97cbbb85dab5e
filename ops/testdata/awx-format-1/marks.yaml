apiVersion: apps/v1
kind: Deployment
metadata:
  name: awx-operator-controller-manager
  namespace: awx
  annotations: {k3deck.io/operator.v1: awx@2.19.1}
---
apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata:
  name: awx
  namespace: awx
  annotations: {k3deck.io/kept-images.v1: "redis_image,ee_images"}
