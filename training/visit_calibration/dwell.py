"""Fits the time at a stop: to the recorded dwells, and to the times from stop to stop."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from training.visit_calibration.matching import RecordedDay, joined
from training.visit_calibration.means import shrunk_means
from unbunch.arrays import Floats
from unbunch.network.model import Operations

FEWEST_COUNTS = 200
"""With fewer dwells and fewer links that have counts, the time that a rider takes stays."""
RIDER_S = (0.5, 15.0)
LONGEST_DOOR_S = 60.0
HOLD_S, HOLD_SHARE = 10.0, 0.5
"""A dwell further than this, and this share, from the usual for its riders is a hold or a fault."""


def fit_dwell(operations: Operations, days: Sequence[RecordedDay]) -> Operations:
    """The very same `operations` if the records say too little.

    A rider costs at least what the dwells show. The times from stop to stop may show more, since
    they include slowing for the rider. They show too little where buses queue behind each other.
    """
    if np.isnan(joined(days, "boardings")).all():
        return operations
    counted = ["boardings"] + ["alightings"] * (not np.isnan(joined(days, "alightings")).all())
    dwell_s, riders = _usual_dwells(days, counted)
    estimates = [_from_links(days, counted)]
    if len(dwell_s):
        terms = np.column_stack([riders, np.ones(len(riders))])
        estimates.append(np.linalg.lstsq(terms, dwell_s)[0][:-1])
    if not (found := [each for each in estimates if len(each)]):
        return operations
    rider_s, door_s = np.array([operations.board_s, operations.alight_s]), operations.door_s
    rider_s[: len(counted)] = np.clip(np.max(found, axis=0), *RIDER_S)
    if len(dwell_s):
        door_s = np.clip(np.mean(dwell_s - riders @ rider_s[: len(counted)]), 0, LONGEST_DOOR_S)
    board_s, alight_s, door_s = np.round([*rider_s, door_s], 2).tolist()
    return replace(
        operations, door_s=door_s, min_dwell_s=door_s, board_s=board_s, alight_s=alight_s
    )


def _usual_dwells(days: Sequence[RecordedDay], counted: Sequence[str]) -> tuple[Floats, Floats]:
    """The dwells that were not holds, and their riders of each kind. A stop passed takes 0 s."""
    dwell_s = joined(days, "dwell_s")
    riders = np.column_stack([joined(days, name) for name in counted])
    known = ~np.isnan(dwell_s + riders.sum(axis=1))
    served = known & (riders.sum(axis=1) > 0)
    # Where riders took no time, one recorded time was written in both columns.
    timed = served & (dwell_s > 0)
    if timed.sum() < max(FEWEST_COUNTS, served.sum() / 2):
        return dwell_s[:0], riders[:0]
    kept = timed | (known & ~served)
    dwell_s, riders = dwell_s[kept], riders[kept]
    terms = np.column_stack([riders, np.ones(len(riders))])
    # This loss finds the median, which holds do not sway. The simulators then need the mean.
    median = least_squares(lambda x: terms @ x - dwell_s, np.ones(terms.shape[1]), loss="soft_l1")
    usual_s = terms @ median.x
    unheld = np.abs(dwell_s - usual_s) <= HOLD_S + HOLD_SHARE * np.abs(usual_s)
    return dwell_s[unheld], riders[unheld]


def _from_links(days: Sequence[RecordedDay], counted: Sequence[str]) -> Floats:
    """What a rider of each kind adds to the time from stop to stop. Empty with too few counts."""
    pattern_stop = np.concatenate([day.scenario.timetable.pattern_stop for day in days])
    columns = [[day.within_spans(getattr(day, name)) for day in days] for name in counted]
    table = np.column_stack([np.concatenate(c) for c in ([day.span_s for day in days], *columns)])
    known = ~np.isnan(table).any(axis=1)
    if known.sum() < FEWEST_COUNTS:
        return np.zeros(0)
    pattern_stop, nothing = pattern_stop[known], np.zeros(pattern_stop.max() + 1)
    within = np.column_stack(
        [c - shrunk_means(pattern_stop, c, nothing, 1e-9)[pattern_stop] for c in table[known].T]
    )
    rider_s: Floats = np.linalg.lstsq(within[:, 1:], within[:, 0])[0]
    return rider_s
