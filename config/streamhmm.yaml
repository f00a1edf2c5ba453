# The worker of docker-compose.yml, reading the feeds of `streamhmm simulate`.
# Paths are relative to this file. docs/configuration.md lists every key.
broker:
  url: mqtt://localhost:1883
data_dir: streamhmm-data
http: 127.0.0.1:9464
output:
  stream_metrics: 100   # Prometheus gauges for up to this many streams, which Grafana draws

feeds:
  # Pinned: this model runs exactly as written.
  - topic: simulated/weather
    model: models/umbrella.yaml
    refit: false

  # A starting model, which EM improves from the history of all the feed's streams.
  - topic: simulated/ward/+
    model: models/ward.yaml
    refit: {every: 1m}
    forecast: {quantiles: [0.05, 0.5, 0.95], steps: 3}

  # No model: each stream learns its own.
  - topic: simulated/machine/+
  - topic: simulated/cold-room/+

  # Two fields as one vector.
  - topic: simulated/pump/+
    value: [vibration, temperature]
