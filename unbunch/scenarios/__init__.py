"""Days to simulate: built-in networks, riders and disturbances."""
