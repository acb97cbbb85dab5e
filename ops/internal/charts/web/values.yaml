replicas: 1
image: {repository: busybox, tag: "1"}
service: {type: ClusterIP}
message: hello
password: web-default-password
