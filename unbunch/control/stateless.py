"""Makes an observation from a caller's own headways, with typical values for the rest."""

from unbunch.control.events import Situation
from unbunch.control.schedule import Schedule
from unbunch.core.kernel import clip
from unbunch.core.network_index import utc_offset_s
from unbunch.core.observation import SPARE_S, Observation
from unbunch.core.observing import in_hours
from unbunch.core.tables import NONE, Line, Parameters
from unbunch.core.tracking import MAX_LOAD_RATIO
from unbunch.policies import Question

PROGRESS = 0.4
LOAD_SHARE = 0.35
"""Of the capacity, where the given load cannot be true."""
DOWNSTREAM_STOPS = 12.0
"""The later stops together bring this many times the riders of the present one."""
AHEAD_SHARE = 0.55
TIMEPOINT_S = 480.0
"""To the next control stop, on a route that has only some."""
VARIANCE_S = Line().variance_s


def question_of(given: Situation, schedule: Schedule, now_s: float | None) -> Question:
    tables, limits = schedule.network_index, schedule.limits_on(given.route_id)
    obs = _observe(given, tables.parameters, *_place(given, schedule))
    longest_s = tables.rules.stops.get(given.stop_id or "", limits.max_hold_s)
    longest_s = schedule.control_stops.get((given.route_id, given.stop_id), longest_s)
    obs.max_hold_s = obs.allowance_s = longest_s
    obs.priority = limits.priority
    obs.on_time_from_s, obs.on_time_until_s = limits.on_time_from_s, limits.on_time_until_s
    obs.min_hold_s, obs.trip_allowance_s = limits.min_hold_s, limits.max_trip_hold_s
    if schedule.network_index.rules.of(given.route_id).control_stops not in (None, "all"):
        obs.next_control_s = TIMEPOINT_S
    if now_s is not None and limits.first_span != NONE:
        obs.in_hours = in_hours(limits, tables.spans, now_s + utc_offset_s(schedule.zone, now_s))
    return Question(obs, limits)


def _observe(
    given: Situation, parameters: Parameters, line: int, stop: int, position: int
) -> Observation:
    forward_s = max(_or(given.forward_headway_s, given.forward_target_s), 0.0)
    backward_s = max(_or(given.backward_headway_s, given.backward_target_s), 0.0)
    mean_s = max((given.forward_target_s + given.backward_target_s) / 2.0, 1.0)
    has_leader, has_follower = (
        given.forward_headway_s is not None,
        given.backward_headway_s is not None,
    )
    useful_forward_s = clip(_or(given.useful_forward_s, forward_s), 0.0, forward_s)
    useful_backward_s = clip(_or(given.useful_backward_s, backward_s), 0.0, backward_s)
    shared = useful_forward_s < forward_s or useful_backward_s < backward_s
    credible = 0 <= given.load <= MAX_LOAD_RATIO * given.capacity
    load = given.load if credible else LOAD_SHARE * given.capacity
    rate = max(given.arrival_rate, 0.0)
    downstream_rate = max(_or(given.downstream_rate, DOWNSTREAM_STOPS * rate), 0.0)
    return Observation(
        line=line,
        stop=stop,
        position=position,
        has_leader=has_leader,
        has_follower=has_follower,
        leader_known=has_leader,
        follower_known=has_follower,
        follower_on_road=has_follower,
        forward_headway_s=forward_s,
        backward_headway_s=backward_s,
        forward_target_s=given.forward_target_s,
        backward_target_s=given.backward_target_s,
        mean_headway_s=mean_s,
        leader_headway_s=mean_s,
        second_backward_s=backward_s + mean_s,
        third_backward_s=backward_s + 2.0 * mean_s,
        followers=int(has_follower),
        useful_forward_s=useful_forward_s,
        useful_backward_s=useful_backward_s,
        shared=float(shared),
        forward_spacing=forward_s / mean_s,
        backward_spacing=backward_s / mean_s,
        load=load,
        capacity=given.capacity,
        overfull=given.load > MAX_LOAD_RATIO * given.capacity,
        leader_load=load * has_leader,
        follower_load=load * has_follower,
        waiting=_or(given.waiting, 0.0),
        dwell_s=_or(given.dwell_s, parameters.min_dwell_s),
        board_s=parameters.board_s,
        arrival_rate=rate,
        downstream_rate=downstream_rate,
        ahead_rate=AHEAD_SHARE * downstream_rate,
        day_fraction=given.day_fraction,
        progress=PROGRESS,
        timetabled=given.lateness_s is not None,
        lateness_s=_or(given.lateness_s, 0.0),
        next_lateness_s=_or(given.lateness_s, 0.0),
        end_lateness_s=_or(given.lateness_s, 0.0),
        layover_s=SPARE_S,
        variance_s=VARIANCE_S,
        wait_weight=parameters.wait_weight,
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
