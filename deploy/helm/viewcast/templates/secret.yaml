{{- if not .Values.existingSecret }}
{{- $name := include "viewcast.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "viewcast.labels" . | nindent 4 }}
data:
  {{- range include "viewcast.secretKeys" . | splitList " " }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
