# Scrapes the service. Keep the interval equal to `timeInterval` in Grafana's data source.
global:
  # Short, because a simulated day passes in about a minute.
  scrape_interval: 2s

scrape_configs:
  - job_name: unbunch
    static_configs:
      - targets: ["service:8000"]
