# In each test, relay "well" stays short of the alert and relay "ill" sets it off.
rule_files: [alerts.yml]

tests:
  - name: one missed scrape is not an outage
    interval: 1m
    input_series:
      - series: up{job="viewcast", instance="well"}
        values: 1 1 1 0 1
      - series: up{job="viewcast", instance="ill"}
        values: 1 1 0 0 0
    alert_rule_test:
      - { alertname: ViewcastDown, eval_time: 2m, exp_alerts: [] }
      - alertname: ViewcastDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay cannot be scraped. Check its log, and the metrics credential.

  - name: no relay is scraped at all
    interval: 1m
    input_series:
      - series: up{job="other", instance="other"}
        values: 1x5
    alert_rule_test:
      - { alertname: ViewcastDown, eval_time: 0m, exp_alerts: [] }
      - alertname: ViewcastDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: viewcast }
            exp_annotations:
              summary: The relay cannot be scraped. Check its log, and the metrics credential.

  - name: a drain that a restart follows is not an outage
    interval: 1m
    input_series:
      - series: viewcast_ready{job="viewcast", instance="well"}
        values: 1 0 0 1 1
      - series: viewcast_ready{job="viewcast", instance="ill"}
        values: 1 0 0 0 0
    alert_rule_test:
      - { alertname: ViewcastDrained, eval_time: 2m, exp_alerts: [] }
      - alertname: ViewcastDrained
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay is drained, and takes no new client or game server until it is restarted.

  - name: two restarts are an upgrade and its rollback
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="viewcast", instance="well"}
        values: 1 2 3 3 3
      - series: process_start_time_seconds{job="viewcast", instance="ill"}
        values: 1 2 3 4 5
    alert_rule_test:
      - { alertname: ViewcastRestarting, eval_time: 2m, exp_alerts: [] }
      - alertname: ViewcastRestarting
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay keeps restarting. Check its log, and whether it runs out of memory.

  - name: one panic, which then passes
    interval: 1m
    input_series:
      - series: viewcast_world_panics_total{job="viewcast", instance="well"}
        values: 0x20
      - series: viewcast_world_panics_total{job="viewcast", instance="ill"}
        values: 0 0 1x18
    alert_rule_test:
      - { alertname: ViewcastWorldPanicked, eval_time: 1m, exp_alerts: [] }
      - { alertname: ViewcastWorldPanicked, eval_time: 15m, exp_alerts: [] }
      - alertname: ViewcastWorldPanicked
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: viewcast, instance: ill }
            exp_annotations:
              summary: A fault in the relay closed a world. Its log has the panic.

  - name: a game that pauses, or hangs
    interval: 1m
    input_series:
      - series: viewcast_worlds_stalled{job="viewcast", instance="well"}
        values: 0 1 0 1 0
      - series: viewcast_worlds_stalled{job="viewcast", instance="ill"}
        values: 0 0 1 1 0
    alert_rule_test:
      - { alertname: ViewcastWorldStalled, eval_time: 2m, exp_alerts: [] }
      - { alertname: ViewcastWorldStalled, eval_time: 4m, exp_alerts: [] }
      - alertname: ViewcastWorldStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: A game server is connected but sends no ticks. The relay's log names the world.

  - name: 4% of ticks are late, or 6%
    interval: 1m
    input_series:
      - series: viewcast_ticks_total{job="viewcast", instance="well"}
        values: 0+1200x20
      - series: viewcast_ticks_total{job="viewcast", instance="ill"}
        values: 0+1200x20
      - series: viewcast_ticks_coalesced_total{job="viewcast", instance="well"}
        values: 0+48x20
      - series: viewcast_ticks_coalesced_total{job="viewcast", instance="ill"}
        values: 0+72x20
    alert_rule_test:
      - { alertname: ViewcastFallingBehind, eval_time: 4m, exp_alerts: [] }
      - alertname: ViewcastFallingBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: Over 5% of ticks are too late to be sent. Add CPU, or lower the budgets.

  - name: a stranger's limit, or the relay's
    interval: 1m
    input_series:
      - series: viewcast_limit_hits_total{job="viewcast", instance="well", limit="input_bytes"}
        values: 0+100x5
      - series: viewcast_limit_hits_total{job="viewcast", instance="ill", limit="connections"}
        values: 0 0 1 1
    alert_rule_test:
      - { alertname: ViewcastAtLimit, eval_time: 1m, exp_alerts: [] }
      - alertname: ViewcastAtLimit
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill, limit: connections }
            exp_annotations:
              summary: The relay is refusing work at its limit of connections.

  - name: one large tick, or a large world
    interval: 1m
    input_series:
      - series: viewcast_memory_limit_bytes{job="viewcast", instance="well"}
        values: 1000x10
      - series: viewcast_memory_limit_bytes{job="viewcast", instance="ill"}
        values: 1000x10
      - series: viewcast_memory_bytes{job="viewcast", instance="well"}
        values: 500x4 900 500x4
      - series: viewcast_memory_bytes{job="viewcast", instance="ill"}
        values: 650x10
    alert_rule_test:
      - { alertname: ViewcastMemoryLow, eval_time: 4m, exp_alerts: [] }
      - alertname: ViewcastMemoryLow
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay uses over 60% of limits.memory_bytes. Give it more, or move a world.

  - name: a restart of the relay is not a bad tick
    interval: 1m
    input_series:
      - series: viewcast_bad_ticks_total{job="viewcast", instance="well", reason="invalid"}
        values: 5 5 0 0
      - series: viewcast_bad_ticks_total{job="viewcast", instance="ill", reason="invalid"}
        values: 0 0 1 1
    alert_rule_test:
      - { alertname: ViewcastBadTicks, eval_time: 1m, exp_alerts: [] }
      - alertname: ViewcastBadTicks
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill, reason: invalid }
            exp_annotations:
              summary: A game server was cut off (invalid). Its error names the field.

  - name: 100 of 1,000 clients in ten minutes, or 120
    interval: 1m
    input_series:
      - series: viewcast_connections{job="viewcast", instance="well"}
        values: 1000x20
      - series: viewcast_connections{job="viewcast", instance="ill"}
        values: 1000x20
      - series: viewcast_closes_total{job="viewcast", instance="well", reason="too_slow"}
        values: 0+10x20
      - series: viewcast_closes_total{job="viewcast", instance="ill", reason="too_slow"}
        values: 0+12x20
    alert_rule_test:
      - { alertname: ViewcastClientsTooSlow, eval_time: 5m, exp_alerts: [] }
      - alertname: ViewcastClientsTooSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: Over a tenth of the clients were closed as too slow. Check the relay's network.

  - name: 79% of the descriptors, or 81%
    interval: 1m
    input_series:
      - series: process_max_fds{job="viewcast", instance="well"}
        values: 1000x5
      - series: process_max_fds{job="viewcast", instance="ill"}
        values: 1000x5
      - series: process_open_fds{job="viewcast", instance="well"}
        values: 790x5
      - series: process_open_fds{job="viewcast", instance="ill"}
        values: 810x5
    alert_rule_test:
      - { alertname: ViewcastFileDescriptorsLow, eval_time: 1m, exp_alerts: [] }
      - alertname: ViewcastFileDescriptorsLow
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay uses over 80% of its file descriptors. Raise their limit.

  - name: a key that lands after its certificate is not a failure
    interval: 1m
    input_series:
      - series: viewcast_reload_failing{job="viewcast", instance="well"}
        values: 1 1 0x8
      - series: viewcast_reload_failing{job="viewcast", instance="ill"}
        values: 1x10
    alert_rule_test:
      - { alertname: ViewcastReloadFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: ViewcastReloadFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: A changed secret or certificate is refused, so a restart would fail. The log names it.

  - name: eight days left, or just under seven
    interval: 1m
    input_series:
      - series: viewcast_tls_certificate_expiry_timestamp_seconds{job="viewcast", instance="well"}
        values: 691200x5
      - series: viewcast_tls_certificate_expiry_timestamp_seconds{job="viewcast", instance="ill"}
        values: 604920x5
    alert_rule_test:
      - { alertname: ViewcastCertificateExpiring, eval_time: 1m, exp_alerts: [] }
      - alertname: ViewcastCertificateExpiring
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay's TLS certificate has under a week left.

  - name: a restart of NATS, or an outage
    interval: 1m
    input_series:
      - series: viewcast_cluster_cut_off{job="viewcast", instance="well"}
        values: 0 0 0 1 0
      - series: viewcast_cluster_cut_off{job="viewcast", instance="ill"}
        values: 0 0 1 1 1
    alert_rule_test:
      - { alertname: ViewcastCutOff, eval_time: 2m, exp_alerts: [] }
      - alertname: ViewcastCutOff
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay cannot reach NATS, so it serves only the worlds that are published to it.

  - name: 0.5% of entries are late, or 2%
    interval: 1m
    input_series:
      - series: viewcast_cluster_lag_seconds_bucket{job="viewcast", instance="well", le="0.25"}
        values: 0+995x20
      - series: viewcast_cluster_lag_seconds_bucket{job="viewcast", instance="well", le="1"}
        values: 0+1000x20
      - series: viewcast_cluster_lag_seconds_bucket{job="viewcast", instance="well", le="+Inf"}
        values: 0+1000x20
      - series: viewcast_cluster_lag_seconds_bucket{job="viewcast", instance="ill", le="0.25"}
        values: 0+980x20
      - series: viewcast_cluster_lag_seconds_bucket{job="viewcast", instance="ill", le="1"}
        values: 0+1000x20
      - series: viewcast_cluster_lag_seconds_bucket{job="viewcast", instance="ill", le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - { alertname: ViewcastLogLagging, eval_time: 4m, exp_alerts: [] }
      - alertname: ViewcastLogLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: Over 1% of other relays' ticks take 250 ms to get here. Check NATS, the CPU and the clocks.

  - name: one gap in each of 50 worlds, or four in one
    interval: 1m
    input_series:
      - series: viewcast_cluster_followed_worlds{job="viewcast", instance="well"}
        values: 50x20
      - series: viewcast_cluster_followed_worlds{job="viewcast", instance="ill"}
        values: 1x20
      - series: viewcast_cluster_gaps_total{job="viewcast", instance="well"}
        values: 0x10 50x9
      - series: viewcast_cluster_gaps_total{job="viewcast", instance="ill"}
        values: 0x10 1 2 3 4x6
    alert_rule_test:
      - { alertname: ViewcastLogGaps, eval_time: 12m, exp_alerts: [] }
      - alertname: ViewcastLogGaps
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay keeps missing ticks, and its players events. Check NATS's log for slow consumers.

  - name: ten worlds that each last half a minute, or one that is fetched every 15 s
    interval: 1m
    input_series:
      - series: viewcast_cluster_followed_worlds{job="viewcast", instance="well"}
        values: 10x20
      - series: viewcast_cluster_followed_worlds{job="viewcast", instance="ill"}
        values: 1x20
      - series: viewcast_cluster_resyncs_total{job="viewcast", instance="well"}
        values: 0+20x20
      - series: viewcast_cluster_resyncs_total{job="viewcast", instance="ill"}
        values: 0+4x20
    alert_rule_test:
      - { alertname: ViewcastResyncing, eval_time: 5m, exp_alerts: [] }
      - alertname: ViewcastResyncing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: viewcast, instance: ill }
            exp_annotations:
              summary: The relay keeps fetching whole worlds. Check for gaps, and for two game servers with one world.
