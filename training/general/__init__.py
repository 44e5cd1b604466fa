"""The `general` actor: one small network for every route."""
