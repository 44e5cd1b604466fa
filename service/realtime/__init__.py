"""Turns a GTFS-Realtime VehiclePositions feed into stop events."""
