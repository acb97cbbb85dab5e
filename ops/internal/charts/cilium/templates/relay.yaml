{{- if and .Values.hubble.enabled .Values.hubble.relay.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubble-relay
  namespace: {{ .Release.Namespace }}
  labels: {k8s-app: hubble-relay, app.kubernetes.io/part-of: cilium}
spec:
  replicas: 1
  selector:
    matchLabels: {k8s-app: hubble-relay}
  template:
    metadata:
      labels: {k8s-app: hubble-relay, app.kubernetes.io/part-of: cilium}
    spec:
      containers:
        - name: hubble-relay
          {{- include "cilium.image" (dict "image" .Values.hubble.relay.image) | nindent 10 }}
{{- end }}
