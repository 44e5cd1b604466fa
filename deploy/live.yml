# Laid over docker-compose.yml: serves your own network in real time, without the bridge.
services:
  service:
    environment:
      UNBUNCH_NETWORK: /data/network.json
      UNBUNCH_CLOCK: wall
    volumes:
      - type: bind
        source: ${NETWORK_FILE:?give the path of a network file}
        target: /data/network.json
        read_only: true
        # Or a mistyped path would be created, as a folder.
        bind: {create_host_path: false}

  bridge:
    profiles: [simulation]
