# The whole system on one machine. See docs/deploying.md.
name: foldin

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-foldin: &foldin
  <<: *service
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: &environment
    FOLDIN_CONFIG: /etc/foldin/foldin.toml
  volumes:
    - ./compose/foldin.toml:/etc/foldin/foldin.toml:ro
    - store:/var/lib/foldin
  depends_on:
    stream: {condition: service_healthy} # which creates the topics
  stop_grace_period: 40s

services:
  kafka:
    <<: *service
    image: apache/kafka:4.2.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: STACK://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 1m
      start_period: 2m
      start_interval: 2s
    stop_grace_period: 40s

  stream:
    <<: *foldin
    command: [stream, --metrics-port, "9400"]
    deploy: {replicas: 2}
    depends_on:
      kafka: {condition: service_healthy}
    # Not /readyz, which waits for a first model.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/healthz')"]
      start_period: 1m

  retrain:
    <<: *foldin
    command: [retrain, --watch, --engine, spark]

  serve:
    <<: *foldin
    command: [serve, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *environment
      FOLDIN_SERVE_TOKEN: ${FOLDIN_SERVE_TOKEN:?put 16 or more random characters in deploy/.env}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
      start_period: 1m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d # as far as the rules look back
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    secrets: [token]

  grafana:
    <<: *service
    image: grafana/grafana:12.4.13
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/foldin.json
      # Read-only, with no account and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/foldin.json:/etc/grafana/dashboards/foldin.json:ro

secrets:
  token: {environment: FOLDIN_SERVE_TOKEN}

volumes:
  kafka:
  prometheus:
  store:
