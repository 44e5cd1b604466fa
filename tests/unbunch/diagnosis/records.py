"""Stop visits of the small networks, on time unless a test says otherwise."""

from datetime import timedelta

import polars as pl

from tests.networks import DAY, EIGHT, START_S
from unbunch.network.calendar import departures
from unbunch.visits.records import read_records


def stop_visits(network, late_s=lambda trip, position: 0.0, day=0, boardings=None):
    """`late_s` gives None for a visit with no record. A bus is named by its block, or its trip."""
    rows = []
    for trip in network.trips:
        stops, timing = network.patterns[trip.pattern].stops, network.timings[trip.timing]
        for number, (start_s, _) in enumerate(departures(trip)):
            name = trip.id + str(number) * bool(trip.frequencies)
            for position, stop in enumerate(stops):
                if (late := late_s(name, position)) is None:
                    continue
                time = (
                    EIGHT - START_S + 86_400 * day + start_s + timing.departure_s[position] + late
                )
                row = {
                    "service_date": str(DAY + timedelta(day)),
                    "trip_id_performed": name,
                    "trip_id_scheduled": trip.id,
                    "scheduled_stop_sequence": position + 1,
                    "vehicle_id": trip.block_id or name,
                    "stop_id": network.stops[stop].id,
                    "actual_arrival_time": time,
                    "actual_departure_time": time,
                    "boarding_1": boardings and boardings(name, position),
                }
                rows.append(row)
    return pl.DataFrame(rows)


def read_back(table, network, folder):
    table.write_csv(path := folder / "visits.csv")
    return read_records(path, network)


def without(*trips):
    return lambda trip, position: None if trip in trips else 0.0
