# A relay with Prometheus and Grafana. In this folder:
#   ../make-secrets secrets grafana-password
#   docker compose up --build --detach
name: viewcast

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  relay:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    read_only: true
    environment:
      VIEWCAST_TOKEN_KEY_FILE: /run/secrets/token-key
      VIEWCAST_CONTROL_CREDENTIAL_FILE: /run/secrets/control-credential
      VIEWCAST_ADMIN_CREDENTIAL_FILE: /run/secrets/admin-credential
      VIEWCAST_METRICS_CREDENTIAL_FILE: /run/secrets/metrics-credential
    secrets: [token-key, control-credential, admin-credential, metrics-credential]
    # Only the client port is open to other machines.
    ports: ["127.0.0.1:7400:7400", "7401:7401", "7401:7401/udp", "127.0.0.1:7402:7402"]
    # The relay takes the default of limits.memory_bytes from this.
    mem_limit: 1g
    ulimits:
      nofile: 262144

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    secrets: [metrics-credential]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: docker.io/grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/viewcast.json
    secrets: [grafana-password]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasources.yml:/etc/grafana/provisioning/datasources/viewcast.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/viewcast.yml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/viewcast.json:ro
      - grafana:/var/lib/grafana

secrets:
  token-key: { file: secrets/token-key }
  control-credential: { file: secrets/control-credential }
  admin-credential: { file: secrets/admin-credential }
  metrics-credential: { file: secrets/metrics-credential }
  grafana-password: { file: secrets/grafana-password }

volumes:
  prometheus:
  grafana:
