{{- if .Values.autoscaler.enabled }}
{{- if not ((.Values.resources).requests).cpu }}
{{- fail "the autoscaler measures against resources.requests.cpu, so set that" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "viewcast.name" . }}
  labels: {{- include "viewcast.labels" . | nindent 4 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "viewcast.name" . }} }
  {{- with .Values.autoscaler }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    # The relay's alone: a sidecar's request would dilute it.
    - type: ContainerResource
      containerResource:
        container: relay
        name: cpu
        target: { type: Utilization, averageUtilization: {{ .cpuPercent }} }
    {{- range .metrics }}
    - {{ toJson . }}
    {{- end }}
  behavior: {{ toJson .behavior }}
  {{- end }}
{{- end }}
