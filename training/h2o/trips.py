"""The per-trip decision process, which gives each hold the credit for its own effects.

In the paper's, the next state is another bus's and the cost is the whole system's, so a critic
cannot see what a hold did. Here a transition runs from one stop to the same trip's next decision.
It costs the hold for those aboard, and the waiting that uneven gaps cause on the way.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from training.h2o.learner import Experience
from training.h2o.networks import Agent, FeatureInputs
from training.h2o.settings import TripSettings
from training.offline.conversion import infer_context
from training.offline.trajectory import (
    CONTEXT,
    FEATURES,
    Trajectory,
    Transitions,
    imbalance_of,
    join,
)
from training.simulator.actor import BASE_FEATURES
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.arrays import Floats, Singles
from unbunch.bundle.batch import ROW, hold_of
from unbunch.core.advice import advise
from unbunch.core.tables import NONE
from unbunch.core.transforms import PUBLISHED, RAW, Transforms
from unbunch.errors import TrainingError
from unbunch.network.model import Network
from unbunch.scenarios.scenario import Scenario

_COLUMNS = np.array([BASE_FEATURES.index(name) for name in FEATURES])
NO_CUTOFF = 2.0
"""A share of the day that is never reached."""


class Arrivals(NamedTuple):
    """A day's decisions, each made as a bus reached a stop, in order of time."""

    vehicle: Floats
    position: Floats
    time_s: Floats
    load: Floats
    arrival_rate: Floats
    downstream_rate: Floats
    own_imbalance_s: Floats
    """The gap behind less the gap ahead: on its own line, and to any bus that riders could take."""
    useful_imbalance_s: Floats
    proposal_s: Floats
    hold_s: Floats
    """What the limits left of the proposal."""


def feature_inputs(scenario: Scenario) -> FeatureInputs:
    """Actions reach the longest hold that the rules allow at any stop."""
    stops = scenario.network_index.pattern_stops
    longest_s = max((stop.max_hold_s for stop in stops if stop.control), default=0.0)
    if not longest_s:
        raise TrainingError(f"no bus of {scenario.network.name!r} may be held at any stop")
    return FeatureInputs(len(FEATURES), longest_s)


def trip_transforms(network: Network, longest_hold_s: float) -> Transforms:
    """The published constants with scheduled followers, which did best on `city`'s tuning days.

    The cutoff marks a study period's wind-down. On a whole service day it would take the evening.
    """
    tuned = replace(PUBLISHED["scheduled"], balance_cap_s=longest_hold_s)
    return tuned if network.study else replace(tuned, cutoff_fraction=NO_CUTOFF)


def trip_transitions(
    arrivals: Arrivals, states: Singles, scenario: Scenario, settings: TripSettings
) -> Transitions:
    """Riders who come at a rate λ to gaps Hf and Hb wait λ (Hf - Hb)² / 4 more than at even ones.

    A trip's last decision answers for all the stops that are left, at the gaps that it leaves.
    """
    order = np.argsort(arrivals.vehicle, kind="stable")
    here = Arrivals(*(column[order] for column in arrivals))
    then = Arrivals(*(np.roll(column, -1) for column in here))
    stops = then.position - here.position
    goes_on = (then.vehicle == here.vehicle) & (stops > 0)
    goes_on[-1] = False

    passed_rate = np.maximum(here.downstream_rate - then.downstream_rate, 0.0)
    rate = np.where(stops == 1, then.arrival_rate, passed_rate)
    rate = np.where(goes_on, rate, here.downstream_rate)
    found_s = (
        1 - settings.shared
    ) * here.own_imbalance_s + settings.shared * here.useful_imbalance_s
    imbalance_s = np.where(goes_on, np.roll(found_s, -1), found_s - 2.0 * here.hold_s)
    imbalance_s = np.minimum(np.abs(imbalance_s), settings.largest_imbalance_s)
    weight = settings.imbalance_weight * scenario.network.holding.wait_weight
    action = 2.0 * here.proposal_s / feature_inputs(scenario).longest_hold_s - 1.0
    return Transitions(
        state=states[order],
        action=np.minimum(action, 1.0).astype(np.float32),
        cost_s=here.load * here.hold_s + weight * rate * imbalance_s**2 / 4.0,
        elapsed_s=goes_on * (then.time_s - here.time_s),
        next_state=states[np.roll(order, -1)],
        discount=(goes_on * settings.discount ** np.abs(stops)).astype(np.float32),
    )


def episode_trips(episode: Trajectory, scenario: Scenario, settings: TripSettings) -> Transitions:
    """A dataset's episode. One of format 1 is converted as it is read."""
    context = episode.context
    if context is None:
        context = infer_context(episode, scenario.network_index)
    kept = context[:, CONTEXT.index("vehicle")] != NONE
    table = np.hstack([episode.rows, context])[kept].astype(np.float64)
    column = dict(zip(ROW + CONTEXT, table.T, strict=True))
    hold_s = np.array([hold_of(action) for action in column["action"].tolist()])
    arrivals = Arrivals(
        vehicle=column["vehicle"],
        position=column["stop"],
        time_s=(np.cumsum(episode.elapsed_s) - episode.elapsed_s)[kept],
        load=column["aboard"],
        arrival_rate=column["arrival_rate"],
        downstream_rate=column["downstream_rate"],
        own_imbalance_s=column["backward_headway_s"] - column["forward_headway_s"],
        useful_imbalance_s=column["imbalance_s"],
        proposal_s=hold_s,
        hold_s=hold_s,
    )
    states = context[kept, -len(FEATURES) :]
    return trip_transitions(arrivals, states, scenario, settings)


class PlayedDay:
    """A day in the fast simulator, a decision at a time."""

    def __init__(self, staged: StagedDay) -> None:
        self._scenario, self._simulation = staged.stage.scenario, Simulation(staged)
        self._decided: dict[tuple[int, int], tuple[tuple[float, ...], Singles]] = {}
        """By run and position."""
        self._ask(0.0)

    def answer(self, proposal_s: float) -> None:
        """Advice ahead of a bus's arrival, and revisions, are given but make no transition."""
        obs, run = self.obs, self._simulation.clock.asking_run
        assert obs is not None
        if not obs.provisional and (run, obs.position) not in self._decided:
            limits = self._scenario.network_index.limits[obs.line]
            hold_s = advise(limits, RAW, obs, proposal_s).hold_s
            place = run, obs.position, obs.now_s
            riders = obs.load, obs.arrival_rate, obs.downstream_rate
            imbalances_s = obs.backward_headway_s - obs.forward_headway_s, imbalance_of(obs)
            arrival = (*place, *riders, *imbalances_s, proposal_s, hold_s)
            self._decided[run, obs.position] = arrival, self.state
        self._ask(proposal_s)

    def transitions(self, settings: TripSettings) -> Transitions:
        if not self._decided:
            raise TrainingError(f"no bus of {self._scenario.network.name!r} asks for a decision")
        arrivals, states = map(np.array, zip(*self._decided.values(), strict=True))
        return trip_transitions(Arrivals(*arrivals.T), states, self._scenario, settings)

    def _ask(self, proposal_s: float) -> None:
        self.obs = self._simulation.ask(proposal_s)
        self.state: Singles = self._simulation.features[_COLUMNS]


class OnlineTrips:
    """The online stage in rounds: some new days under the present actor, and then updates."""

    def __init__(self, days: Callable[[int], StagedDay], settings: TripSettings) -> None:
        self._days, self._settings, self._actions = days, settings, list[float]()

    def play(
        self, agent: Agent, taken: Sequence[float], learn: Callable[[int, Experience], object]
    ) -> Experience:
        settings, played = self._settings, list[Transitions]()
        for number, done in enumerate(range(0, settings.events, settings.updates_per_round)):
            played = [join([*played, *self._play_round(agent, taken, number)])]
            experience = played[0], range(len(played[0]))
            for event in range(done, min(done + settings.updates_per_round, settings.events)):
                learn(event + 1, experience)
        return experience

    def actions(self, event: int) -> Singles:
        return np.array(self._actions, np.float32)

    def whole_days(self, agent: Agent) -> Experience:
        """One round's, with no learning."""
        played = join(list(self._play_round(agent, (), 0)))
        return played, range(len(played))

    def _play_round(
        self, agent: Agent, taken: Sequence[float], number: int
    ) -> Iterator[Transitions]:
        settings, random = self._settings, self._settings.stream("act", number)
        first = number * settings.days_per_round
        days = [PlayedDay(self._days(first + day)) for day in range(settings.days_per_round)]
        while asking := [day for day in days if day.obs is not None]:
            done = len(self._actions)
            actions = taken[done : done + len(asking)] or agent.explore(
                np.array([day.state for day in asking]), random
            )
            self._actions += actions
            for day, action in zip(asking, actions, strict=True):
                day.answer(agent.inputs.longest_hold_s * (action + 1.0) / 2.0)
        return (day.transitions(settings) for day in days)
