image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs nats.url. The autoscaler ignores it.
replicas: 1

# With a URL, the relays form a cluster. The chart does not install NATS, which needs JetStream.
nats:
  # nats://HOST:4222 or tls://HOST:4222, or several with commas between them.
  url: ""
  # A Secret whose key "credential" is a .creds file, an nkey seed, USER:PASSWORD or a token.
  credentialSecret: ""
  # A Secret whose key "ca.crt" is what to trust instead of the system's roots.
  caSecret: ""
  # A kubernetes.io/tls Secret, if NATS asks for a client certificate.
  certSecret: ""

# Needs nats.url, and the metrics server.
autoscaler:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Of resources.requests.cpu. The rest is for the players of a relay that stops.
  cpuPercent: 50
  # More metrics, as in a HorizontalPodAutoscaler.
  metrics: []
  behavior:
    # Each relay that goes disconnects its players: wait for half an hour, then one in ten minutes.
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{ type: Pods, value: 1, periodSeconds: 600 }]

# These apply only with nats.url.
rollout:
  # How many relays are replaced at once, rounded up.
  maxSurge: 10%
  # Between a new relay being ready and an old one being stopped, for load balancers to find it.
  minReadySeconds: 10
  # A relay serves on for this long after it has left its Services, so that those whom it then
  # sends away do not come back to it. Left out before Kubernetes 1.30.
  stopDelaySeconds: 5
# Node labels to spread a cluster's relays over, where there is room. Add
# topology.kubernetes.io/zone only if every node has it.
spreadOver: [kubernetes.io/hostname]

# The relay's configuration, nested as in its TOML file. The chart sets addresses and secrets.
config:
  log:
    format: json
  # limits:
  #   connections: 5000
  # cluster:
  #   name: NAMESPACE_RELEASE, unless you set it
  #   lease_replicas: 3

# "[::]" in a cluster without IPv4.
listenAddress: 0.0.0.0

# A Secret with token-key, control-credential, admin-credential and metrics-credential.
# If empty, the chart makes random ones and keeps them across upgrades.
existingSecret: ""

tls:
  # A kubernetes.io/tls Secret. If empty, no port has TLS.
  certSecret: ""
  ports: [control, clients, admin]

# The Service for players. The control and admin ports have their own, inside the cluster.
clientService:
  type: ClusterIP
  port: 7401
  # For WebTransport. Turn it off if your load balancer refuses TCP and UDP on one port.
  udp: true
  # ClientIP keeps a WebTransport player on its relay when a NAT changes its port. It needs
  # players' own addresses, and it sends a player back to a relay that is cut off from NATS.
  sessionAffinity: None
  # Unless the type is ClusterIP. Local keeps players' addresses, and their traffic off other nodes.
  externalTrafficPolicy: Cluster
  annotations: {}

# No CPU limit: throttling would stall every world in the middle of a tick.
# The relay takes the default of config.limits.memory_bytes from limits.memory.
resources:
  requests:
    cpu: "1"
    memory: 1Gi
  limits:
    memory: 1Gi

# Keep it above config.timeouts.shutdown. The chart adds rollout.stopDelaySeconds.
terminationGracePeriodSeconds: 15

disruptionBudget:
  enabled: true
  # 1 lets drains evict one relay at a time. 0 holds a drain until you restart the Deployment,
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
