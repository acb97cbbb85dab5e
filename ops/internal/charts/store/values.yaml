replicas: 1
storageClass: "" # the cluster's default
