"""Stop visits recorded on a simulated line whose true constants are known."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from tests.networks import DAY, EIGHT, START_S, line_network
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.core.rules import DEFAULT_RULES
from unbunch.network.model import Demand, Operations, Running
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import prepare_scenario

STOPS = 12
OPERATIONS = Operations(
    door_s=2.0,
    board_s=4.0,
    alight_s=2.0,
    min_dwell_s=2.0,
    run_correlation=0.5,
    traffic_share=0.0,
    missed_trip_share=0.1,
)


def as_imported():
    return line_network(stops=STOPS, trips=48)


def as_it_really_is():
    """Link 5 is slow, and all are slower from 10:00. Riders crowd S2, and most are going to S8."""
    run_s = np.array([0.0, *[50.0] * (STOPS - 1)]) + 70 * (np.arange(STOPS) == 5)
    hours = tuple(tuple((factor * run_s).tolist()) for factor in (1.0, 1.0, 1.3, 1.3, 1.3))
    running = Running(8, hours, (0.2,) * STOPS, (0.0, 0.0, 0.0, 120.0))
    boarding, alighting = (tuple(1.0 + 5 * (n == at) for n in range(STOPS)) for at in (2, 8))
    network = as_imported()
    pattern = replace(network.patterns[0], demand=Demand((20.0,), boarding, alighting))
    return replace(network, patterns=(replace(pattern, running=running),), operations=OPERATIONS)


def recorded_visits(days):
    """TIDES rows from Tuesday DAY on, a week apart."""
    scenario = prepare_scenario(as_it_really_is())
    stage, timetable, tables = set_stage(scenario), scenario.timetable, []
    for number in range(days):
        day = draw_day(scenario, number)
        trace = Simulation(stage_day(stage, day)).run_rule(DEFAULT_RULES["none"]).trace
        off = np.array([np.sum(trace.ledger.alight_s == time_s) for time_s in trace.arrival_s])
        change = np.diff(np.nan_to_num(trace.load), prepend=0.0)
        zero_s = EIGHT - START_S + number * 7 * 86_400
        columns = {
            "service_date": str(DAY + timedelta(weeks=number)),
            "trip_id_performed": [f"T{run}" for run in timetable.run],
            "stop_id": [f"S{position}" for position in timetable.pattern_stop],
            "actual_arrival_time": (zero_s + trace.arrival_s).round(),
            "actual_departure_time": (zero_s + trace.departure_s).round(),
            "boarding_1": change + off,
            "alighting_1": off,
        }
        tables.append(pl.DataFrame(columns).fill_nan(None).drop_nulls("actual_arrival_time"))
    return pl.concat(tables)
