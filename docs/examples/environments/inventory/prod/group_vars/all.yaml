k3s_version: v1.33.4+k3s1
retention: 30d

# The first password is a random one: k3deck awx password prod
awx:
  operator_version: 2.19.1
  hostname: awx.example.com
  storage_size: 20Gi
  spec: # any fields of the AWX object; `k3deck awx pin prod --write` adds the digests
    image: quay.io/ansible/awx
    image_version: 24.6.1
