"""An observation as an actor's inputs: about unit size, and with nothing particular to a route.

A feature is a function marked `@feature`, and bundles know it by the function's name. So one
whose meaning changes needs a new name, and the order here matters to no bundle.
"""

import math
from collections.abc import Callable

from unbunch.core.kernel import clip, kernel
from unbunch.core.observation import Observation
from unbunch.core.rules import equalising_hold_s, load_cost_s
from unbunch.core.tables import NEVER, PUNCTUALITY, REGULARITY

UNIT_S = 60.0
MOST_SPACING = 4.0

Formula = Callable[[Observation], float]
FORMULAS: dict[str, Formula] = {}


def feature(formula: Formula) -> Formula:
    FORMULAS[formula.__name__] = kernel(formula)
    return formula


@kernel
def at_most(value: float, high: float) -> float:
    """Before Python 3.13, `min` and `max` would make the features a third slower."""
    return high if high < value else value


@kernel
def at_least(value: float, low: float) -> float:
    return low if low > value else value


@kernel
def _gap(obs: Observation, gap_s: float) -> float:
    """0 at the usual headway."""
    return 1.5 * (at_most(gap_s / obs.mean_headway_s, 3.0) - 1.0)


@kernel
def _load(obs: Observation, riders: float) -> float:
    """0 at a third of the capacity."""
    return 3.0 * at_most(riders / at_least(obs.capacity, 1.0), 1.2) - 1.0


@feature
def welfare(obs: Observation) -> float:
    """The welfare rule's hold, before its gain."""
    return clip((equalising_hold_s(obs, 0.7) - load_cost_s(obs, 0.5)) / UNIT_S, -3.0, 3.0)


@feature
def own_evening(obs: Observation) -> float:
    """The hold that would even the gaps on the bus's own line."""
    return clip(equalising_hold_s(obs, 0.0) / (2.0 * UNIT_S), -3.0, 3.0)


@feature
def useful_evening(obs: Observation) -> float:
    """The same for the gaps to any bus that its riders could take."""
    return clip(equalising_hold_s(obs, 1.0) / (2.0 * UNIT_S), -3.0, 3.0)


@feature
def load_cost(obs: Observation) -> float:
    return at_most(load_cost_s(obs, 0.5) / (2.0 * UNIT_S), 3.0)


@feature
def forward_gap(obs: Observation) -> float:
    return _gap(obs, obs.forward_headway_s)


@feature
def backward_gap(obs: Observation) -> float:
    return _gap(obs, obs.backward_headway_s)


@feature
def leader_gap(obs: Observation) -> float:
    return _gap(obs, obs.leader_headway_s)


@feature
def second_gap(obs: Observation) -> float:
    return _gap(obs, obs.second_backward_s - obs.backward_headway_s)


@feature
def third_gap(obs: Observation) -> float:
    return _gap(obs, obs.third_backward_s - obs.second_backward_s)


@feature
def useful_forward_gap(obs: Observation) -> float:
    return _gap(obs, obs.useful_forward_s)


@feature
def target_skew(obs: Observation) -> float:
    return clip((obs.backward_target_s - obs.forward_target_s) / obs.mean_headway_s, -2.0, 2.0)


@feature
def log_headway(obs: Observation) -> float:
    return clip(math.log(obs.mean_headway_s / 360.0), -2.0, 2.0)


@feature
def no_leader(obs: Observation) -> float:
    return 1.0 - obs.has_leader


@feature
def no_follower(obs: Observation) -> float:
    return 1.0 - obs.has_follower


@feature
def follower_not_started(obs: Observation) -> float:
    return obs.has_follower * (1.0 - obs.follower_on_road)


@feature
def shared(obs: Observation) -> float:
    return obs.shared


@feature
def load(obs: Observation) -> float:
    return _load(obs, obs.load)


@feature
def leader_load(obs: Observation) -> float:
    return _load(obs, obs.leader_load)


@feature
def follower_load(obs: Observation) -> float:
    return _load(obs, obs.follower_load)


@feature
def load_trend(obs: Observation) -> float:
    return clip(obs.load_trend / (obs.load + 5.0) * 2.0, -2.0, 2.0)


@feature
def rate_here(obs: Observation) -> float:
    """This stop's share of the riders who come here and at the next stops."""
    return at_most(5.0 * obs.arrival_rate / (obs.arrival_rate + obs.ahead_rate + 1e-9), 3.0) - 0.5


@feature
def rate_ahead(obs: Observation) -> float:
    """Whether the trip's remaining riders are near or far."""
    return 2.0 * obs.ahead_rate / (obs.downstream_rate + 1e-9) - 1.0


@feature
def instability(obs: Observation) -> float:
    """How fast a gap grows through the extra riders that it gathers."""
    return at_most(2.0 * obs.board_s * (obs.arrival_rate + obs.ahead_rate + 1e-9), 3.0) - 0.5


@feature
def progress(obs: Observation) -> float:
    return 2.0 * obs.progress - 1.0


@feature
def first_stop(obs: Observation) -> float:
    return 1.0 * obs.first_stop


@feature
def lateness(obs: Observation) -> float:
    return clip(obs.lateness_s / 300.0, -2.0, 2.0)


@feature
def layover_shortfall(obs: Observation) -> float:
    return clip(1.0 - obs.layover_s / 300.0, 0.0, 2.0)


@feature
def few_controls(obs: Observation) -> float:
    return 1.0 - obs.control_share


@feature
def noise(obs: Observation) -> float:
    return at_most(math.sqrt(obs.variance_s) / 2.0, 3.0) - 1.0


@feature
def loss(obs: Observation) -> float:
    return at_most(5.0 * obs.loss, 2.0)


@feature
def provisional(obs: Observation) -> float:
    return 1.0 * obs.provisional


@feature
def nearly_full(obs: Observation) -> float:
    return clip(4.0 * obs.load / at_least(obs.capacity, 1.0) - 3.0, 0.0, 1.0)


@feature
def longest_hold(obs: Observation) -> float:
    return at_most(obs.max_hold_s / 150.0, 3.0) - 0.4


@feature
def shortest_hold(obs: Observation) -> float:
    return at_most(obs.min_hold_s / UNIT_S, 2.0)


@feature
def trip_allowance_used(obs: Observation) -> float:
    """0 with ten minutes or more left of the trip's cap."""
    return clip(2.0 - obs.trip_allowance_s / 300.0, 0.0, 2.0)


@feature
def control_gap(obs: Observation) -> float:
    """How long until the bus can be held again: 0 within two minutes, and 1 in eight."""
    return clip((obs.next_control_s - 120.0) / 360.0, 0.0, 2.0)


@feature
def late_start_risk(obs: Observation) -> float:
    """1 where any hold would make the bus's next trip start late."""
    return clip(1.0 - obs.slack_s / 300.0, 0.0, 2.0)


@feature
def early_room(obs: Observation) -> float:
    return at_most(obs.early_s / 120.0, 2.0)


@feature
def ignored_share(obs: Observation) -> float:
    return 2.5 * (1.0 - obs.compliance)


@feature
def distrust(obs: Observation) -> float:
    return 1.0 - obs.trust


@kernel
def _sparseness(obs: Observation) -> float:
    """1 where the bus cannot be held again for eight minutes or more."""
    return at_most(control_gap(obs), 1.0)


@feature
def sparse_equalising(obs: Observation) -> float:
    """With the next control stop far off, more of the imbalance must be mended here."""
    return clip(equalising_hold_s(obs, 0.7) / (2.0 * UNIT_S), -3.0, 3.0) * _sparseness(obs)


@feature
def sparse_load_cost(obs: Observation) -> float:
    return load_cost(obs) * _sparseness(obs)


@feature
def sparse_lateness(obs: Observation) -> float:
    return lateness(obs) * _sparseness(obs)


@feature
def sparse_leader_gap(obs: Observation) -> float:
    return leader_gap(obs) * _sparseness(obs)


@feature
def sparse_second_gap(obs: Observation) -> float:
    return second_gap(obs) * _sparseness(obs)


@feature
def bunched_ahead(obs: Observation) -> float:
    """1 right behind the leader, and 0 from half the usual headway on."""
    return at_least(1.0 - 2.0 * obs.forward_headway_s / obs.mean_headway_s, 0.0)


@feature
def terminal_equalising(obs: Observation) -> float:
    return clip(equalising_hold_s(obs, 0.7) / (2.0 * UNIT_S), -3.0, 3.0) if obs.first_stop else 0.0


@feature
def clockwork(obs: Observation) -> float:
    """1 where both gaps are as scheduled, on a line whose running times hardly vary."""
    off_s = abs(obs.forward_headway_s - obs.forward_target_s)
    off_s += abs(obs.backward_headway_s - obs.backward_target_s)
    return at_least(1.0 - 5.0 * off_s / obs.mean_headway_s, 0.0) * at_least(
        1.0 - obs.variance_s / 4.0, 0.0
    )


@feature
def regularity_first(obs: Observation) -> float:
    """1 where the route is judged on its gaps alone, as one with no timetable must be."""
    return 1.0 if obs.priority == REGULARITY or not obs.timetabled else 0.0


@feature
def punctuality_first(obs: Observation) -> float:
    return 1.0 if obs.priority == PUNCTUALITY and obs.timetabled else 0.0


@kernel
def _punctuality(obs: Observation) -> float:
    """0, a half and 1 for the three priorities."""
    return 0.5 * obs.priority * obs.timetabled


@feature
def too_early(obs: Observation) -> float:
    """The hold that brings the bus into the window of punctuality. Below 0 if it is in."""
    return clip((obs.on_time_from_s - obs.lateness_s) / UNIT_S, -5.0, 5.0)


@feature
def gaining_time(obs: Observation) -> float:
    """How much earlier it will be by its next control stop."""
    return clip((obs.lateness_s - obs.next_lateness_s) / UNIT_S, 0.0, 3.0)


@feature
def late_room(obs: Observation) -> float:
    """The hold that would take the bus out of the window, here or later on its trip."""
    lateness_s = max(obs.lateness_s, obs.next_lateness_s, obs.end_lateness_s)
    return clip((obs.on_time_until_s - lateness_s) / UNIT_S, -2.0, 8.0)


@feature
def past_saving(obs: Observation) -> float:
    """Rises once the bus is so late that it will be late at every stop, held or not."""
    lateness_s = at_most(obs.lateness_s, obs.end_lateness_s)
    return clip((lateness_s - obs.on_time_until_s) / 180.0, 0.0, 2.0)


@feature
def time_lost_ahead(obs: Observation) -> float:
    """Whether the rest of the timetable is too tight or too loose."""
    return clip((obs.end_lateness_s - obs.lateness_s) / 240.0, -2.0, 2.0)


@feature
def punctual_lateness(obs: Observation) -> float:
    return _punctuality(obs) * lateness(obs)


@feature
def punctual_earliness(obs: Observation) -> float:
    return _punctuality(obs) * clip(-obs.lateness_s / 120.0, 0.0, 3.0)


@feature
def punctual_start_risk(obs: Observation) -> float:
    return _punctuality(obs) * late_start_risk(obs)


@kernel
def _edge_price(obs: Observation, margin_s: float, trips: float) -> float:
    """What a hold costs in punctuality, as a shortfall from even gaps like `load_cost`.

    It goes with the chance that one second more takes the bus over an edge of the window, which
    is `margin_s` from its forecast, about half-way through so many trips' driving.
    """
    spread_s = 60.0 + 30.0 * math.sqrt(obs.variance_s * trips)
    bell = 1.0 / (1.0 + 0.5 * (margin_s / spread_s) ** 2) ** 2
    return _punctuality(obs) * bell * obs.mean_headway_s / spread_s


@feature
def late_price(obs: Observation) -> float:
    lateness_s = (obs.lateness_s + obs.end_lateness_s) / 2.0 + 45.0
    return at_most(_edge_price(obs, obs.on_time_until_s - lateness_s, 1.0 - obs.progress), 4.0)


@feature
def early_price(obs: Observation) -> float:
    """What a hold gains at the window's other edge."""
    lateness_s = (obs.lateness_s + obs.end_lateness_s) / 2.0 + 45.0
    return at_most(_edge_price(obs, lateness_s - obs.on_time_from_s, 1.0 - obs.progress), 4.0)


@feature
def next_trip_price(obs: Observation) -> float:
    """The part of a hold that the layover cannot take up makes all of the next trip later."""
    spare_s = obs.slack_s if obs.slack_s < NEVER else obs.layover_s - UNIT_S
    carried = clip(0.6 - spare_s / 360.0, 0.0, 1.0)
    price = _edge_price(obs, obs.on_time_until_s - UNIT_S - at_least(-spare_s, 0.0), 2.0)
    return at_most(carried * price / (1.2 - obs.progress), 4.0)


@feature
def room_here(obs: Observation) -> float:
    """The hold that would take the bus out of the window at this stop."""
    return clip((obs.on_time_until_s - obs.lateness_s) / UNIT_S, -1.0, 8.0)


@feature
def timing_cost(obs: Observation) -> float:
    """Rises with the share of the riders ahead who come by the timetable."""
    coming = (obs.arrival_rate + obs.downstream_rate) * obs.mean_headway_s
    return at_most(4.0 * obs.timing_riders / (coming + 1e-9), 3.0)


@feature
def branch_skew(obs: Observation) -> float:
    return clip(obs.skew_s / obs.mean_headway_s, -2.0, 2.0)


@feature
def forward_spacing(obs: Observation) -> float:
    return min(obs.forward_spacing, MOST_SPACING)


@feature
def backward_spacing(obs: Observation) -> float:
    return min(obs.backward_spacing, MOST_SPACING)


@feature
def stop_position(obs: Observation) -> float:
    """Unscaled, and -1 where unknown. It means something on one route only."""
    return 1.0 * obs.position
