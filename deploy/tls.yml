# Laid over docker-compose.yml and deploy/live.yml: lets other machines in, through nginx with TLS.

x-file: &file
  type: bind
  read_only: true
  bind: {create_host_path: false}

# Without keys the service then refuses to start, so the demo cannot be published by mistake.
x-keyed: &keyed
  environment:
    UNBUNCH_ALLOW_ANONYMOUS: "false"

services:
  service: *keyed
  replica-1: *keyed
  replica-2: *keyed

  proxy:
    image: nginxinc/nginx-unprivileged:1.28-alpine
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    tmpfs: [/tmp]
    restart: unless-stopped
    ports: ["${TLS_ADDRESS:-0.0.0.0}:${TLS_PORT:-8443}:8443"]
    volumes:
      - <<: *file
        source: ./deploy/proxy/nginx.conf
        target: /etc/nginx/nginx.conf
      - <<: *file
        source: ${TLS_CERTIFICATE_FILE:?give the path of a PEM certificate, followed by its chain}
        target: /etc/nginx/tls/certificate.pem
      - <<: *file
        source: ${TLS_KEY_FILE:?give the path of a PEM private key}
        target: /etc/nginx/tls/key.pem
