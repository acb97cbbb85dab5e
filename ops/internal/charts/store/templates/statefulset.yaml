apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: {app.kubernetes.io/name: store, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: store, app.kubernetes.io/instance: {{ quote .Release.Name }}}
    spec:
      containers:
        - name: store
          image: busybox:1
          command: [sh, -c, 'trap "exit 0" TERM; date >>/data/starts; sleep 2147483647 & wait']
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: 1Gi}
