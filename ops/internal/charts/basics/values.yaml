defaultStorageClass: true
