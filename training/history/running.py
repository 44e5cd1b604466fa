"""Fits the time from stop to stop: what riders add to it, and its mean by link and hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from training.history.means import shrunk_means, shrunk_ratios
from training.history.recording import RecordedDay, joined
from unbunch.arrays import Floats, Ints
from unbunch.network.demand import HOURS
from unbunch.network.model import Operations
from unbunch.scenarios.day import mean_run_s, usual_dwell_s
from unbunch.scenarios.scenario import Scenario

BREAKDOWN_S = 600.0
"""A link that takes this much longer than three times its scheduled time is left out."""
COUNTED_LINKS = 200
"""With fewer counts, the time that a rider takes stays as it was."""
COUNTS = ("boardings", "alightings")
RIDER_S = (0.5, 15.0)
HOUR_RECORDS = 30.0
"""A link's own records at an hour weigh as much as its line's when there are this many."""


@dataclass(frozen=True)
class Links:
    """The mean time to drive to each call, and how the recorded days differ from it."""

    run_s: Floats
    """By call and hour."""
    link: Ints
    """By call: calls that come to one stop from one stop share a link."""
    mean_s: list[Floats]
    """By day and visit, as `residual_s` is."""
    residual_s: list[Floats]


def link_times_s(day: RecordedDay) -> Floats:
    """By visit, from leaving the stop before. NaN where unrecorded, backwards or a breakdown."""
    timetable = day.scenario.timetable
    taken_s, due_s = (np.diff(t, prepend=np.nan) for t in (day.time_s, timetable.departure_s))
    taken_s[timetable.first_visit[:-1]] = np.nan
    return np.where((taken_s >= 0) & (taken_s <= 3 * due_s + BREAKDOWN_S), taken_s, np.nan)


def fit_dwell(operations: Operations, days: Sequence[RecordedDay]) -> Operations:
    """A rider's time is what they add from stop to stop, so it includes slowing for them."""
    call = np.concatenate([day.scenario.timetable.call for day in days])
    counted = [name for name in COUNTS if not np.isnan(joined(days, name)).all()]
    columns = [[day.within_links(getattr(day, name)) for day in days] for name in counted]
    table = np.column_stack([np.concatenate(c) for c in (list(map(link_times_s, days)), *columns)])
    known = ~np.isnan(table).any(axis=1) & ("boardings" in counted)
    if known.sum() < COUNTED_LINKS:
        return operations
    table, call, nothing = table[known], call[known], np.zeros(call.max() + 1)
    within = np.column_stack([c - shrunk_means(call, c, nothing, 1e-9)[call] for c in table.T])
    rider_s = np.array([operations.board_s, operations.alight_s])
    rider_s[: len(counted)] = np.clip(np.linalg.lstsq(within[:, 1:], within[:, 0])[0], *RIDER_S)
    spare_s = joined(days, "dwell_s")[known] - table[:, 1:] @ rider_s[: len(counted)]
    spare_s = spare_s[~np.isnan(spare_s)]
    door_s = float(np.clip(spare_s.mean(), 0, 60)) if len(spare_s) else operations.door_s
    board_s, alight_s, door_s = np.round([*rider_s, door_s], 2).tolist()
    return replace(
        operations, door_s=door_s, min_dwell_s=door_s, board_s=board_s, alight_s=alight_s
    )


def fit_links(days: Sequence[RecordedDay], simulated: Scenario) -> Links:
    """Each mean leans on its link's at all hours, its line's at that hour, and the timetable.

    The scenarios must already have the fitted riders and dwell, and no fitted run times.
    """
    layout, stops = simulated.network_index.layout, len(simulated.network.stops)
    pairs = np.where(layout.position > 0, np.roll(layout.stop, 1) * stops + layout.stop, -1)
    link, line = np.unique(pairs, return_inverse=True)[1], layout.line[layout.pattern]
    planned_s = _planned_s([simulated, *(day.scenario for day in days)])
    call = np.concatenate([day.scenario.timetable.call for day in days])
    hour = np.concatenate([_hour(day.scenario) for day in days])
    driven_s = np.concatenate([_driven_s(day) for day in days])

    # Timetables round a link's time to suit their timepoints, so only their level by hour is kept.
    hours, links = np.arange(HOURS), link.max() + 1
    trip_s = np.array([planned_s[layout.pattern == p].sum(axis=0) for p in range(len(layout.line))])
    level = (trip_s / trip_s.mean(axis=1, keepdims=True))[layout.pattern]
    prior_s = shrunk_means(link, planned_s.mean(axis=1), np.zeros(links), 1e-9)
    run_s = level * shrunk_means(link[call], driven_s / level[call, hour], prior_s, 1.0)[link, None]
    run_s = np.maximum(run_s, 1.0)
    ones = np.ones((line.max() + 1) * HOURS)
    by_line = shrunk_ratios(line[call] * HOURS + hour, driven_s, run_s[call, hour], ones)
    run_s = run_s * by_line[line[:, None] * HOURS + hours]
    error_s, nothing = driven_s - run_s[call, hour], np.zeros(links * HOURS)
    by_link = shrunk_means(link[call] * HOURS + hour, error_s, nothing, HOUR_RECORDS)
    run_s = np.maximum(run_s + by_link[link[:, None] * HOURS + hours], 1.0)
    run_s[layout.position == 0] = 0.0
    ends = np.cumsum([len(day.time_s) for day in days])[:-1]
    mean_s = run_s[call, hour]
    return Links(run_s, link, np.split(mean_s, ends), np.split(driven_s - mean_s, ends))


def _driven_s(day: RecordedDay) -> Floats:
    """The link's time less the dwell that the simulator will add for those riders."""
    operations = day.scenario.network.operations
    dwell_s = operations.board_s * day.boardings + operations.alight_s * day.alightings
    dwell_s = np.maximum(operations.door_s + dwell_s, operations.min_dwell_s)
    dwell_s = np.where(np.isnan(dwell_s), usual_dwell_s(day.scenario), dwell_s)
    return link_times_s(day) - day.within_links(dwell_s)


def _planned_s(scenarios: Sequence[Scenario]) -> Floats:
    """By call and hour: the timetable's. An hour with no trip takes the call's mean."""
    calls = len(scenarios[0].network_index.pattern_stops)
    call = np.concatenate([each.timetable.call for each in scenarios])
    hour = np.concatenate([_hour(each) for each in scenarios])
    run_s = np.concatenate([mean_run_s(each) for each in scenarios])
    mean_s = np.repeat(shrunk_means(call, run_s, np.ones(calls), 1e-9), HOURS)
    return shrunk_means(call * HOURS + hour, run_s, mean_s, 1e-9).reshape(calls, HOURS)


def _hour(scenario: Scenario) -> Ints:
    return np.clip(scenario.timetable.arrival_s // 3600, 0, HOURS - 1).astype(int)
