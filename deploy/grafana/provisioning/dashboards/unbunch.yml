# Loads every dashboard in deploy/grafana/dashboards.
apiVersion: 1

providers:
  - name: unbunch
    type: file
    options:
      path: /etc/grafana/dashboards
