apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-setup
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}
data:
  setup.sh: echo the store is set up
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-setup
  annotations: {helm.sh/hook: pre-install}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: setup
          image: busybox:1
          command: [sh, /setup/setup.sh]
          volumeMounts:
            - {name: setup, mountPath: /setup}
      volumes:
        - name: setup
          configMap: {name: {{ .Release.Name }}-setup}
