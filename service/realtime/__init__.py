"""GTFS-Realtime: polls an agency's feeds, and publishes TripUpdates for riders' apps."""
