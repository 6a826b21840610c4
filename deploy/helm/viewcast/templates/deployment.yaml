{{- include "viewcast.checkNats" . }}
{{- $nats := .Values.nats }}
{{- $secrets := include "viewcast.mountedSecrets" . | fromYaml }}
{{- /* A lone relay that lingered would keep its worlds from clients that reach its successor. */}}
{{- $stopDelay := 0 }}
{{- if and $nats.url (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $stopDelay = int .Values.rollout.stopDelaySeconds }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "viewcast.name" . }}
  labels: {{- include "viewcast.labels" . | nindent 4 }}
spec:
  {{- /* Otherwise each upgrade would undo the autoscaler's work. */}}
  {{- if not .Values.autoscaler.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  {{- if $nats.url }}
  minReadySeconds: {{ .Values.rollout.minReadySeconds }}
  {{- end }}
  # An old relay is stopped only once a new one is ready, and not at all if that cannot start.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: {{ empty $nats.url | ternary 1 .Values.rollout.maxSurge | toJson }}
      maxUnavailable: 0
  selector:
    matchLabels: {{- include "viewcast.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "viewcast.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # They would arrive as VIEWCAST_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.terminationGracePeriodSeconds $stopDelay }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      {{- if and $nats.url .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range .Values.spreadOver }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "viewcast.selector" $ | nindent 14 }}
          # The pods that a rollout is about to stop do not count.
          matchLabelKeys: [pod-template-hash]
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: relay
          {{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository }}
          image: {{ print $repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --control={{ .Values.listenAddress }}:7400
            - --clients={{ .Values.listenAddress }}:7401
            - --admin={{ .Values.listenAddress }}:7402
            {{- range include "viewcast.secretKeys" . | splitList " " }}
            - --{{ . }}-file=/etc/viewcast/secrets/{{ . }}
            {{- end }}
            {{- if .Values.tls.certSecret }}
            - --tls-cert-file=/etc/viewcast/tls/tls.crt
            - --tls-key-file=/etc/viewcast/tls/tls.key
            - --tls-ports={{ join "," .Values.tls.ports }}
            {{- end }}
            {{- with $nats.url }}
            - {{ print "--nats=" . | quote }}
            {{- if not (($.Values.config).cluster).name }}
            # Two releases on one NATS would otherwise take each other's worlds.
            - --cluster-name={{ include "viewcast.clusterName" $ }}
            {{- end }}
            {{- end }}
            {{- if $nats.credentialSecret }}
            - --nats-credential-file=/etc/viewcast/nats-credential/credential
            {{- end }}
            {{- if $nats.caSecret }}
            - --nats-ca-file=/etc/viewcast/nats-ca/ca.crt
            {{- end }}
            {{- if $nats.certSecret }}
            - --nats-cert-file=/etc/viewcast/nats-tls/tls.crt
            - --nats-key-file=/etc/viewcast/nats-tls/tls.key
            {{- end }}
            {{- include "viewcast.flags" (list "-" .Values.config) | trim | nindent 12 }}
          ports:
            - { name: control, containerPort: 7400 }
            - { name: clients, containerPort: 7401 }
            - { name: clients-udp, containerPort: 7401, protocol: UDP }
            - { name: admin, containerPort: 7402 }
          {{- $scheme := include "viewcast.adminScheme" . | upper }}
          # Both are patient with a busy relay, as giving up on it would disconnect its players.
          readinessProbe:
            httpGet: { path: /readyz, port: admin, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          livenessProbe:
            httpGet: { path: /healthz, port: admin, scheme: {{ $scheme }} }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with $stopDelay }}
          lifecycle:
            preStop: { sleep: { seconds: {{ . }} } }
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Whole folders, so that a changed Secret reaches the running relay.
          volumeMounts:
            {{- range $folder, $_ := $secrets }}
            - { name: {{ $folder }}, mountPath: /etc/viewcast/{{ $folder }}, readOnly: true }
            {{- end }}
      volumes:
        {{- range $folder, $name := $secrets }}
        - name: {{ $folder }}
          secret: { secretName: {{ quote $name }} }
        {{- end }}
