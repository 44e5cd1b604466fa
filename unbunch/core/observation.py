"""What a model is told about a bus that is ready to leave, in physical units."""

from dataclasses import dataclass

from unbunch.core.tables import NONE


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

    has_leader: bool = False
    has_follower: bool = False
    """On the road, or scheduled and not overdue."""
    follower_on_road: bool = False
    forward_headway_s: float = 0.0
    backward_headway_s: float = 0.0
    forward_target_s: float = 0.0
    backward_target_s: float = 0.0
    mean_headway_s: float = 0.0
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
    """The share of those riders that the closest rival line serves."""
    forward_spacing: float = 1.0
    """The distance to the bus ahead, over the usual distance between buses."""
    backward_spacing: float = 1.0

    load: float = 0.0
    capacity: float = 0.0
    leader_load: float = 0.0
    follower_load: float = 0.0
    load_trend: float = 0.0
    """The usual change in load over the next few stops."""
    waiting: float = 0.0
    """Riders left at the stop once the bus has boarded."""
    gap_ratio: float = 1.0
    dwell_s: float = 0.0
    board_s: float = 0.0
    arrival_rate: float = 0.0
    """Riders a second whom this bus could carry."""
    downstream_rate: float = 0.0
    ahead_rate: float = 0.0
    """`downstream_rate`, with far stops counting less."""

    day_fraction: float = 0.0
    progress: float = 0.0
    lateness_s: float = 0.0
    """0 without a timetable."""
    layover_s: float = 0.0
    """The time that the bus is expected to have spare before its next trip."""
    control_share: float = 1.0
    """Of the trip's later stops, those where it can be held."""
    variance_s: float = 0.0
    loss: float = 0.0

    max_hold_s: float = 0.0
    allowance_s: float = 0.0
    """What is left of the longest hold at this visit."""
    wait_weight: float = 0.0
