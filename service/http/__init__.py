"""The HTTP edge: routes, bodies, answers and access."""
