{{- if .Values.preflight.enabled }}
{{ include "cilium.account" (dict "name" "cilium-pre-flight" "namespace" .Release.Namespace) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium-pre-flight-check
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {k8s-app: cilium-pre-flight-check}
  template:
    metadata:
      labels: {k8s-app: cilium-pre-flight-check, app.kubernetes.io/part-of: cilium}
    spec:
      hostNetwork: true
      serviceAccountName: cilium-pre-flight
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: cilium-pre-flight-check
          {{- include "cilium.image" (dict "image" .Values.preflight.image) | nindent 10 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cilium-pre-flight-check
  namespace: {{ .Release.Namespace }}
spec:
  replicas: 1
  selector:
    matchLabels: {k8s-app: cilium-pre-flight-check-deployment}
  template:
    metadata:
      labels: {k8s-app: cilium-pre-flight-check-deployment, app.kubernetes.io/part-of: cilium}
    spec:
      hostNetwork: true
      serviceAccountName: cilium-pre-flight
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: cnp-validator
          command: [cilium-dbg, preflight, validate-cnp]
          {{- include "cilium.image" (dict "image" .Values.preflight.image) | nindent 10 }}
          {{- include "cilium.probe" 9235 | nindent 10 }}
          env:
            {{- include "cilium.env" . | nindent 12 }}
{{- end }}
