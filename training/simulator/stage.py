"""Sets a drawn day out as the arrays that the compiled loop works on."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from training.simulator.records import Records, blank, empty_lists, pack, pack_columns
from training.simulator.world import Bus, Clock, Leg, SimulatedVisit, StopQueue
from unbunch.arrays import Floats, Ints
from unbunch.core.network_index import empty_fleet, utc_offset_s
from unbunch.core.tables import (
    NEVER,
    NONE,
    READY,
    CommonLine,
    Limits,
    LinePattern,
    Parameters,
    PatternStop,
    Platform,
    PlatformStop,
    Run,
    Span,
)
from unbunch.network.connections import Feeder
from unbunch.results.objective import Objective, objective_for
from unbunch.scenarios.day import Day
from unbunch.scenarios.drivers import aims_s, longest_holds_s
from unbunch.scenarios.scenario import Scenario


@dataclass(frozen=True)
class Stage:
    """What all the days of a scenario have in common."""

    scenario: Scenario
    objective: Objective
    fixed: tuple[Records, ...]
    listed: Ints
    links: Records
    runs: Records
    visits: Records
    first_drop: Any
    next_drop: Any
    longest_s: Floats
    feeders: Records
    onward: Ints
    feeder_edges: Ints
    """By run, with one more at the end: its first row in `feeders`, and in `onward`."""
    onward_edges: Ints


@dataclass(frozen=True)
class StagedDay:
    """A day at its start. Any number of simulations can copy it."""

    stage: Stage
    day: Day
    clock: Records
    buses: Records
    visits: Records
    legs: Records
    queues: Records
    order: Ints
    """For each of `legs`, its index among the day's riders."""


def set_stage(scenario: Scenario) -> Stage:
    network_index, timetable, network = scenario.network_index, scenario.timetable, scenario.network
    (runs, visits), zone = scenario.records, ZoneInfo(network.timezone)
    packed = pack(Run, runs)
    packed["clock_offset_s"] = [
        timetable.day_start_s + utc_offset_s(zone, timetable.day_start_s + run.start_s)
        for run in runs
    ]
    first_drop = np.full((len(network.patterns), len(network.stops)), NONE, dtype=np.int16)
    next_drop = np.full(len(network_index.pattern_stops), NONE, dtype=np.int16)
    for index, pattern in enumerate(network.patterns):
        for position in range(len(pattern.stops) - 1, 0, -1):
            if pattern.drop_off[position]:
                stop = pattern.stops[position]
                next_drop[network_index.layout.first_pattern_stop[index] + position] = first_drop[
                    index, stop
                ]
                first_drop[index, stop] = position
    empty = empty_fleet(network_index)
    fixed = (
        pack(Parameters, [network_index.parameters]),
        pack(Limits, network_index.limits),
        pack(Span, network_index.spans),
        pack(PatternStop, network_index.pattern_stops),
        pack(CommonLine, network_index.common_lines),
        pack(Platform, network_index.platforms),
        pack(PlatformStop, network_index.platform_stops),
        pack(LinePattern, empty.patterns),
    )
    feeders = [timetable.meetings.feeders.get(run, []) for run in range(len(runs))]
    onward = [timetable.meetings.onward.get(run, []) for run in range(len(runs))]
    return Stage(
        scenario=scenario,
        objective=objective_for(scenario),
        fixed=fixed,
        listed=empty_lists(len(network.patterns), np.bincount(timetable.pattern).max(initial=0)),
        links=pack_columns(vars(empty.links)),
        runs=packed,
        visits=pack_columns(vars(visits)),
        first_drop=first_drop.ravel(),
        next_drop=next_drop,
        longest_s=longest_holds_s(scenario),
        feeders=pack(Feeder, list(chain(*feeders))),
        onward=np.fromiter(chain(*onward), np.int64),
        feeder_edges=np.cumsum([0, *map(len, feeders)]),
        onward_edges=np.cumsum([0, *map(len, onward)]),
    )


def thinned(day: Day) -> Day:
    """For searches: where a bus is not held, its `ready` stands for its arrival and departure too.

    Those only bring advice for a stop further on, which is given again there. The day runs about
    twice as fast, and its objective stays within about 0.2%. A delayed feed does rely on them.
    """
    if day.conditions.event_delay_s:
        return day
    tables, timetable = day.scenario.network_index, day.scenario.timetable
    passed = ~np.array([stop.control for stop in tables.pattern_stops])[timetable.pattern_stop]
    passed &= aims_s(day) == -NEVER
    passed[timetable.first_visit[1:] - 1] = False
    reported = day.reported.copy()
    reported[passed & reported[:, READY]] = np.arange(reported.shape[1]) == READY
    return replace(day, reported=reported)


def stage_day(
    stage: Stage, day: Day, *, whole_seconds: bool = False, doors_shut: bool = False
) -> StagedDay:
    """With `whole_seconds`, events fall on a 1 s clock as in SUMO, and so can coincide.

    With `doors_shut`, riders who come during a hold wait for the next bus.
    """
    network, timetable = stage.scenario.network, stage.scenario.timetable
    operations, riders = network.operations, day.riders
    clock = blank(
        Clock,
        end_s=stage.scenario.end_s,
        delay_s=day.conditions.event_delay_s,
        loads=day.conditions.loads,
        whole_seconds=whole_seconds,
        doors_shut=doors_shut,
        stops=len(network.stops),
        door_s=operations.door_s,
        board_s=operations.board_s,
        alight_s=operations.alight_s,
        min_dwell_s=operations.min_dwell_s,
    )
    through = timetable.through & (day.next_run != NONE)
    buses = blank(
        Bus,
        len(day.bus),
        vehicle=day.bus,
        next_run=day.next_run,
        due_s=timetable.start_s + day.disturbances.dispatch_s,
        pulls_out=(day.bus == np.arange(len(day.bus))) & ~day.disturbances.missed,
        through=through,
        carries_on=through & np.array([p.loop for p in network.patterns])[timetable.pattern],
        first_feeder=stage.feeder_edges[:-1],
        end_feeder=stage.feeder_edges[1:],
        first_onward=stage.onward_edges[:-1],
        end_onward=stage.onward_edges[1:],
    )
    visits = blank(
        SimulatedVisit,
        len(timetable.run),
        run_s=day.disturbances.run_s,
        aim_s=aims_s(day),
        longest_s=stage.longest_s,
        complies=day.complies,
        reported=day.reported @ (1 << np.arange(3)),
    )

    order = np.arange(len(riders.origin))
    first = slice(riders.count)
    order[first] = np.lexsort((riders.start_s[first], riders.origin[first]))
    columns = ("origin", "destination", "next_leg", "start_s", "walk_s")
    legs = blank(Leg, len(order), **{name: getattr(riders, name)[order] for name in columns})
    edges = np.searchsorted(legs["origin"][first], np.arange(len(network.stops) + 1))
    queues = blank(StopQueue, len(network.stops), next_comer=edges[:-1], end_comer=edges[1:])
    return StagedDay(stage, day, clock, buses, visits, legs, queues, order)
