# A cluster on one machine, reading the feeds of `streamhmm simulate`. See docs/scaling.md.
cluster:
  servers: [nats://127.0.0.1:4222, nats://127.0.0.1:4223, nats://127.0.0.1:4224]
  partitions: 4
broker:
  url: mqtt://127.0.0.1:1883   # the first server's MQTT listener, for `watch` and `publish`

feeds:
  - topic: simulated/weather
    model: models/umbrella.yaml
    refit: false
  - topic: simulated/ward/+
    model: models/ward.yaml
  - topic: simulated/machine/+
  - topic: simulated/cold-room/+
  - topic: simulated/pump/+
    value: [vibration, temperature]
