# Stage lacks the CRD of this kind, so the Kustomization monitoring fails.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: web, namespace: shop}
spec:
  selector:
    matchLabels: {app: web}
  endpoints: [{port: http}]
