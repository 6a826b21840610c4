apiVersion: v1
kind: Service
metadata:
  name: {{ include "viewcast.name" . }}
  labels: {{- include "viewcast.labels" . | nindent 4 }}
    app.kubernetes.io/component: internal
spec:
  selector: {{- include "viewcast.selector" . | nindent 4 }}
  ports:
    - { name: control, port: 7400, targetPort: control }
    - { name: admin, port: 7402, targetPort: admin }
---
# Apart, so that exposing it exposes nothing else.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "viewcast.name" . }}-clients
  labels: {{- include "viewcast.labels" . | nindent 4 }}
    app.kubernetes.io/component: clients
  annotations: {{ toJson .Values.clientService.annotations }}
spec:
  type: {{ .Values.clientService.type }}
  sessionAffinity: {{ .Values.clientService.sessionAffinity }}
  {{- if ne .Values.clientService.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.clientService.externalTrafficPolicy }}
  {{- end }}
  selector: {{- include "viewcast.selector" . | nindent 4 }}
  ports:
    - { name: clients, port: {{ .Values.clientService.port }}, targetPort: clients }
    {{- if .Values.clientService.udp }}
    - { name: clients-udp, port: {{ .Values.clientService.port }}, targetPort: clients-udp, protocol: UDP }
    {{- end }}
