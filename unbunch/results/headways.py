"""Works out headways, waits and punctuality from a table of visits, recorded or simulated.

Every measure is a ratio of sums over visits. So `tally` gives each visit's terms, the caller adds
them up by line, stop, hour or week, and `measures` turns any such totals into figures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.network.layout import NO_PLATFORM, Layout
from unbunch.network.spacing import BREAK_S, Spacing
from unbunch.network.timetable import SMOOTHING_TRIPS

LATE_START_S = 300.0
LEAST_MEAN_S = 30.0


@dataclass(frozen=True)
class VisitTable:
    """A row for each visit that was scheduled or made."""

    queue: Ints
    """Buses with the same number follow each other: a platform on one date, or NO_PLATFORM."""
    time_s: Floats
    """When the bus left. NaN where none came."""
    known: Flags
    """If not, the time only gives the bus's place, and the headways beside it are left out."""
    scheduled_s: Floats
    extra: Flags
    """The timetable has no such visit."""
    planned: Flags
    """A timetable applies. If not, the yardstick is even spacing at the observed frequency."""
    mean_headway_s: Floats
    target_s: Floats
    riders: Floats
    """How many usually board, whatever the day's headways."""
    late_s: Floats
    """NaN where the bus keeps to no timetable."""
    timepoint: Flags
    first: Flags
    """It begins a trip."""


class Headways(NamedTuple):
    """By visit: each is to the bus ahead, and NaN where there is none or it is unknown."""

    actual_s: Floats
    scheduled_s: Floats
    mean_s: Floats
    """The timetable's mean there and then, or else the observed one."""


class Tally(NamedTuple):
    """Each visit's part in the measures, and 0 where it has none."""

    headways: Flags
    arrivals: Floats
    """The riders who come at random during the headway."""
    waited_s: Floats
    due_arrivals: Floats
    """The same two for the scheduled headway."""
    due_waited_s: Floats
    ratio: Floats
    """The headway over the mean one, so that a change of frequency is no irregularity."""
    ratio_squared: Floats
    bunched: Flags
    gaps: Flags
    judged: Flags
    on_time: Flags
    starts: Flags
    late_starts: Flags


def timepoint_flags(layout: Layout, timepoints: Sequence[Sequence[int]]) -> Flags:
    """By pattern stop, from each pattern's positions."""
    flags = np.zeros(len(layout.stop), dtype=np.bool_)
    for first, positions in zip(layout.first_pattern_stop, timepoints, strict=False):
        flags[first + np.array(positions)] = True
    return flags


def find_headways(visits: VisitTable) -> Headways:
    due_s = np.where(visits.planned, visits.scheduled_s, visits.time_s)
    by_timetable = _in_order(visits.queue, due_s)
    # Only the timetable makes a break in service: a gap that missed trips leave counts in full.
    begins = np.diff(visits.queue[by_timetable], prepend=NO_PLATFORM) != 0
    gap_s = np.diff(due_s[by_timetable], prepend=np.nan)
    begins |= gap_s >= BREAK_S + visits.mean_headway_s[by_timetable]
    spell = np.full(len(due_s), NO_PLATFORM)
    spell[by_timetable] = np.cumsum(begins)

    by_time, timetabled = _in_order(spell, visits.time_s), by_timetable[~visits.extra[by_timetable]]
    actual_s = _gaps_s(by_time, spell, visits.time_s, visits.known)
    # But a long one beside a bus that is hours from its time is a wrong clock or a wrong log-on.
    far = np.abs(visits.time_s - due_s)[by_time] >= BREAK_S
    beside = by_time[far | np.roll(far, 1)]
    actual_s[beside[actual_s[beside] >= BREAK_S + visits.mean_headway_s[beside]]] = np.nan
    scheduled_s = _gaps_s(timetabled, spell, due_s, visits.known | np.isnan(visits.time_s))
    if visits.planned.all():
        return Headways(actual_s, scheduled_s, visits.mean_headway_s)
    even_s = _local_mean_s(by_time[~np.isnan(actual_s[by_time])], spell, actual_s)
    mean_s = np.where(visits.planned | np.isnan(even_s), visits.mean_headway_s, even_s)
    return Headways(actual_s, np.where(visits.planned, scheduled_s, even_s), mean_s)


def _in_order(queue: Ints, time_s: Floats) -> Ints:
    rows = np.flatnonzero((queue != NO_PLATFORM) & ~np.isnan(time_s))
    return rows[np.lexsort((time_s[rows], queue[rows]))]


def _gaps_s(order: Ints, spell: Ints, time_s: Floats, sure: Flags) -> Floats:
    gaps_s, ahead, own = np.full(len(time_s), np.nan), order[:-1], order[1:]
    follows = (spell[own] == spell[ahead]) & sure[own] & sure[ahead]
    gaps_s[own[follows]] = (time_s[own] - time_s[ahead])[follows]
    return gaps_s


def _local_mean_s(order: Ints, spell: Ints, headway_s: Floats) -> Floats:
    """Over as many headways as the timetable's mean takes in."""
    first, end = (np.searchsorted(spell[order], spell[order], side) for side in ("left", "right"))
    width = np.minimum(end - first, 2 * SMOOTHING_TRIPS)
    low = np.clip(np.arange(len(order)) - SMOOTHING_TRIPS, first, end - width)
    total_s = np.concatenate([[0.0], np.cumsum(headway_s[order])])
    mean_s = np.full(len(headway_s), np.nan)
    mean_s[order] = np.maximum((total_s[low + width] - total_s[low]) / width, LEAST_MEAN_S)
    return mean_s


def tally(
    visits: VisitTable,
    headways: Headways,
    spacing: Spacing,
    on_time_s: tuple[Floats | float, Floats | float],
) -> Tally:
    """`on_time_s` is the least and the most that a punctual bus is late."""
    actual_s, due_s = (np.where(np.isnan(each), 0.0, each) for each in headways[:2])
    rate, ratio = visits.riders / headways.mean_s, actual_s / headways.mean_s
    target_s, timed = visits.target_s * visits.planned, ~np.isnan(visits.late_s)
    punctual = (on_time_s[0] <= visits.late_s) & (visits.late_s <= on_time_s[1])
    return Tally(
        headways=~np.isnan(headways.actual_s),
        arrivals=rate * actual_s,
        waited_s=rate * actual_s**2 / 2,
        due_arrivals=rate * due_s,
        due_waited_s=rate * due_s**2 / 2,
        ratio=ratio,
        ratio_squared=ratio**2,
        bunched=spacing.is_bunched(headways.actual_s, headways.mean_s),
        gaps=spacing.is_gap(headways.actual_s, headways.mean_s, target_s),
        judged=visits.timepoint & timed,
        on_time=visits.timepoint & punctual,
        starts=visits.first & timed,
        late_starts=visits.first & (visits.late_s > LATE_START_S),
    )


def measures(total: Callable[[str], Any]) -> dict[str, Any]:
    """`total` adds up a field of `Tally`, as a number or an expression. With no term, NaN."""
    mean_wait_s = total("waited_s") / total("arrivals")
    scheduled_wait_s = total("due_waited_s") / total("due_arrivals")
    return {
        "excess_wait_s": mean_wait_s - scheduled_wait_s,
        "mean_wait_s": mean_wait_s,
        "scheduled_wait_s": scheduled_wait_s,
        "bunched_share": total("bunched") / total("headways"),
        "gap_share": total("gaps") / total("headways"),
        "on_time_share": total("on_time") / total("judged"),
        "late_start_share": total("late_starts") / total("starts"),
    }


def headway_cv(total: Callable[[str], Any]) -> Any:
    """Of one platform, with two headways or more. Rounding may take the variance below 0."""
    return abs(total("headways") * total("ratio_squared") / total("ratio") ** 2 - 1) ** 0.5
