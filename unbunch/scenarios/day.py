"""Everything that chance decides, drawn from one seed before any policy or simulator runs."""

from dataclasses import dataclass, replace

import numpy as np

from unbunch.arrays import Flags, Ints
from unbunch.control.events import StopEvent
from unbunch.network.calendar import gtfs_time
from unbunch.network.timetable import NO_RUN
from unbunch.scenarios.disturbances import Disturbances, draw_disturbances
from unbunch.scenarios.riders import Riders, draw_riders
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions, Scenario


@dataclass(frozen=True)
class Day:
    scenario: Scenario
    conditions: Conditions
    seed: int
    riders: Riders
    disturbances: Disturbances
    complies: Flags
    """By visit: whether the driver follows the advice there."""
    reported: Flags
    """By visit and event type: whether the event reaches the controller."""
    next_run: Ints
    """By run: its bus's next, or NO_RUN. A missed trip breaks its block in two."""
    bus: Ints
    """By run: the first run of that stretch of block, which names the vehicle."""


def draw_day(
    scenario: Scenario, seed: int, conditions: Conditions | None = None, missed: Flags | None = None
) -> Day:
    """Riders, buses and the feed have separate streams: other conditions, same disturbances.

    `missed` gives the runs that do not run, where those are known.
    """
    conditions = conditions or Conditions()
    for_riders, for_buses, for_feed = np.random.default_rng(seed).spawn(3)
    disturbances = draw_disturbances(scenario, for_buses)
    if missed is not None:
        disturbances = replace(disturbances, missed=missed)
    timetable, missed = scenario.timetable, disturbances.missed
    next_run = np.where(missed | missed[timetable.next], NO_RUN, timetable.next)
    bus = np.arange(len(next_run))
    for run in np.flatnonzero(next_run != NO_RUN):
        bus[next_run[run]] = bus[run]
    chances = for_feed.random((len(timetable.run), 1 + len(EVENT_TYPES)))
    return Day(
        scenario=scenario,
        conditions=conditions,
        seed=seed,
        riders=draw_riders(scenario, conditions.demand, conditions.drained, for_riders),
        disturbances=disturbances,
        complies=chances[:, 0] < conditions.compliance,
        reported=(chances[:, 1:] >= conditions.event_loss)
        & np.isin(EVENT_TYPES, conditions.events),
        next_run=next_run,
        bus=bus,
    )


def stop_event(
    day: Day, run: int, position: int, kind: int, time_s: float, load: float
) -> StopEvent:
    """What an AVL system would send for a simulated bus."""
    network, timetable = day.scenario.network, day.scenario.timetable
    trip = network.trips[timetable.trip[run]]
    start_time = gtfs_time(timetable.start_s[run]) if trip.frequencies else None
    return StopEvent(
        type=EVENT_TYPES[kind],
        time=timetable.day_start_s + time_s,
        vehicle_id=f"bus-{day.bus[run]}",
        trip_id=trip.id,
        start_time=start_time,
        stop_id=network.stops[network.patterns[trip.pattern].stops[position]].id,
        stop_sequence=network.timings[trip.timing].stop_sequence[position],
        load=load if day.conditions.loads else None,
        service_date=timetable.day,
    )
