"""Real-time bus holding: the domain and its public Python API."""
