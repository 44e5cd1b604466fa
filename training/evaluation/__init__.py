"""Runs models on paired days, in either simulator."""
