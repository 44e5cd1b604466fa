"""Recorded stop visits: reading them, and replaying them against a service."""
