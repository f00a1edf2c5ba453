# Where docker-compose.yml mounts dashboard.json.
apiVersion: 1
providers:
  - name: streamhmm
    type: file
    options:
      path: /etc/grafana/dashboards
