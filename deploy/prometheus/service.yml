# What Prometheus scrapes without the redis profile.
- targets: ["service:8000"]
