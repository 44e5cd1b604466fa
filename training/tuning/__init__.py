"""Tunes the holding rules for a network."""
