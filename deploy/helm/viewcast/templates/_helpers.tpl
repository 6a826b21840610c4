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
{{- if and .Values.tls.certSecret (has "admin" .Values.tls.ports) }}https{{ else }}http{{ end -}}
{{- end }}

{{/* Unique to the release, in the 64 characters that the relay takes. */}}
{{- define "viewcast.clusterName" -}}
{{- $name := print .Release.Namespace "_" .Release.Name -}}
{{- le (len $name) 64 | ternary $name (print (trunc 55 $name) "_" (sha256sum $name | trunc 8)) -}}
{{- end }}

{{/* Refuses values that would give relays which do not know of one another, or show a secret. */}}
{{- define "viewcast.checkNats" -}}
{{- $nats := .Values.nats }}
{{- $why := "without NATS a world lives on one relay, and players who reach another would not find it" }}
{{- if contains "@" $nats.url }}
{{- fail "a user or password in nats.url would show in the pod's arguments; put it in nats.credentialSecret" }}
{{- else if $nats.url }}
{{- else if .Values.autoscaler.enabled }}
{{- fail (print "autoscaler.enabled needs nats.url: " $why) }}
{{- else if gt (int .Values.replicas) 1 }}
{{- fail (print "replicas over 1 needs nats.url: " $why) }}
{{- else if or $nats.credentialSecret $nats.caSecret $nats.certSecret }}
{{- fail "a Secret under nats needs nats.url" }}
{{- end }}
{{- end }}

{{/* The Secrets that the relay reads, in YAML, by their folder in /etc/viewcast. */}}
{{- define "viewcast.mountedSecrets" -}}
secrets: {{ include "viewcast.secret" . | quote }}
{{- $nats := .Values.nats }}
{{- $optional := dict "tls" .Values.tls.certSecret "nats-credential" $nats.credentialSecret "nats-ca" $nats.caSecret "nats-tls" $nats.certSecret }}
{{- range $folder, $name := $optional }}
{{- if $name }}
{{ $folder }}: {{ quote $name }}
{{- end }}
{{- end }}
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
{{- else if hasPrefix "--nats" $flag }}
{{- fail (print "instead of config." $key ", set nats.url, nats.credentialSecret, nats.caSecret or nats.certSecret") }}
{{- else if eq $flag "--tls" }}
{{- fail "instead of config.tls, set tls.certSecret and tls.ports" }}
{{- else if has $flag (list "--control" "--clients" "--admin") }}
{{- fail (print "instead of config." $key ", set listenAddress or clientService.port") }}
{{- else if kindIs "map" $value }}
{{- include "viewcast.flags" (list $flag $value) }}
{{- else if or (kindIs "slice" $value) (kindIs "string" $value) }}
- {{ print $flag "=" (join "," $value) | quote }}
{{- else if not (kindIs "invalid" $value) }}
- {{ print $flag "=" (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- end }}
