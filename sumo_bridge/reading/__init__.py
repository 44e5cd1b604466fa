"""Reads other people's SUMO scenarios as networks."""
