# A broker, the worker, simulated feeds, Prometheus and Grafana:  docker compose up --build
# Three NATS servers and two workers instead:  docker compose --profile cluster up --build cluster-feed
# Nothing here has a secret password, so every port is published on loopback only.

x-cluster-client: &cluster-client
  profiles: [cluster]
  build: .
  init: true
  environment:
    STREAMHMM_CLUSTER__SERVERS: nats1,nats2,nats3
    STREAMHMM_CLUSTER__USERNAME: worker
    STREAMHMM_CLUSTER__PASSWORD: not-a-secret
    STREAMHMM_BROKER__URL: mqtt://device:device@nats1
    STREAMHMM_HTTP_OPEN: "true"

x-nats: &nats
  profiles: [cluster]
  image: nats:2.9
  working_dir: /data
  depends_on:
    cluster-config:
      condition: service_completed_successfully
  restart: unless-stopped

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
      STREAMHMM_HTTP_OPEN: "true" # no token, since the port is published on loopback only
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

  grafana:
    image: grafana/grafana:11.1.0
    environment:
      # Anyone who reaches the port may look, and nobody can log in.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamhmm.json
    volumes:
      - ./config/grafana/datasource.yml:/etc/grafana/provisioning/datasources/streamhmm.yml:ro
      - ./config/grafana/provider.yml:/etc/grafana/provisioning/dashboards/streamhmm.yml:ro
      - ./config/grafana/dashboard.json:/etc/grafana/dashboards/streamhmm.json:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      - prometheus
    restart: unless-stopped

  cluster-config:
    <<: *cluster-client
    command: [cluster, init, /config/cluster.yaml, --offline, -o, /data]
    volumes: ["nats-config:/data"]

  nats1:
    <<: *nats
    command: [-c, /config/streamhmm-1.conf]
    volumes: ["nats-config:/config:ro", "nats1-data:/data"]
    ports:
      - 127.0.0.1:1884:1883

  nats2:
    <<: *nats
    command: [-c, /config/streamhmm-2.conf]
    volumes: ["nats-config:/config:ro", "nats2-data:/data"]

  nats3:
    <<: *nats
    command: [-c, /config/streamhmm-3.conf]
    volumes: ["nats-config:/config:ro", "nats3-data:/data"]

  cluster-init:
    <<: *cluster-client
    command: [cluster, init, /config/cluster.yaml, -o, /tmp]
    depends_on: [nats1, nats2, nats3]

  # No volume: a partition's state is in JetStream. Add workers with --scale cluster-worker=3.
  cluster-worker:
    <<: *cluster-client
    command: [run, /config/cluster.yaml]
    deploy:
      replicas: 2
    ports:
      - 127.0.0.1::9464
    depends_on:
      cluster-init:
        condition: service_completed_successfully
    stop_grace_period: 1m
    restart: unless-stopped

  cluster-feed:
    <<: *cluster-client
    command: [simulate]
    healthcheck:
      disable: true
    depends_on: [cluster-worker]
    restart: unless-stopped

volumes:
  nats-config:
  nats1-data:
  nats2-data:
  nats3-data:
  mosquitto-data:
  worker-data:
  prometheus-data:
