"""Makes an observation from a caller's own headways, with typical values for the rest."""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np

from unbunch.control.events import Situation
from unbunch.control.schedule import Schedule
from unbunch.core.columns import over_columns
from unbunch.core.kernel import clip, where
from unbunch.core.observation import SPARE_S, Observation
from unbunch.core.tables import NONE, Line, Parameters
from unbunch.core.tracking import MAX_LOAD_RATIO

PROGRESS = 0.4
LOAD_SHARE = 0.35
"""Of the capacity, where the given load cannot be true."""
DOWNSTREAM_STOPS = 12.0
"""The later stops together bring this many times the riders of the present one."""
AHEAD_SHARE = 0.55
VARIANCE_S = Line().variance_s
_NUMBERS = [field.name for field in fields(Situation) if field.type in (float, float | None)]


def observe_situation(given: Situation, schedule: Schedule) -> Observation:
    return _observe(given, schedule.network_index.parameters, *_place(given, schedule))


def observe_columns(given: Sequence[Situation], schedule: Schedule) -> Observation | None:
    """One observation, with an array in each field that varies. None if a number is NaN."""
    columns: dict[str, Any] = {}
    for name in _NUMBERS:
        values = list(map(attrgetter(name), given))
        if (absent := values.count(None)) == len(values):
            columns[name] = np.full(absent, np.nan)
        else:
            columns[name] = np.array(values, np.float64)
            if np.count_nonzero(np.isnan(columns[name])) > absent:
                return None
    unplaced = NONE, NONE, NONE
    places = [_place(one, schedule) if one.route_id or one.stop_id else unplaced for one in given]
    place = map(np.array, zip(*places, strict=True))
    observation: Observation = _observe_columns(
        Situation(**columns), schedule.network_index.parameters, *place
    )
    return observation


def _observe(
    given: Situation, terms: Parameters, line: int, stop: int, position: int
) -> Observation:
    forward_s = max(_or(given.forward_headway_s, given.forward_target_s), 0.0)
    backward_s = max(_or(given.backward_headway_s, given.backward_target_s), 0.0)
    mean_s = max((given.forward_target_s + given.backward_target_s) / 2.0, 1.0)
    has_leader, has_follower = _known(given.forward_headway_s), _known(given.backward_headway_s)
    useful_forward_s = clip(_or(given.useful_forward_s, forward_s), 0.0, forward_s)
    useful_backward_s = clip(_or(given.useful_backward_s, backward_s), 0.0, backward_s)
    shared = (useful_forward_s < forward_s) | (useful_backward_s < backward_s)
    credible = (given.load >= 0) & (given.load <= MAX_LOAD_RATIO * given.capacity)
    load = where(credible, given.load, LOAD_SHARE * given.capacity)
    rate = max(given.arrival_rate, 0.0)
    downstream_rate = max(_or(given.downstream_rate, DOWNSTREAM_STOPS * rate), 0.0)
    return Observation(
        line=line,
        stop=stop,
        position=position,
        has_leader=has_leader,
        has_follower=has_follower,
        follower_on_road=has_follower,
        forward_headway_s=forward_s,
        backward_headway_s=backward_s,
        forward_target_s=given.forward_target_s,
        backward_target_s=given.backward_target_s,
        mean_headway_s=mean_s,
        leader_headway_s=mean_s,
        second_backward_s=backward_s + mean_s,
        third_backward_s=backward_s + 2.0 * mean_s,
        followers=1 * has_follower,
        useful_forward_s=useful_forward_s,
        useful_backward_s=useful_backward_s,
        shared=1.0 * shared,
        forward_spacing=forward_s / mean_s,
        backward_spacing=backward_s / mean_s,
        load=load,
        capacity=given.capacity,
        leader_load=load * has_leader,
        follower_load=load * has_follower,
        waiting=_or(given.waiting, 0.0),
        dwell_s=_or(given.dwell_s, terms.min_dwell_s),
        board_s=terms.board_s,
        arrival_rate=rate,
        downstream_rate=downstream_rate,
        ahead_rate=AHEAD_SHARE * downstream_rate,
        day_fraction=given.day_fraction,
        progress=PROGRESS,
        lateness_s=_or(given.lateness_s, 0.0),
        layover_s=SPARE_S,
        variance_s=VARIANCE_S,
        max_hold_s=terms.max_hold_s,
        allowance_s=terms.max_hold_s,
        wait_weight=terms.wait_weight,
    )


def _place(given: Situation, schedule: Schedule) -> tuple[int, int, int]:
    """The line, stop and position, each NONE unless the ids that were given settle it."""
    stop = schedule.stop_index.get(given.stop_id or "", NONE)
    if given.route_id not in schedule.route_patterns:
        return NONE, stop, NONE
    places = [
        (schedule.line_of[index], schedule.stop_positions[index].get(given.stop_id or "", []))
        for index in schedule.route_patterns[given.route_id]
        if given.direction_id in (None, schedule.network.patterns[index].direction_id)
    ]
    line, positions = (serving := [p for p in places if p[1]] or places or [(NONE, [])])[0]
    if any(other != line for other, _ in serving):
        return NONE, stop, NONE
    return line, stop, positions[0] if positions else NONE


def _or(value: float | None, typical: float) -> float:
    return typical if value is None else value


def _known(value: float | None) -> bool:
    return value is not None


_observe_columns = over_columns(
    _observe,
    _or=lambda column, typical: np.where(np.isnan(column), typical, column),
    _known=lambda column: ~np.isnan(column),
)
