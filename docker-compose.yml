# A broker, the worker, simulated feeds and Prometheus:  docker compose up --build
# Nothing here has a password, so every port is published on loopback only.

services:
  mosquitto:
    image: eclipse-mosquitto:2.0.20
    # The shipped configuration listens on loopback, which the other containers cannot reach.
    command:
      - sh
      - -c
      - >-
        sed 's/^listener .*/listener 1883/' /config/mosquitto.conf > /tmp/mosquitto.conf
        && exec mosquitto -c /tmp/mosquitto.conf
    working_dir: /mosquitto/data
    volumes:
      - ./config/mosquitto.conf:/config/mosquitto.conf:ro
      - mosquitto-data:/mosquitto/data
    ports:
      - 127.0.0.1:1883:1883
    healthcheck:
      test: [CMD, mosquitto_sub, -t, health, -E]
      interval: 10s
    restart: unless-stopped

  worker:
    build: .
    command: [run, /config/streamhmm.yaml]
    environment:
      STREAMHMM_BROKER__URL: mqtt://mosquitto:1883
      STREAMHMM_HTTP: 0.0.0.0:9464
      STREAMHMM_DATA_DIR: /data
    volumes:
      - ./config:/config:ro
      - worker-data:/data
    ports:
      - 127.0.0.1:9464:9464
    depends_on:
      mosquitto:
        condition: service_healthy
    init: true
    stop_grace_period: 30s
    restart: unless-stopped

  simulated-feed:
    build: .
    command: [simulate, --broker, "mqtt://mosquitto:1883"]
    healthcheck:
      disable: true # the image's check is the worker's
    depends_on:
      mosquitto:
        condition: service_healthy
    init: true
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./config/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./config/alert-rules.yml:/etc/prometheus/alert-rules.yml:ro
      - prometheus-data:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

volumes:
  mosquitto-data:
  worker-data:
  prometheus-data:
