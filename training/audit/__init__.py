"""Calibrates the fast simulator on SUMO, and checks that it can stand in for it."""
