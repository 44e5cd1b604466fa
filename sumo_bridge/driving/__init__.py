"""Steps SUMO, reports its buses to a controller and holds them as advised."""
