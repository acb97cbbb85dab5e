apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-key
  annotations: {helm.sh/resource-policy: keep}
data:
  key: {{ b64enc "store-default-key" }}
