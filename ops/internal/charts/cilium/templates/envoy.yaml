{{- $enabled := .Values.envoy.enabled }}
{{- if kindIs "invalid" $enabled }}
{{- $enabled = semverCompare ">=1.16" (.Values.upgradeCompatibility | default "1.16") }}
{{- end }}
{{- if and $enabled (not .Values.preflight.enabled) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium-envoy
  namespace: {{ .Release.Namespace }}
  labels: {k8s-app: cilium-envoy, name: cilium-envoy, app.kubernetes.io/part-of: cilium}
spec:
  selector:
    matchLabels: {k8s-app: cilium-envoy}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 2}
  template:
    metadata:
      labels: {k8s-app: cilium-envoy, name: cilium-envoy, app.kubernetes.io/part-of: cilium}
      {{- if .Values.envoy.rollOutPods }}
      annotations:
        cilium.io/cilium-envoy-configmap-checksum: {{ toJson .Values.envoy | sha256sum | quote }}
      {{- end }}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: cilium-envoy
          {{- include "cilium.image" (dict "image" .Values.envoy.image) | nindent 10 }}
{{- end }}
