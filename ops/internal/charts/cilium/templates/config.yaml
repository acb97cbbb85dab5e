{{- if not (regexMatch "^[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?$" .Values.cluster.name) }}
{{- fail "cluster.name must be at most 32 characters of a-z, 0-9 and -" }}
{{- end }}
{{- if not (has (toString .Values.kubeProxyReplacement) (list "true" "false")) }}
{{- fail "kubeProxyReplacement must be true or false" }}
{{- end }}
{{- if and .Values.agent (not .Values.preflight.enabled) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: cilium-config
  namespace: {{ .Release.Namespace }}
data:
  cluster-name: {{ .Values.cluster.name | quote }}
  debug: {{ .Values.debug.enabled | quote }}
  enable-hubble: {{ .Values.hubble.enabled | quote }}
  kube-proxy-replacement: {{ .Values.kubeProxyReplacement | quote }}
  routing-mode: {{ .Values.routingMode | default "tunnel" | quote }}
  tunnel-protocol: {{ .Values.tunnelProtocol | default "vxlan" | quote }}
  ipam: {{ .Values.ipam.mode | quote }}
  {{- if eq .Values.ipam.mode "cluster-pool" }}
  cluster-pool-ipv4-cidr: {{ join " " .Values.ipam.operator.clusterPoolIPv4PodCIDRList | quote }}
  {{- end }}
  {{- if .Values.l2announcements.enabled }}
  enable-l2-announcements: "true"
  {{- end }}
  {{- with .Values.k8sClientRateLimit.qps }}
  k8s-client-qps: {{ quote . }}
  {{- end }}
  {{- with .Values.k8sClientRateLimit.burst }}
  k8s-client-burst: {{ quote . }}
  {{- end }}
{{- end }}
