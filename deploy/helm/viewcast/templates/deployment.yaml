apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "viewcast.name" . }}
  labels: {{- include "viewcast.labels" . | nindent 4 }}
spec:
  # A world lives on one relay: a second would get clients whose game server publishes to the first.
  replicas: 1
  # The old relay is stopped as soon as the new one is ready, and not at all if that cannot start.
  # It has no preStop delay, which would keep its worlds from clients that reach the new one.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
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
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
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
            {{- if .Values.tls.secretName }}
            - --tls-cert-file=/etc/viewcast/tls/tls.crt
            - --tls-key-file=/etc/viewcast/tls/tls.key
            - --tls-ports={{ join "," .Values.tls.ports }}
            {{- end }}
            {{- include "viewcast.flags" (list "-" .Values.config) | trim | nindent 12 }}
          ports:
            - { name: control, containerPort: 7400 }
            - { name: clients, containerPort: 7401 }
            - { name: clients-udp, containerPort: 7401, protocol: UDP }
            - { name: admin, containerPort: 7402 }
          {{- $scheme := include "viewcast.adminScheme" . | upper }}
          # Both are patient with a busy relay, as there is no other to take its place.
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
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Whole folders, so that a changed Secret reaches the running relay.
          volumeMounts:
            - { name: secrets, mountPath: /etc/viewcast/secrets, readOnly: true }
            {{- if .Values.tls.secretName }}
            - { name: tls, mountPath: /etc/viewcast/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: secrets
          secret: { secretName: {{ include "viewcast.secret" . | quote }} }
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
