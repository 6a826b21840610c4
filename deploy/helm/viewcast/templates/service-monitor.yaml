{{- if .Values.serviceMonitor.enabled }}
{{- $scheme := include "viewcast.adminScheme" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "viewcast.name" . }}
  labels:
    {{- include "viewcast.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # Makes the job "viewcast", which the alerts and the dashboard select.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "viewcast.selector" . | nindent 6 }}
      app.kubernetes.io/component: internal
  endpoints:
    - port: admin
      scheme: {{ $scheme }}
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: { name: {{ include "viewcast.secret" . | quote }}, key: metrics-credential }
      {{- if eq $scheme "https" }}
      {{- if not .Values.serviceMonitor.tlsConfig }}
      {{- fail "the admin port has TLS, so set serviceMonitor.tlsConfig.serverName" }}
      {{- end }}
      tlsConfig: {{ toJson .Values.serviceMonitor.tlsConfig }}
      {{- end }}
{{- end }}
