"""The controller: stop events go in, and holds come out."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from unbunch.bundle.batch import UNCOUNTED
from unbunch.control.command_checks import checked
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.events import Situation, StopEvent
from unbunch.control.issuing import WHY_SKIPPED, advised, limited, withheld
from unbunch.control.matching import Unusable
from unbunch.control.reach import lines_depended_on, watched_lines
from unbunch.control.retries import Identity, identity
from unbunch.control.schedule import Schedule
from unbunch.control.state import FleetState, Step
from unbunch.control.stateless import advise_situations, system_counts
from unbunch.core.observation import Observation
from unbunch.dispatch.commands import Command
from unbunch.dispatch.limits import Limits, TripSoFar
from unbunch.dispatch.limits_file import read_limits
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.policies import Policy, load_policy

TRACKED_S = 1800.0
"""A bus counts as tracked for this long after its last report."""


@dataclass(slots=True)
class _Wave:
    """Events that await the model, none of which depends on another's decision.

    For a joint policy, they are the events of one instant.
    """

    steps: list[tuple[int, Step, Observation]] = field(default_factory=list)
    """Each with its place in the batch."""
    lines: set[int] = field(default_factory=set)
    vehicles: set[str] = field(default_factory=set)
    keys: dict[Identity, None] = field(default_factory=dict)
    """In the order of the steps."""


class Controller:
    """Advises one fleet. Not thread-safe.

    `clock` gives POSIX seconds, as `time.time` does. With none, time follows the events.
    `embeddings` is the path of a stop embedding cache, for a model that is given by name.
    `limits` may be the path of their TOML file. With `shadow`, no advice is issued.
    """

    def __init__(
        self,
        network: Network | str | Path,
        model: Policy | str | Path = "general",
        clock: Callable[[], float] | None = None,
        embeddings: str | Path | None = None,
        limits: Limits | str | Path | None = None,
        shadow: bool = False,
    ) -> None:
        self.network = network if isinstance(network, Network) else load_network(network)
        if isinstance(model, str | Path):
            model = load_policy(model, self.network, embeddings)
        self.policy: Policy = model
        self.on_observation: Callable[[StopEvent, Observation], object] | None = None
        """Called with what the model is about to be told, in the order of the events."""
        self._clock = clock
        if isinstance(limits, str | Path):
            limits = read_limits(limits, self.network)
        self.limits: Limits = limits or {}
        self.shadow = shadow
        self.control_stops = {
            route_id: route.control_stops
            for route_id, route in self.limits.items()
            if route.control_stops is not None
        }
        self.schedule = Schedule(self.network, self.control_stops)
        self._watched = watched_lines(self.schedule.network_index)
        self._depends_on = lines_depended_on(self.schedule.network_index, self._watched)
        self.state = self._empty_state()

    def fresh(self) -> Self:
        """A controller of the same network and model that has seen no bus. Quick to make."""
        other = copy.copy(self)
        other.on_observation = None
        other.state = self._empty_state()
        return other

    def handle(self, events: Iterable[StopEvent], wall_s: float | None = None) -> list[Decision]:
        """One decision for each event: those that they would get if sent one by one.

        A joint policy instead takes them in order of time, and decides each instant's together.
        `wall_s` stands in for a reading of the clock, for a caller who must record it.
        """
        if wall_s is None and self._clock is not None:
            wall_s = self._clock()
        return self._fold(events, wall_s, None)

    def replay(
        self, events: Iterable[StopEvent], given: Sequence[Decision], wall_s: float | None = None
    ) -> None:
        """Fold in a batch with the decisions that it was given. The model is not asked."""
        self._fold(events, wall_s, given)

    def command(self, command: Command) -> Command:
        """Obey a dispatcher. Gives the command with its run filled in, or raises CommandError."""
        command = checked(command, self.schedule, self.state.commands, self.now())
        self.state.registry.obey(command)
        return command

    def advice(self, vehicle_id: str) -> Decision | None:
        """The answer to a bus's latest report, unless an order has withdrawn it since."""
        registry = self.state.registry
        if not (bus := registry.buses.get(vehicle_id)) or not (decision := bus.advice):
            return None
        if vehicle_id in registry.commands.vehicles_out:
            return withheld(decision, Reason.VEHICLE_OUT)
        if registry.is_withdrawn(bus.current):
            return withheld(decision, Reason.TRIP_CANCELLED)
        return self._issued(decision, None) if decision.status is Status.ADVISED else decision

    def decide(self, situations: Iterable[Situation]) -> list[Decision]:
        """Answer callers who have their own headways. Of the fleet, only its orders are read."""
        given = list(situations)
        decisions = advise_situations(self.policy, self.schedule, given)
        if not self._restricted():
            return decisions
        return list(map(self._issue_situation, given, decisions))

    def now(self) -> float | None:
        """POSIX seconds. None on the events clock until there has been an event."""
        return self.state.clock.now_s if self._clock is None else self._clock()

    def buses_tracked(self) -> int:
        since_s = (self.now() or 0.0) - TRACKED_S
        return sum(bus.time_s >= since_s for bus in self.state.registry.buses.values())

    def headway_cv(self) -> dict[str, float]:
        """By `route_id`, over its latest visits. 0 is perfectly even."""
        return self.state.regularity.headway_cv(self.now() or 0.0)

    def _empty_state(self) -> FleetState:
        wall = self._clock is not None
        needs = {"ridership": self.policy.joint, "spacing": self.policy.reads_spacing}
        return FleetState(self.schedule, self._watched, wall, **needs)

    def _fold(
        self, events: Iterable[StopEvent], wall_s: float | None, given: Sequence[Decision] | None
    ) -> list[Decision]:
        state, wave, joint = self.state, _Wave(), self.policy.joint
        turns = list(enumerate(events))
        if joint:
            turns.sort(key=lambda turn: (turn[1].time, turn[1].vehicle_id))
        if self._clock is None:
            wall_s = None
        decisions: dict[int, Decision] = {}
        for place, event in turns:
            key = identity(event)
            later = joint and wave.steps and event.time != wave.steps[0][1].event.time
            if later or event.vehicle_id in wave.vehicles or key in wave.keys:
                wave = self._answer(wave, decisions, given)
            if first := state.answers.recall(key):
                decisions[place] = first
                continue
            try:
                match = state.admit(event, wall_s)
            except Unusable as fault:
                decisions[place] = self._reject(event, fault)
                continue
            line = self.schedule.line_of[match.trip.pattern]
            if not joint and not wave.lines.isdisjoint(self._depends_on[line]):
                wave = self._answer(wave, decisions, given)
            step = state.apply(event, match)
            if step.observation is None:
                decisions[place] = self._skip(step) if given is None else given[place]
                state.record(step, key, decisions[place])
                continue
            if self.on_observation:
                self.on_observation(event, step.observation)
            wave.steps.append((place, step, step.observation))
            wave.lines.add(line)
            wave.vehicles.add(event.vehicle_id)
            wave.keys[key] = None
        self._answer(wave, decisions, given)
        return [decisions[place] for place in range(len(decisions))]

    def _answer(
        self, wave: _Wave, decisions: dict[int, Decision], given: Sequence[Decision] | None
    ) -> _Wave:
        if given is None:
            answers = self._decide_wave(wave)
        else:
            answers = [given[place] for place, _, _ in wave.steps]
        for (place, step, _), key, decision in zip(wave.steps, wave.keys, answers, strict=True):
            decisions[place] = decision
            self.state.record(step, key, decision)
        return _Wave()

    def _decide_wave(self, wave: _Wave) -> list[Decision]:
        counts = UNCOUNTED
        if self.state.ridership and wave.steps:
            events = [step.event for _, step, _ in wave.steps]
            counts = system_counts(events, self.state.ridership.count(events[0].time))
        answers = self.policy.advise([observation for _, _, observation in wave.steps], counts)
        decisions, label = [], self.policy.label
        restricted = self._restricted()
        for (_, step, observation), advice in zip(wave.steps, answers, strict=True):
            names = step.event.vehicle_id, step.route_id, step.stop_id, step.stop_sequence
            decision = advised(observation, advice, label, names, step)
            if limits := self.limits.get(step.route_id):
                decision = limited(
                    decision, limits, observation, self.state.trip_so_far(step, observation)
                )
            decisions.append(
                self._issued(decision, observation.ready_s) if restricted else decision
            )
        return decisions

    def _issue_situation(self, one: Situation, decision: Decision) -> Decision:
        if limits := self.limits.get(decision.route_id or ""):
            stops = limits.control_stops
            if stops is not None and one.stop_id is not None and one.stop_id not in stops:
                return withheld(decision, Reason.NOT_CONTROL_STOP)
            decision = limited(
                decision, limits, Observation(), TripSoFar(lateness_s=one.lateness_s)
            )
        return self._issued(decision, self.now())

    def _restricted(self) -> bool:
        return bool(self.limits or self.shadow or self.state.commands)

    def _issued(self, decision: Decision, time_s: float | None) -> Decision:
        """An advised decision, unless the hour or a dispatcher's order keeps it from the bus."""
        commands, route_id = self.state.commands, decision.route_id
        if decision.vehicle_id in commands.vehicles_out:
            return withheld(decision, Reason.VEHICLE_OUT)
        if commands.is_paused(route_id):
            return withheld(decision, Reason.PAUSED)
        limits = self.limits.get(route_id or "")
        if limits and time_s is not None and not limits.in_hours(time_s, self.schedule.zone):
            return withheld(decision, Reason.OUTSIDE_HOURS)
        if self.shadow or commands.is_shadowed(route_id):
            return withheld(decision, Reason.SHADOW)
        return decision

    def _skip(self, step: Step) -> Decision:
        names = step.event.vehicle_id, step.route_id, step.stop_id, step.stop_sequence
        return Decision(
            Status.SKIPPED,
            step.reason,
            self.policy.label,
            *names,
            detail=WHY_SKIPPED[step.reason],
            followed=step.followed,
            reported=step.reported,
        )

    def _reject(self, event: StopEvent, fault: Unusable) -> Decision:
        route_id = event.route_id if event.route_id in self.schedule.route_patterns else None
        names = event.vehicle_id, route_id, event.stop_id, event.stop_sequence
        return Decision(Status.REJECTED, fault.reason, self.policy.label, *names, detail=str(fault))
