# The service, one simulated day of SUMO against it, and its monitoring. See docs/guides/deploy.md.
# `--profile redis` puts two replicas and Redis in place of the one service.
name: unbunch

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# The empty name is the profile that is on when no other is asked for.
x-without-redis: &without-redis
  profiles: ["", sqlite]

x-demo: &demo
  UNBUNCH_NETWORK: ${UNBUNCH_NETWORK:-city}
  UNBUNCH_MODEL: ${UNBUNCH_MODEL:-general}
  # SUMO runs faster than real time.
  UNBUNCH_CLOCK: events
  # Nothing asks for a password, so every port in this file is published on loopback only.
  UNBUNCH_ALLOW_ANONYMOUS: "true"

x-service: &service
  <<: *confined
  build: {context: ., target: service}
  read_only: true
  restart: unless-stopped

x-replica: &replica
  <<: *service
  profiles: [redis]
  depends_on:
    redis: {condition: service_healthy}
  environment:
    <<: *demo
    UNBUNCH_STATE: redis://redis:6379/0
    # Redis holds the whole journal in memory.
    UNBUNCH_RETAIN_DAYS: ${UNBUNCH_RETAIN_DAYS:-2}
  networks:
    default: {aliases: [service]}
    journal: {}

x-prometheus: &prometheus
  <<: *confined
  image: prom/prometheus:v3.5.0
  command:
    - --config.file=/etc/prometheus/prometheus.yml
    - --storage.tsdb.path=/prometheus
    - --web.listen-address=0.0.0.0:9090
  ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
  restart: unless-stopped

services:
  service:
    <<: [*service, *without-redis]
    environment:
      <<: *demo
      # A journal belongs to one clock.
      UNBUNCH_STATE: /state/events.db
      UNBUNCH_RETAIN_DAYS: ${UNBUNCH_RETAIN_DAYS:-30}
    ports: ["127.0.0.1:${UNBUNCH_PORT:-8000}:8000"]
    volumes: ["state:/state"]

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:${UNBUNCH_PORT:-8000}:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:${REPLICA_PORT:-8001}:8000"]

  redis:
    <<: *confined
    profiles: [redis]
    image: redis:7.2-alpine
    command:
      - redis-server
      - --dir /data
      # A write is on disk before it is acknowledged, so it outlasts a power cut.
      - --appendonly yes
      - --appendfsync always
      - --no-appendfsync-on-rewrite no
      - --save ""
      # When full, refuse new events rather than forget old ones.
      - --maxmemory ${REDIS_MEMORY:-2gb}
      - --maxmemory-policy noeviction
    healthcheck:
      # Without -e, "still loading" would count as success.
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 120s
    # It has no password: no port is published, and only the replicas are on this network.
    networks: [journal]
    read_only: true
    restart: unless-stopped
    # The image would start as root and change user, which takes capabilities.
    user: redis
    volumes: ["redis:/data"]

  bridge:
    <<: *confined
    build: {context: ., target: bridge}
    command:
      - sumo
      - run
      - ${UNBUNCH_NETWORK:-city}
      - --url=http://service:8000
      - --seed=${UNBUNCH_SEED:-1}
      - --out=/results/episode.json
    # Whichever of them the profile starts.
    depends_on:
      service: &healthy {condition: service_healthy, required: false}
      replica-1: *healthy
      replica-2: *healthy
    # As process 1, Python would ignore the signal to stop.
    init: true
    read_only: true
    tmpfs: [/tmp]
    volumes: ["results:/results"]

  prometheus:
    <<: [*prometheus, *without-redis]
    volumes:
      - ./deploy/prometheus/service.yml:/etc/prometheus/targets.yml:ro
      - &settings ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - &alerts ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - &key ./deploy/prometheus/no-key:/etc/prometheus/viewer-key:ro
      - &metrics metrics:/prometheus

  # The same with other targets, so that neither profile leaves a target that is always down.
  prometheus-replicas:
    <<: *prometheus
    profiles: [redis]
    networks:
      default: {aliases: [prometheus]}
    volumes:
      - ./deploy/prometheus/replicas.yml:/etc/prometheus/targets.yml:ro
      - *settings
      - *alerts
      - *key
      - *metrics

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      # Anyone may look, and nobody can log in, not even with the default admin password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/unbunch.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    restart: unless-stopped
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

networks:
  journal: {internal: true}

volumes:
  metrics:
  redis:
  results:
  state:
