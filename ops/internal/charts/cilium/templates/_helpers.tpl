{{/* A container's image fields, from an image value and an optional suffix of the repository. */}}
{{- define "cilium.image" -}}
image: {{ .image.override | default (printf "%s%s:%s" .image.repository (.suffix | default "") .image.tag) | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
{{- end }}

{{/* The environment of a container that talks to the API. */}}
{{- define "cilium.env" -}}
- name: K8S_NODE_NAME
  valueFrom:
    fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
{{- with .Values.k8sServiceHost }}
- name: KUBERNETES_SERVICE_HOST
  value: {{ . | quote }}
{{- end }}
{{- with .Values.k8sServicePort }}
- name: KUBERNETES_SERVICE_PORT
  value: {{ . | quote }}
{{- end }}
{{- end }}

{{/* A stand-in program listens on the given port of its host once its work is done. */}}
{{- define "cilium.probe" -}}
readinessProbe:
  httpGet: {host: 127.0.0.1, port: {{ . }}, path: /healthz}
  periodSeconds: 1
  timeoutSeconds: 5
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "cilium.checksum" -}}
cilium.io/cilium-configmap-checksum: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
{{- end }}

{{- define "cilium.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ .namespace }}
{{- if .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .name }}
rules: {{ .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ .namespace }}}
{{- end }}
{{- end }}
