"""Estimates the riders at the stops between timepoints, where only timepoints are recorded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from training.visit_calibration.matching import RecordedDay
from unbunch.arrays import Floats

BALANCED = 0.9
"""Counts are totals if this share of them account for the change of load, to within a rider."""


def spread_totals(days: Sequence[RecordedDay]) -> list[RecordedDay]:
    """Counts that are totals since the timepoint before are shared among those stops."""
    unexplained = np.concatenate([_net_between(day)[~day.between & day.spread] for day in days])
    unexplained = unexplained[~np.isnan(unexplained)]
    if not len(unexplained) or np.mean(np.abs(unexplained) < 1) < BALANCED:
        return list(days)
    spread = []
    for day in days:
        on, off = (
            day.span_total(np.where(day.between, 0.0, counted)) * day.span_share(assumed)
            for counted, assumed in zip((day.boardings, day.alightings), _assumed(day), strict=True)
        )
        dwell_s = np.where(day.spread, np.nan, day.dwell_s)  # Its own riders are not known.
        spread.append(replace(day, boardings=on, alightings=off, dwell_s=dwell_s))
    return spread


def estimate_counts(day: RecordedDay) -> RecordedDay:
    """The stops between are as busy as the trip's timepoints, by the demand that was assumed.

    Where loads are recorded, boardings are then raised and alightings lowered by one factor (or
    the reverse), until they give the change of load from one timepoint to the next.
    """
    run, (on, off) = day.scenario.timetable.run, _assumed(day)
    counted = ~np.isnan(day.boardings)
    found = np.bincount(run, np.nan_to_num(day.boardings) + np.nan_to_num(day.alightings))
    assumed = np.bincount(run, counted * (on + off * ~np.isnan(day.alightings)))
    level = (found / np.where(assumed > 0, assumed, np.nan))[run] * day.between
    on, off = level * on, level * off

    all_on, all_off, net = day.span_total(on), day.span_total(off), _net_between(day)
    all_off = _by_load(day, (np.sqrt(net**2 + 4 * all_on * all_off) - net) / 2)
    all_off = np.maximum(all_off, -net)
    on = np.where(np.isnan(net), on, (all_off + net) * day.span_share(on))
    off = np.where(np.isnan(net), off, all_off * day.span_share(off))
    unknown = day.between & ~counted
    return replace(
        day,
        boardings=np.where(unknown, on, day.boardings),
        alightings=np.where(unknown, off, day.alightings),
        estimated=unknown,
    )


def _by_load(day: RecordedDay, alightings: Floats) -> Floats:
    """Shares each span's alightings among the day's trips by the loads at its two ends."""
    ends = np.where(day.between, 0.0, 2 * day.load - day.since_timepoint(day.load))
    load = np.where(np.isnan(alightings), 0.0, day.span_total(ends).clip(1.0))
    at = day.scenario.timetable.pattern_stop
    share = np.bincount(at, np.nan_to_num(alightings)) / np.bincount(at, load).clip(1.0)
    return np.where(np.isnan(alightings), np.nan, share[at] * load)


def _assumed(day: RecordedDay) -> tuple[Floats, Floats]:
    """By visit: the shares of a trip's riders who board, and who alight."""
    journeys, at = day.scenario.network_index.journeys, day.scenario.timetable.pattern_stop
    on, off = (np.concatenate([each.sum(axis) for each in journeys])[at] for axis in (1, 0))
    return on, off


def _net_between(day: RecordedDay) -> Floats:
    """By visit: its span's change of load, less what was counted at the timepoint that ends it."""
    net = day.since_timepoint(day.load) - (day.boardings - day.alightings)
    return day.span_total(np.where(day.between, 0.0, net))
