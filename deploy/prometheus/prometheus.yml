# Scrapes the service. Keep the interval equal to `timeInterval` in Grafana's data source.
global:
  # Short, because a simulated day passes in about a minute.
  scrape_interval: 2s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# Compose chooses what is mounted under these two names.
scrape_configs:
  - job_name: unbunch
    authorization: {credentials_file: viewer-key}
    file_sd_configs:
      - files: [targets.yml]
