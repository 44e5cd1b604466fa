"""Compares `diagnose` with the simulator's own measures, on SUMO days with no control.

Exits with 1 unless it is within 5% on the whole records, and within 10% on the poorer ones.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import typer

from sumo_bridge.episode import run_day
from unbunch.diagnosis.report import diagnose
from unbunch.network.store import load_network
from unbunch.network.timepoints import timepoints
from unbunch.network.timetable import NO_RUN
from unbunch.results.measures import measure
from unbunch.results.trace import Trace
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Scenario, prepare_scenario
from unbunch.visits.records import read_records

REMOVED = 0.15
INTERVAL_S = 30.0
GPS_DEGREES = 5e-5
"""The standard error of a position: about 5 m."""


def stop_visits(scenario: Scenario, trace: Trace) -> pl.DataFrame:
    network, timetable, layout = scenario.network, scenario.timetable, scenario.network_index.layout
    bus = np.arange(len(timetable.trip))
    for run in np.flatnonzero(timetable.previous != NO_RUN):
        bus[run] = bus[timetable.previous[run]]
    stops = [network.stops[stop] for stop in layout.stop[timetable.pattern_stop]]
    marked = timepoints(network)
    positions = zip(
        timetable.pattern[timetable.run], layout.position[timetable.pattern_stop], strict=True
    )
    columns = {
        "service_date": str(timetable.day),
        "trip_id_performed": timetable.run,
        "trip_id_scheduled": [network.trips[trip].id for trip in timetable.trip[timetable.run]],
        "scheduled_stop_sequence": [n for timing in timetable.timing for n in timing.stop_sequence],
        "vehicle_id": bus[timetable.run],
        "stop_id": [stop.id for stop in stops],
        "actual_arrival_time": timetable.day_start_s + trace.arrival_s,
        "actual_departure_time": timetable.day_start_s + trace.departure_s,
        "timepoint": [
            at in marked[p] or at == len(network.patterns[p].stops) - 1 for p, at in positions
        ],
        "stop_lat": [stop.lat for stop in stops],
        "stop_lon": [stop.lon for stop in stops],
    }
    return pl.DataFrame(columns).fill_nan(None).drop_nulls("actual_arrival_time")


def positions(visits: pl.DataFrame) -> pl.DataFrame:
    """With no stop or status. SUMO's roads are schematic, so buses go evenly from stop to stop."""
    random, trips = np.random.default_rng(0), []
    phases_s = random.integers(INTERVAL_S, size=visits["vehicle_id"].max() + 1)
    left = pl.coalesce("actual_departure_time", "actual_arrival_time")
    for trip in visits.partition_by("trip_id_performed"):
        times_s = trip.select("actual_arrival_time", left).to_numpy().ravel()
        vehicle = trip["vehicle_id"][0]
        first_s = times_s[0] + (phases_s[vehicle] - times_s[0]) % INTERVAL_S
        at_s = np.arange(first_s, times_s[-1], INTERVAL_S)
        columns = {
            "timestamp": at_s,
            "vehicle_id": vehicle,
            "trip_id": trip["trip_id_scheduled"][0],
        }
        for name, of_stop in (("latitude", "stop_lat"), ("longitude", "stop_lon")):
            true = np.interp(at_s, times_s, np.repeat(trip[of_stop].to_numpy(), 2))
            columns[name] = random.normal(true, GPS_DEGREES)
        trips.append(pl.DataFrame(columns))
    return pl.concat(trips).sort("timestamp")


RECORDS: dict[str, tuple[Callable[[pl.DataFrame], pl.DataFrame], float]] = {
    "every visit": (lambda visits: visits, 0.05),
    "15% of visits removed": (lambda visits: visits.sample(fraction=1 - REMOVED, seed=0), 0.1),
    "timepoints only": (lambda visits: visits.filter("timepoint"), 0.1),
    "positions every 30 s": (positions, 0.1),
}
"""How each kind is made from the visits, and the error allowed."""


def errors(scenario: Scenario, trace: Trace, kind: str, folder: Path) -> tuple[float, float]:
    """In excess wait and in headway CV over all lines, as shares of the simulator's."""
    table = RECORDS[kind][0](stop_visits(scenario, trace))
    table.drop("timepoint", "stop_lat", "stop_lon", strict=False).write_csv(folder / "records.csv")
    lines = diagnose(read_records(folder / "records.csv", scenario.network), scenario.network).lines
    wait_s = np.average([n.excess_wait_s for n in lines], weights=[n.riders_per_day for n in lines])
    cv = np.average([n.headway_cv for n in lines], weights=[len(n.stops) for n in lines])
    true = measure(scenario, trace)
    return wait_s / true.excess_wait_s - 1, cv / true.headway_cv - 1


def main(network: str = "city", seed: int = 0) -> None:
    scenario = prepare_scenario(load_network(network))
    trace, passed = run_day(draw_day(scenario, seed), None).trace, True
    true = measure(scenario, trace)
    print(f"SUMO: excess wait {true.excess_wait_s:.1f} s, headway CV {true.headway_cv:.3f}\n")
    print("| Records | Error in excess wait | Error in headway CV |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        for kind, (_, allowed) in RECORDS.items():
            wait, cv = errors(scenario, trace, kind, Path(folder))
            passed &= max(abs(wait), abs(cv)) <= allowed
            print(f"| {kind} | {wait:+z.1%} | {cv:+z.1%} |")
    raise typer.Exit(0 if passed else 1)


if __name__ == "__main__":
    typer.run(main)
