apiVersion: v1
kind: ConfigMap
metadata: {name: banner, namespace: shop}
data:
  text: Free delivery this week
