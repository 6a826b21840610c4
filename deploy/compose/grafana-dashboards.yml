apiVersion: 1
providers:
  - name: Viewcast
    type: file
    options:
      path: /etc/grafana/dashboards
