# Written by `k3deck awx export` (format 1), which replaces it. Put changes in the inventory, or in patches.
---
apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata:
  name: awx
  namespace: awx
