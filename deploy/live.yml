# Laid over docker-compose.yml: serves your own network in real time, with keys and no bridge.

x-file: &file
  type: bind
  read_only: true
  # Or a mistyped path would be created, as a folder.
  bind: {create_host_path: false}

x-files: &files
  - <<: *file
    source: ${NETWORK_FILE:?give the path of a network file}
    target: /data/network.json
  - <<: *file
    source: ${KEYS_FILE:?give the path of a keys file}
    target: /data/keys.toml

x-live: &live
  UNBUNCH_NETWORK: /data/network.json
  UNBUNCH_CLOCK: wall
  UNBUNCH_KEYS: /data/keys.toml
  UNBUNCH_ALLOW_ANONYMOUS: "false"
  # Passed on where the shell or .env sets them.
  UNBUNCH_GTFS_RT:
  UNBUNCH_GTFS_RT_TRIPS:
  UNBUNCH_GTFS_RT_HEADER:
  UNBUNCH_GTFS_RT_INTERVAL:
  UNBUNCH_WEBHOOK:
  UNBUNCH_WEBHOOK_SECRET:
  UNBUNCH_SHADOW:
  UNBUNCH_END_PILOT:

# A journal belongs to one clock, so neither of the two below is the demo's.
services:
  service:
    environment:
      <<: *live
      UNBUNCH_STATE: /state/wall.db
    volumes: *files

  replica-1: &replica
    environment:
      <<: *live
      UNBUNCH_STATE: redis://redis:6379/1
    volumes: *files

  replica-2: *replica

  prometheus: &prometheus
    volumes:
      - <<: *file
        source: ${VIEWER_KEY_FILE:?give the path of a file that holds only a viewer key}
        target: /etc/prometheus/viewer-key

  prometheus-replicas: *prometheus

  bridge:
    profiles: [simulation]
