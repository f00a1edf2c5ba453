# Prometheus for docker-compose.yml. For a worker on the same machine, the target is 127.0.0.1:9464.
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: streamhmm
    static_configs:
      - targets: ["worker:9464"]

rule_files:
  - alert-rules.yml
