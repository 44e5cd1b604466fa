# The service, one simulated day of SUMO against it, and its monitoring. See docs/deploy.md.
name: unbunch

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  service:
    <<: *confined
    build: {context: ., target: service}
    environment:
      UNBUNCH_NETWORK: ${UNBUNCH_NETWORK:-city}
      UNBUNCH_MODEL: ${UNBUNCH_MODEL:-general}
      # SUMO runs faster than real time.
      UNBUNCH_CLOCK: events
    # Loopback only, here and below: nothing asks for a password.
    ports: ["127.0.0.1:${UNBUNCH_PORT:-8000}:8000"]
    read_only: true
    restart: unless-stopped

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
    depends_on:
      service: {condition: service_healthy}
    # As process 1, Python would ignore the signal to stop.
    init: true
    read_only: true
    tmpfs: [/tmp]
    volumes: ["results:/results"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    restart: unless-stopped
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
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

volumes:
  metrics:
  results:
