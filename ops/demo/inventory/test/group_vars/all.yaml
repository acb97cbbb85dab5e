# AWX was installed here by hand. This describes it as it runs.
awx:
  operator_version: 2.19.1
  hostname: awx.test.example.com
  ingress_class: nginx
  spec:
    # Only the application's image is named. The operator picks the others.
    image: quay.io/ansible/awx
    image_version: 24.6.1
