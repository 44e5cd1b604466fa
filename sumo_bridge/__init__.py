"""SUMO scenarios, and the bridge that drives them."""
