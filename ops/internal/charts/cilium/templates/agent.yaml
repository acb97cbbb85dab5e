{{- if and .Values.agent (not .Values.preflight.enabled) }}
{{- $rules := `[{apiGroups: [""], resources: [nodes, pods], verbs: [get, list]}, {apiGroups: [cilium.io], resources: [ciliumendpoints], verbs: [create]}]` }}
{{ include "cilium.account" (dict "name" "cilium" "namespace" .Release.Namespace "rules" $rules) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium
  namespace: {{ .Release.Namespace }}
  labels: {k8s-app: cilium, app.kubernetes.io/name: cilium-agent, app.kubernetes.io/part-of: cilium}
spec:
  selector:
    matchLabels: {k8s-app: cilium}
  updateStrategy: {{ toJson .Values.updateStrategy }}
  template:
    metadata:
      labels: {k8s-app: cilium, app.kubernetes.io/name: cilium-agent, app.kubernetes.io/part-of: cilium}
      {{- if .Values.rollOutCiliumPods }}
      annotations:
        {{- include "cilium.checksum" . | nindent 8 }}
      {{- end }}
    spec:
      hostNetwork: true
      serviceAccountName: cilium
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: cilium-agent
          command: [cilium-agent]
          {{- include "cilium.image" (dict "image" .Values.image) | nindent 10 }}
          {{- include "cilium.probe" 9879 | nindent 10 }}
          env:
            {{- include "cilium.env" . | nindent 12 }}
          securityContext:
            capabilities:
              add: [NET_ADMIN, NET_RAW]
          volumeMounts:
            - {name: config, mountPath: /tmp/cilium/config-map, readOnly: true}
            - {name: cilium-run, mountPath: /var/run/cilium}
            - {name: etc-cni-netd, mountPath: /host/etc/cni/net.d}
            - {name: host-programs, mountPath: /usr, readOnly: true}
      volumes:
        - name: host-programs # ip and iptables
          hostPath: {path: /usr, type: Directory}
        - name: config
          configMap: {name: cilium-config}
        - name: cilium-run
          hostPath: {path: /var/run/cilium, type: DirectoryOrCreate}
        - name: etc-cni-netd
          hostPath: {path: {{ .Values.cni.confPath | quote }}, type: DirectoryOrCreate}
{{- end }}
