{{- if .Values.operator.enabled }}
{{- $rules := `[{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create, get, patch]}]` }}
{{ include "cilium.account" (dict "name" "cilium-operator" "namespace" .Release.Namespace "rules" $rules) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cilium-operator
  namespace: {{ .Release.Namespace }}
  labels: {io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {io.cilium/app: operator, name: cilium-operator}
  strategy:
    type: RollingUpdate
    # A lone replica must go first, or on one node its successor finds no place.
    rollingUpdate: {maxSurge: 25%, maxUnavailable: {{ eq (int .Values.operator.replicas) 1 | ternary "100%" "50%" }}}
  template:
    metadata:
      labels: {io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium}
      {{- if .Values.operator.rollOutPods }}
      annotations:
        {{- include "cilium.checksum" . | nindent 8 }}
      {{- end }}
    spec:
      hostNetwork: true
      serviceAccountName: cilium-operator
      priorityClassName: system-cluster-critical
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {io.cilium/app: operator}
      tolerations:
        {{- if semverCompare "<1.18" .Chart.Version }}
        - {operator: Exists}
        {{- else }}
        - {operator: Exists, key: node-role.kubernetes.io/control-plane}
        - {operator: Exists, key: node.kubernetes.io/not-ready}
        {{- end }}
      containers:
        - name: cilium-operator
          command: [cilium-operator-generic]
          {{- include "cilium.image" (dict "image" .Values.operator.image "suffix" "-generic") | nindent 10 }}
          {{- include "cilium.probe" 9234 | nindent 10 }}
          env:
            {{- include "cilium.env" . | nindent 12 }}
{{- end }}
