"""Makes the records of a run about to be tracked, with what it promises riders and its driver."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbunch.arrays import Flags, Floats
from unbunch.core.network_index import NetworkIndex
from unbunch.core.tables import NEVER, NONE, Limits, Run, Visits
from unbunch.network.promises import EARLY_GAP_S, TIMING_GAPS_S, timing_share
from unbunch.network.running import dwell_s, observed_run_s
from unbunch.network.timetable import LONGEST_HEADWAY_S, NO_RUN, TIMETABLED_WAIT_S, Timetable

KEEPING_SHARE = EARLY_GAP_S / Limits().timetable_headway_s
"""Buses keep their time from this share of `timetable_headway_s` on: a rider who misses an early
bus loses far more than one who waits for a late one."""
AMPLE_S = 3600.0
"""With this much layover on the way, no hold makes a bus late for a relief."""


def run_records(
    tables: NetworkIndex,
    timetable: Timetable,
    index: int,
    first_visit: int,
    origin_s: float,
    new_run: Callable[..., Run] = Run,
) -> tuple[Run, Visits]:
    """A timetable's run, on a clock where its day starts at `origin_s`, with no `previous` yet."""
    network, pattern = tables.network, int(timetable.pattern[index])
    previous, following = timetable.previous[index], timetable.next[index]
    timetabled, start_s = bool(timetable.timetabled[index]), float(timetable.start_s[index])
    visits, keeps_time = _visits(tables, timetable, index, origin_s)
    run = new_run(
        pattern=pattern,
        line=int(tables.layout.line[pattern]),
        first_pattern_stop=int(tables.layout.first_pattern_stop[pattern]),
        first_visit=first_visit,
        last_position=len(visits) - 1,
        capacity=float(network.routes[network.patterns[pattern].route].capacity),
        riders=float(timetable.riders[index]),
        start_s=origin_s + start_s,
        timetabled=timetabled,
        through=bool(timetable.through[index]),
        circling=not timetabled and bool(previous != NO_RUN and timetable.through[previous]),
        by_frequency=not timetabled,
        previous=NONE,
        next_start_s=NEVER
        if following == NO_RUN
        else origin_s + timetable.start_s[following].item(),
        service_start_s=origin_s + float(timetable.service_start_s[index]),
        service_length_s=float(timetable.service_length_s[index]),
        has_duty=bool(timetable.has_duty[index]),
        duty_break_s=float(timetable.break_s[index]),
        rest_s=_rest_s(timetable, index),
        keeps_time=keeps_time,
        last_relief=visits.relief.tobytes().rfind(1),
        later_relief_s=min(origin_s + _later_relief_s(tables, timetable, index), NEVER),
    )
    if timetable.connections:
        feeders, onward = timetable.meetings
        run.connects = index in feeders or index in onward or int(following) in feeders
        run.starts_at_connection = index in feeders and feeders[index][0].onward_position == 0
    if run.through and network.patterns[pattern].loop:
        run.longest_break_s = float(timetable.start_s[following] - timetable.end_s[index])
    return run, visits


def _visits(
    tables: NetworkIndex, timetable: Timetable, index: int, origin_s: float
) -> tuple[Visits, bool]:
    """Also whether riders anywhere on the run would be left behind by an early start."""
    pattern, timing = int(timetable.pattern[index]), timetable.timing[index]
    span, stops = slice(*timetable.first_visit[index : index + 2]), tables.stop_columns[pattern]
    forward_s, backward_s = timetable.forward_target_s[span], timetable.backward_target_s[span]
    mean_s, last_bus = timetable.mean_headway_s[span], timetable.last_bus[span]
    break_s, departure_s = timetable.mid_trip_break_s[span], np.array(timing.departure_s)
    departure_s[-1] = timing.arrival_s[-1]  # Some feeds write the layover into the last stop.
    scheduled_s, wait_s = timetable.start_s[index] + departure_s, departure_s - timing.arrival_s

    gap_s = _most_ahead(stops.pickup * forward_s)
    missed_s = np.where(last_bus, NEVER, stops.pickup * np.maximum(backward_s, mean_s))
    missed_s = np.maximum(gap_s, _most_ahead(missed_s))
    keeping_s = KEEPING_SHARE * tables.limits[tables.layout.line[pattern]].timetable_headway_s
    waits = (missed_s > keeping_s) & (stops.timepoint | (wait_s > 0))
    waits = (waits | (wait_s >= TIMETABLED_WAIT_S) | (break_s > 0)) & timetable.timetabled[index]
    feeders = timetable.meetings.feeders.get(index, ())
    for feeder in feeders:
        waits[feeder.onward_position] = True
    waits[0] = waits[-1] = False

    columns = {
        "scheduled_s": origin_s + scheduled_s,
        "expected_s": _expected_s(tables, timetable, index, scheduled_s, wait_s, waits, break_s),
        "forward_target_s": forward_s,
        "backward_target_s": backward_s,
        "mean_headway_s": mean_s,
        "longest_gap_s": gap_s,
        "skew_s": _skew_s(stops.eligible / mean_s, forward_s, backward_s),
        "last_wait": np.maximum.accumulate(np.where(waits, stops.position, NONE)),
        "break_s": break_s,
        "relief": timetable.relief[span],
        "last_bus": last_bus,
    }
    if gap_s[0] > TIMING_GAPS_S[0] and timetable.timetabled[index]:
        gathered = stops.boarding * np.minimum(forward_s, LONGEST_HEADWAY_S) / mean_s
        columns["timing"] = _sum_ahead(gathered * timing_share(forward_s))
    visits = Visits(len(waits))
    for name, values in columns.items():
        column = getattr(visits, name)
        np.frombuffer(column, column.typecode)[:] = values
    return visits, bool(feeders or missed_s[0] > min(keeping_s, EARLY_GAP_S))


def _expected_s(
    tables: NetworkIndex,
    timetable: Timetable,
    index: int,
    scheduled_s: Floats,
    wait_s: Floats,
    waits: Flags,
    break_s: Floats,
) -> Floats:
    """From the start until the bus is able to leave each stop, if it never waits for its time."""
    pattern, link_s = int(timetable.pattern[index]), np.zeros(len(waits))
    if running := tables.network.patterns[pattern].running:
        stops, riders = tables.stop_columns[pattern], timetable.riders[index]
        open_s = dwell_s(tables.parameters, riders * stops.boarding, riders * stops.alighting)
        open_s[-1] = 0.0
        run_s = observed_run_s(running, stops.position, scheduled_s - wait_s)
        link_s[1:] = (run_s + np.maximum(open_s, break_s))[1:]
    else:
        link_s[1:] = scheduled_s[1:] - scheduled_s[:-1] + (break_s - wait_s * waits)[1:]
    return link_s.cumsum()


def _skew_s(rate: Floats, forward_s: Floats, backward_s: Floats) -> Floats:
    """Uneven gaps on a trunk are no reason to hold a bus whose riders are mostly on its branch."""
    skew_s = np.minimum(backward_s, LONGEST_HEADWAY_S) - np.minimum(forward_s, LONGEST_HEADWAY_S)
    ahead_s: Floats = (_sum_ahead(rate * skew_s) + 1e-9 * skew_s) / (_sum_ahead(rate) + 1e-9)
    return np.round(ahead_s - skew_s, 3, out=ahead_s)


def _sum_ahead(values: Floats) -> Floats:
    return values[::-1].cumsum()[::-1]


def _most_ahead(values: NDArray[Any]) -> Floats:
    most: Floats = np.maximum.accumulate(values[::-1])[::-1]
    return most


def _rest_s(timetable: Timetable, index: int) -> float:
    if (before := timetable.previous[index]) == NO_RUN:
        return 0.0
    if timetable.break_s[before] or timetable.relief[timetable.first_visit[before + 1] - 1]:
        return NEVER
    return float(timetable.start_s[index] - timetable.end_s[before])


def _later_relief_s(tables: NetworkIndex, timetable: Timetable, index: int) -> float:
    """The run's scheduled end, plus the layover that can be cut before the next trip's relief."""
    run, spare_s = index, 0.0
    while (following := timetable.next[run]) != NO_RUN and spare_s < AMPLE_S:
        limits = tables.limits[tables.layout.line[timetable.pattern[run]]]
        least_s = 0.0 if timetable.through[run] else tables.parameters.min_layover_s
        least_s = max(least_s, limits.min_break_s, timetable.break_s[run])
        spare_s += max(timetable.start_s[following] - timetable.end_s[run] - least_s, 0.0)
        if timetable.relief[slice(*timetable.first_visit[following : following + 2])].any():
            return float(timetable.end_s[index] + spare_s)
        run = following
    return NEVER
