"""A fit finds the constants of a crowded line from the visits that SUMO's buses made."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from sumo_bridge.driving.fleet import SumoFleet
from sumo_bridge.episode import run_day
from tests.networks import DAY, EIGHT, START_S, line_network
from training.visit_calibration.fitting import fit_network
from training.visit_calibration.matching import record_days
from unbunch.core.network_index import index_network
from unbunch.network.model import Operations, Route, Running
from unbunch.scenarios.day import draw_day, mean_run_s
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.visits.records import read_records

STOPS, TIMEPOINTS = 13, ["S0", "S3", "S6", "S9", "S12"]
RIDERS, CAPACITY, RUN_S, RUN_CV = 160.0, 90, 100.0, 0.2
DISPATCH_S = (0.0, 0.0, 60.0, 120.0)
# SUMO has one time for getting on and getting off, and no door time.
OPERATIONS = Operations(
    door_s=0.0, board_s=4.0, alight_s=4.0, min_dwell_s=0.0, traffic_share=0.0, missed_trip_share=0.0
)


def as_imported(riders=30.0):
    """Its timetable allows 2 minutes a link."""
    network = line_network(STOPS, trips=30, headway_s=600.0, riders=riders)
    times_s = tuple(120.0 * n for n in range(STOPS))
    timing = replace(network.timings[0], arrival_s=times_s, departure_s=times_s)
    return replace(network, timings=(timing,))


def run_counted(day):
    """The day's trace, and its alightings by visit. A trace does not say who rode which bus."""
    run_of = {}

    class CountingFleet(SumoFleet):
        def follow(self, now_s):
            super().follow(now_s)
            if now_s % 30 == 0:  # No ride is as short as this.
                for bus in self.buses.values():
                    run_of.update(dict.fromkeys(map(int, bus.aboard), bus.runs[0]))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sumo_bridge.episode.SumoFleet", CountingFleet)
        trace = run_day(day, None).trace
    visit = [STOPS * run + day.riders.destination[rider] for rider, run in run_of.items()]
    return trace, np.bincount(visit, minlength=len(trace.load))


@pytest.fixture(scope="module")
def visits():
    network = as_imported(RIDERS)
    running = Running(8, ((0.0, *[RUN_S] * (STOPS - 1)),), (RUN_CV,) * STOPS, DISPATCH_S)
    patterns = (replace(network.patterns[0], running=running),)
    routes = (Route("R", "R", CAPACITY),)
    scenario = prepare_scenario(
        replace(network, routes=routes, patterns=patterns, operations=OPERATIONS)
    )
    timetable, tables = scenario.timetable, []
    for number in range(3):
        trace, off = run_counted(draw_day(scenario, number))
        load, zero_s = np.nan_to_num(trace.load), EIGHT - START_S + number * 86_400
        columns = {
            "service_date": str(DAY + timedelta(days=number)),
            "trip_id_performed": [f"T{run}" for run in timetable.run],
            "stop_id": [f"S{position}" for position in timetable.pattern_stop],
            "actual_arrival_time": zero_s + trace.arrival_s,
            "actual_departure_time": zero_s + trace.departure_s,
            "boarding_1": np.diff(load, prepend=0.0) + off,
            "alighting_1": off,
            "departure_load": load,
        }
        tables.append(pl.DataFrame(columns).fill_nan(None))
    return pl.concat(tables)


@pytest.mark.parametrize("timepoints", [False, True])
def test_it_recovers_the_constants(visits, tmp_path, timepoints):
    kept = visits.filter(pl.col("stop_id").is_in(TIMEPOINTS)) if timepoints else visits
    kept.write_parquet(path := tmp_path / "visits.parquet")
    records = read_records(path, as_imported())
    fitted = fit_network(record_days(index_network(as_imported()), records.visits, records.notes))
    operations, pattern = fitted.operations, fitted.patterns[0]
    run_s = mean_run_s(prepare_scenario(fitted)).reshape(-1, STOPS)[:, 1:]
    assert (operations.board_s, operations.alight_s) == pytest.approx((4, 4), abs=0.4)
    assert fitted.routes[0].capacity == CAPACITY
    assert run_s.mean() == pytest.approx(RUN_S, rel=0.07)
    assert operations.run_cv == pytest.approx(RUN_CV, abs=0.05)
    assert np.mean(pattern.running.dispatch_s) == pytest.approx(45, abs=12)
    assert np.mean(pattern.demand.riders_per_trip[8:13]) == pytest.approx(RIDERS, rel=0.1)
