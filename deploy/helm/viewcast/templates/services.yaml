{{- include "viewcast.checkClientPorts" . -}}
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
  {{- /* Only a server-side apply can put a second protocol on a port. */}}
  {{- $annotations := .Values.clientService.annotations | default dict | deepCopy }}
  {{- $key := "argocd.argoproj.io/sync-options" }}
  {{- $options := list "ServerSideApply=true" (get $annotations $key) | compact | uniq | join "," }}
  annotations: {{ set $annotations $key $options | toJson }}
spec:
  type: {{ .Values.clientService.type }}
  sessionAffinity: {{ .Values.clientService.sessionAffinity }}
  {{- if ne .Values.clientService.type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.clientService.externalTrafficPolicy }}
  {{- end }}
  selector: {{- include "viewcast.selector" . | nindent 4 }}
  ports: {{- include "viewcast.clientPorts" . | nindent 4 }}
