# What Prometheus scrapes with it. Named one by one, so that a stopped replica shows as down.
- targets: ["replica-1:8000", "replica-2:8000"]
