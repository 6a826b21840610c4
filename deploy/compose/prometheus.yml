global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts and the dashboard select this job by name.
  - job_name: viewcast
    authorization:
      credentials_file: /run/secrets/metrics-credential
    static_configs:
      - targets: ["relay:7402"]
