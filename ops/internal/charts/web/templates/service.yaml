apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: {{ .Values.service.type }}
  selector: {app.kubernetes.io/name: web, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  ports:
    - {name: http, port: 80, targetPort: http}
