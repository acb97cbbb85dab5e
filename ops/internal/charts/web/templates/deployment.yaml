apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {app.kubernetes.io/name: web, app.kubernetes.io/instance: {{ quote .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: web, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: web
        app.kubernetes.io/instance: {{ quote .Release.Name }}
        app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
    spec:
      containers:
        - name: web
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          # The message is read once, so only a new pod serves a new one.
          command:
            - sh
            - -c
            - trap "exit 0" TERM; mkdir /www; echo "$MESSAGE" >/www/index.html; httpd -f -p 8080 -h /www & wait
          env:
            - name: MESSAGE
              valueFrom:
                configMapKeyRef: {name: {{ .Release.Name }}, key: message}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 1
