"""Days to simulate: their conditions, riders and disturbances."""
