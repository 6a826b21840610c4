{{/* Short enough for "-clients" to follow. */}}
{{- define "viewcast.name" -}}
{{- $name := contains "viewcast" .Release.Name | ternary .Release.Name (print .Release.Name "-viewcast") -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "viewcast.selector" -}}
app.kubernetes.io/name: viewcast
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "viewcast.labels" -}}
{{ include "viewcast.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "viewcast.secret" -}}
{{- .Values.existingSecret | default (include "viewcast.name" .) -}}
{{- end }}

{{- define "viewcast.secretKeys" -}}
token-key control-credential admin-credential metrics-credential
{{- end }}

{{- define "viewcast.adminScheme" -}}
{{- if and .Values.tls.secretName (has "admin" .Values.tls.ports) }}https{{ else }}http{{ end -}}
{{- end }}

{{/*
Takes a prefix and nested configuration, and gives a flag for each value. Unlike a variable, a
misspelt flag stops the relay; unlike a file, a changed one restarts it. Numbers go through JSON
because Helm would print a large one as 1e+06.
*/}}
{{- define "viewcast.flags" -}}
{{- $prefix := first . }}
{{- range $key, $value := last . }}
{{- $flag := print $prefix "-" (replace "_" "-" $key) }}
{{- if has (trimPrefix "--" $flag) (include "viewcast.secretKeys" . | splitList " ") }}
{{- fail (print "config." $key " would show in the pod's arguments; put it in existingSecret") }}
{{- else if kindIs "map" $value }}
{{- include "viewcast.flags" (list $flag $value) }}
{{- else if or (kindIs "slice" $value) (kindIs "string" $value) }}
- {{ print $flag "=" (join "," $value) | quote }}
{{- else if not (kindIs "invalid" $value) }}
- {{ print $flag "=" (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- end }}
