image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The relay's configuration, nested as in its TOML file. The chart sets addresses and secrets.
config:
  log:
    format: json
  # limits:
  #   connections: 5000

# "[::]" in a cluster without IPv4.
listenAddress: 0.0.0.0

# A Secret with token-key, control-credential, admin-credential and metrics-credential.
# If empty, the chart makes random ones and keeps them across upgrades.
existingSecret: ""

tls:
  # A kubernetes.io/tls Secret. If empty, no port has TLS.
  secretName: ""
  ports: [control, clients, admin]

# The Service for players. The control and admin ports have their own, inside the cluster.
clientService:
  type: ClusterIP
  port: 7401
  # For WebTransport. Turn it off if your load balancer refuses TCP and UDP on one port.
  udp: true
  annotations: {}

# No CPU limit: throttling would stall every world in the middle of a tick.
resources:
  requests:
    cpu: "1"
    memory: 1Gi
  limits:
    memory: 1Gi

# Keep it above config.timeouts.shutdown.
terminationGracePeriodSeconds: 15

disruptionBudget:
  enabled: true
  # 1 lets a node's drain evict the relay. 0 holds the drain until you restart the Deployment,
  # which starts the new relay before it stops the old one.
  maxUnavailable: 1

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  # Required if the admin port has TLS: at least the certificate's serverName.
  tlsConfig: {}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
