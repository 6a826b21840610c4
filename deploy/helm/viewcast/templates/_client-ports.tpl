{{/*
A client-side patch tells a Service's ports apart by number alone, and TCP and UDP share one here.
Each list is written so that the TCP port outlives any such patch.
*/}}
{{- define "viewcast.clientPorts" -}}
{{- $port := .Values.clientService.port }}
{{- if .Values.clientService.udp }}
{{- /* A patch that adds both merges them, and the fields that the first one names win. */ -}}
- { name: clients, port: {{ $port }}, targetPort: clients, protocol: TCP }
- { name: clients-udp, port: {{ $port }}, targetPort: clients-udp, protocol: UDP }
{{- else }}
{{- /*
A patch that removes UDP deletes both, and then adds what has changed. So that this is a working
TCP port, it has no protocol, and its target is a number.
*/ -}}
- { name: clients, port: {{ $port }}, targetPort: 7401 }
{{- end }}
{{- end }}

{{/* Refuses an upgrade whose client-side patch would leave the Service without its UDP port. */}}
{{- define "viewcast.checkClientPorts" -}}
{{- $name := print (include "viewcast.name" .) "-clients" }}
{{- $service := lookup "v1" "Service" .Release.Namespace $name }}
{{- if and $service .Values.clientService.udp }}
  {{- $port := int .Values.clientService.port }}
  {{- $missing := list "TCP" "UDP" }}
  {{- range $service.spec.ports }}
    {{- if eq (int .port) $port }}{{ $missing = without $missing .protocol }}{{ end }}
  {{- end }}
  {{- /* Helm 4 goes on with the kind of apply that the release has had so far. */}}
  {{- $isServerSide := false }}
  {{- range $service.metadata.managedFields }}
    {{- if and (eq .operation "Apply") (not .subresource) }}
      {{- $isServerSide = semverCompare ">=4.0.0-0" $.Capabilities.HelmVersion.Version }}
    {{- end }}
  {{- end }}
  {{- if and $missing (not $isServerSide) }}
    {{- $patch := dict "spec" (dict "ports" (include "viewcast.clientPorts" . | fromYamlArray)) }}
    {{- $why := printf "the Service %s needs both TCP and UDP on port %d, which Helm's client-side patch cannot give it" $name $port }}
    {{- $command := printf "kubectl -n %s patch service %s --field-manager=helm --type=merge -p '%s'" .Release.Namespace $name (toJson $patch) }}
    {{- fail (printf "%s. Run this, which keeps its addresses, and then upgrade again:\n  %s\n" $why $command) }}
  {{- end }}
{{- end }}
{{- end }}
