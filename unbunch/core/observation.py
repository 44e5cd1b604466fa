"""What a model is told about a bus that is ready to leave."""

from dataclasses import dataclass

from unbunch.core.tables import BALANCED, NEVER, NO_WAIT, NONE, ON_TIME_S

SPARE_S = 900.0
"""A layover longer than this is as good as no next trip."""


@dataclass(slots=True)
class Observation:
    """A missing bus's headway is its target, with its flag false."""

    line: int = NONE
    stop: int = NONE
    position: int = NONE
    ready_s: float = 0.0
    provisional: bool = False
    """The bus has yet to reach the stop, so `ready_s` is a forecast."""
    first_stop: bool = False
    wait: int = NO_WAIT
    """What puts `ready_s` later than the bus could leave."""
    now_s: float = 0.0
    standing: bool = False
    """The bus is at the stop, or is laying over before it comes there."""
    revising: bool = False
    """It has advice for this stop already, of `advised_s` from `ready_s`."""
    advised_s: float = 0.0
    early_s: float = 0.0
    """How long before `ready_s` it may be sent off."""

    leader: int = NONE
    """The runs ahead and behind, where they are known."""
    follower: int = NONE
    has_leader: bool = False
    has_follower: bool = False
    """On the road, or scheduled and not overdue."""
    follower_on_road: bool = False
    leader_known: bool = False
    """There is a bus ahead that is not merely assumed."""
    follower_known: bool = False
    leader_assumed: bool = False
    """The gap ahead allows for a run that has not been heard from."""
    follower_assumed: bool = False
    trust: float = 1.0
    """How far the gaps can be relied on, given the buses that do not report."""
    last_bus: bool = False
    """No later bus of the line will come here today."""
    forward_headway_s: float = 0.0
    backward_headway_s: float = 0.0
    forward_target_s: float = 0.0
    backward_target_s: float = 0.0
    mean_headway_s: float = 1.0
    longest_gap_s: float = 0.0
    """The longest scheduled gap in front of the bus, here or at a later stop."""
    skew_s: float = 0.0
    """The scheduled gap behind less that in front: how much more for riders ahead than here."""
    leader_headway_s: float = 0.0
    """The gap in front of the leader."""
    second_backward_s: float = 0.0
    """From this bus to its second follower, and to its third."""
    third_backward_s: float = 0.0
    followers: int = 0
    """How many of those three are known."""
    useful_forward_s: float = 0.0
    """The gaps to any bus that a rider could take, averaged over the riders here and ahead."""
    useful_backward_s: float = 0.0
    shared: float = 0.0
    """The share of those riders that the closest common line serves."""
    forward_spacing: float = 1.0
    """The distance to the bus ahead, over the usual distance between buses."""
    backward_spacing: float = 1.0

    load: float = 0.0
    capacity: float = 0.0
    overfull: bool = False
    """Its counter gives a load that cannot be true, so it may be full."""
    leader_load: float = 0.0
    follower_load: float = 0.0
    load_trend: float = 0.0
    """The usual change in load over the next few stops."""
    waiting: float = 0.0
    """Riders left behind at the stop that the bus last reported from."""
    gap_ratio: float = 1.0
    dwell_s: float = 0.0
    board_s: float = 0.0
    arrival_rate: float = 0.0
    """Riders a second whom this bus could carry."""
    downstream_rate: float = 0.0
    ahead_rate: float = 0.0
    """`downstream_rate`, with far stops counting less."""
    timing_riders: float = 0.0
    """Those here and ahead who come for this trip by the timetable."""

    day_fraction: float = 0.0
    progress: float = 0.0
    timetabled: bool = False
    by_frequency: bool = False
    lateness_s: float = 0.0
    """0 without a timetable."""
    next_lateness_s: float = 0.0
    """With no hold here: at the next control stop, and at the end of the trip."""
    end_lateness_s: float = 0.0
    priority: int = BALANCED
    on_time_from_s: float = ON_TIME_S[0]
    on_time_until_s: float = ON_TIME_S[1]
    relief_room_s: float = NEVER
    """The hold from which the bus would be too late at a relief."""
    layover_s: float = 0.0
    """The time that the bus is expected to have spare before its next trip, within SPARE_S."""
    spare_s: float = NEVER
    """The same with no bound, and NEVER where no layover is planned."""
    slack_s: float = NEVER
    """Under terminal dispatch, the hold from which the bus's next trip would start late."""
    next_control_s: float = 60.0
    """The running time to the next control stop, or to the end of the trip."""
    compliance: float = 0.9
    control_share: float = 1.0
    """Of the trip's later stops, those where it can be held."""
    variance_s: float = 0.0
    loss: float = 0.0

    max_hold_s: float = 0.0
    allowance_s: float = 0.0
    """What is left of the longest hold at this visit."""
    held_s: float = 0.0
    """The trip's holds so far."""
    trip_allowance_s: float = NEVER
    min_hold_s: float = 0.0
    in_hours: bool = True
    wait_weight: float = 0.0
