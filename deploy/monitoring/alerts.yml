# For relays scraped as the job "viewcast". Test with: promtool test rules alerts.test.yml
groups:
  - name: viewcast
    rules:
      - alert: ViewcastDown
        expr: up{job="viewcast"} == 0 or absent(up{job="viewcast"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The relay cannot be scraped. Check its log, and the metrics credential.

      - alert: ViewcastDrained
        expr: viewcast_ready{job="viewcast"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The relay is drained, and takes no new client or game server until it is restarted.

      - alert: ViewcastRestarting
        expr: changes(process_start_time_seconds{job="viewcast"}[15m]) >= 3
        labels: { severity: critical }
        annotations:
          summary: The relay keeps restarting. Check its log, and whether it runs out of memory.

      - alert: ViewcastWorldPanicked
        expr: increase(viewcast_world_panics_total{job="viewcast"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: A fault in the relay closed a world. Its log has the panic.

      - alert: ViewcastWorldStalled
        expr: viewcast_worlds_stalled{job="viewcast"} > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A game server is connected but sends no ticks. The relay's log names the world.

      - alert: ViewcastFallingBehind
        expr: |
          rate(viewcast_ticks_coalesced_total{job="viewcast"}[5m])
            / rate(viewcast_ticks_total{job="viewcast"}[5m]) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of ticks are too late to be sent. Add CPU, or lower the budgets.

      # Limits that any stranger can run into, such as an input's size, are only on the dashboard.
      - alert: ViewcastAtLimit
        expr: |
          increase(viewcast_limit_hits_total{
            job="viewcast", limit=~"memory_bytes|worlds|sockets|connections|activity_bytes"
          }[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The relay is refusing work at its limit of {{ $labels.limit }}."

      # One large world is refused from 75%.
      - alert: ViewcastMemoryLow
        expr: viewcast_memory_bytes{job="viewcast"} / viewcast_memory_limit_bytes{job="viewcast"} > 0.6
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The relay uses over 60% of limits.memory_bytes. Give it more, or move a world.

      - alert: ViewcastBadTicks
        expr: increase(viewcast_bad_ticks_total{job="viewcast"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A game server was cut off ({{ $labels.reason }}). Its error names the field."

      - alert: ViewcastClientsTooSlow
        expr: |
          increase(viewcast_closes_total{job="viewcast", reason="too_slow"}[10m])
            > ignoring (reason) (10 + 0.1 * max_over_time(viewcast_connections{job="viewcast"}[10m]))
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of the clients were closed as too slow. Check the relay's network.

      - alert: ViewcastFileDescriptorsLow
        expr: process_open_fds{job="viewcast"} / process_max_fds{job="viewcast"} > 0.8
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The relay uses over 80% of its file descriptors. Raise their limit.

      - alert: ViewcastReloadFailing
        expr: viewcast_reload_failing{job="viewcast"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A changed secret or certificate is refused, so a restart would fail. The log names it.

      - alert: ViewcastCertificateExpiring
        expr: viewcast_tls_certificate_expiry_timestamp_seconds{job="viewcast"} - time() < 7 * 86400
        labels: { severity: warning }
        annotations:
          summary: The relay's TLS certificate has under a week left.

      - alert: ViewcastCutOff
        expr: viewcast_cluster_cut_off{job="viewcast"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The relay cannot reach NATS, so it serves only the worlds that are published to it.

      - alert: ViewcastLogLagging
        expr: |
          histogram_quantile(0.99, rate(viewcast_cluster_lag_seconds_bucket{job="viewcast"}[5m])) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of other relays' ticks take 250 ms to get here. Check NATS, the CPU and the clocks.

      # A restart of NATS is one gap in each followed world.
      - alert: ViewcastLogGaps
        expr: |
          increase(viewcast_cluster_gaps_total{job="viewcast"}[10m])
            > 3 * clamp_min(max_over_time(viewcast_cluster_followed_worlds{job="viewcast"}[10m]), 1)
        labels: { severity: warning }
        annotations:
          summary: The relay keeps missing ticks, and its players events. Check NATS's log for slow consumers.

      # A world's first client is a resync too, so short matches make some all the time.
      - alert: ViewcastResyncing
        expr: |
          increase(viewcast_cluster_resyncs_total{job="viewcast"}[10m])
            > 30 * clamp_min(max_over_time(viewcast_cluster_followed_worlds{job="viewcast"}[10m]), 1)
        labels: { severity: warning }
        annotations:
          summary: The relay keeps fetching whole worlds. Check for gaps, and for two game servers with one world.
