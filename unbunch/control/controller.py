"""The controller: stop events go in, and holds come out."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from unbunch.bundle.batch import UNCOUNTED, SystemCounts
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.events import Situation, StopEvent
from unbunch.control.match import Unusable
from unbunch.control.reach import lines_depended_on, watched_lines
from unbunch.control.retries import identity
from unbunch.control.schedule import Schedule
from unbunch.control.situations import observe_situation
from unbunch.control.state import FleetState, Step
from unbunch.core.limits import is_frequent, limit_s
from unbunch.core.observation import Observation
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.policies import Advice, Policy, load_policy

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
    keys: set[Hashable] = field(default_factory=set)


class Controller:
    """Advises one fleet. Not thread-safe.

    `clock` gives POSIX seconds, as `time.time` does. With none, time follows the events.
    `embeddings` is the path of a stop embedding cache, for a model that is given by name.
    """

    def __init__(
        self,
        network: Network | str | Path,
        model: Policy | str | Path = "general",
        clock: Callable[[], float] | None = None,
        embeddings: str | Path | None = None,
    ) -> None:
        self.network = network if isinstance(network, Network) else load_network(network)
        if isinstance(model, str | Path):
            model = load_policy(model, self.network, embeddings)
        self.policy: Policy = model
        self.on_observation: Callable[[StopEvent, Observation], object] | None = None
        """Called with what the model is about to be told, in the order of the events."""
        self._clock = clock
        self.schedule = Schedule(self.network)
        self._watched = watched_lines(self.schedule.chart)
        self._depends_on = lines_depended_on(self.schedule.chart, self._watched)
        self.state = self._empty_state()

    def fresh(self) -> Self:
        """A controller of the same network and model that has seen no bus. Quick to make."""
        other = copy.copy(self)
        other.on_observation = None
        other.state = self._empty_state()
        return other

    def handle(self, events: Iterable[StopEvent]) -> list[Decision]:
        """One decision for each event: those that they would get if sent one by one.

        A joint policy instead takes them in order of time, and decides each instant's together.
        """
        state, wave, joint = self.state, _Wave(), self.policy.joint
        turns = list(enumerate(events))
        if joint:
            turns.sort(key=lambda turn: (turn[1].time, turn[1].vehicle_id))
        decisions: dict[int, Decision] = {}
        wall_s = None if self._clock is None else self._clock()
        for place, event in turns:
            key = identity(event)
            later = joint and wave.steps and event.time != wave.steps[0][1].event.time
            if later or event.vehicle_id in wave.vehicles or key in wave.keys:
                wave = self._answer(wave, decisions)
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
                wave = self._answer(wave, decisions)
            step = state.apply(event, match)
            if step.seen is None:
                decisions[place] = self._skip(step)
                state.record(step, decisions[place])
                continue
            if self.on_observation:
                self.on_observation(event, step.seen)
            wave.steps.append((place, step, step.seen))
            wave.lines.add(line)
            wave.vehicles.add(event.vehicle_id)
            wave.keys.add(key)
        self._answer(wave, decisions)
        return [decisions[place] for place in range(len(decisions))]

    def decide(self, situations: Iterable[Situation]) -> list[Decision]:
        """Answer callers who have their own headways. The fleet is neither read nor changed."""
        given, routes = list(situations), self.schedule.route_patterns
        observations = [observe_situation(one, self.schedule) for one in given]
        return [
            self._advise(
                seen,
                advice,
                one.vehicle_id,
                one.route_id if one.route_id in routes else None,
                one.stop_id,
            )
            for one, seen, advice in zip(
                given, observations, self._advise_situations(given, observations), strict=True
            )
        ]

    def now(self) -> float | None:
        """POSIX seconds. None on the events clock until there has been an event."""
        return self.state.clock.now_s if self._clock is None else self._clock()

    def buses_tracked(self) -> int:
        since_s = (self.now() or 0.0) - TRACKED_S
        return sum(bus.time_s >= since_s for bus in self.state.board.buses.values())

    def headway_cv(self) -> dict[str, float]:
        """By `route_id`, over its latest visits. 0 is perfectly even."""
        return self.state.regularity.headway_cv(self.now() or 0.0)

    def _empty_state(self) -> FleetState:
        wall = self._clock is not None
        needs = {"census": self.policy.joint, "spacing": self.policy.reads_spacing}
        return FleetState(self.schedule, self._watched, wall, **needs)

    def _advise_situations(self, given: list[Situation], seen: list[Observation]) -> list[Advice]:
        """For a joint policy, situations with the same `day_fraction` are one instant."""
        if not self.policy.joint:
            return self.policy.advise(seen)
        instants: defaultdict[float, list[int]] = defaultdict(list)
        for index in sorted(range(len(given)), key=lambda index: given[index].vehicle_id or ""):
            instants[given[index].day_fraction].append(index)
        answers: dict[int, Advice] = {}
        for indices in instants.values():
            counts = _counts([given[index] for index in indices], UNCOUNTED)
            advice = self.policy.advise([seen[index] for index in indices], counts)
            answers.update(zip(indices, advice, strict=True))
        return [answers[index] for index in range(len(given))]

    def _answer(self, wave: _Wave, decisions: dict[int, Decision]) -> _Wave:
        counts = UNCOUNTED
        if self.state.census and wave.steps:
            events = [step.event for _, step, _ in wave.steps]
            counts = _counts(events, self.state.census.count(events[0].time))
        answers = self.policy.advise([seen for _, _, seen in wave.steps], counts)
        for (place, step, seen), advice in zip(wave.steps, answers, strict=True):
            names = step.event.vehicle_id, step.route_id, step.stop_id, step.stop_sequence
            decisions[place] = self._advise(seen, advice, *names)
            self.state.record(step, decisions[place])
        return _Wave()

    def _advise(
        self,
        seen: Observation,
        advice: Advice,
        vehicle_id: str | None,
        route_id: str | None,
        stop_id: str | None,
        stop_sequence: int | None = None,
    ) -> Decision:
        """`stop_sequence` is None for a situation, which has no place in time either."""
        hold_s, reason = limit_s(seen, advice.hold_s), advice.reason
        if reason is not Reason.FALLBACK:
            if not is_frequent(seen):
                reason = Reason.INFREQUENT
            elif hold_s < advice.hold_s:
                reason = Reason.MAX_HOLD
        return Decision(
            Status.ADVISED,
            reason,
            self.policy.label,
            vehicle_id,
            route_id,
            stop_id,
            stop_sequence,
            provisional=seen.provisional,
            hold_s=hold_s,
            depart_at=None if stop_sequence is None else seen.ready_s + hold_s,
            proposal_s=advice.proposal_s,
            calibrated_s=advice.calibrated_s,
            reserve=advice.reason is Reason.RESERVE and hold_s > advice.calibrated_s,
            forward_headway_s=seen.forward_headway_s if seen.has_leader else None,
            backward_headway_s=seen.backward_headway_s if seen.has_follower else None,
            forward_target_s=seen.forward_target_s,
            backward_target_s=seen.backward_target_s,
            detail=advice.detail,
            neutral_embedding=advice.neutral_embedding,
        )

    def _skip(self, step: Step) -> Decision:
        names = step.event.vehicle_id, step.route_id, step.stop_id, step.stop_sequence
        return Decision(Status.SKIPPED, step.reason, self.policy.label, *names, detail=step.detail)

    def _reject(self, event: StopEvent, fault: Unusable) -> Decision:
        route_id = event.route_id if event.route_id in self.schedule.route_patterns else None
        names = event.vehicle_id, route_id, event.stop_id, event.stop_sequence
        return Decision(Status.REJECTED, fault.reason, self.policy.label, *names, detail=str(fault))


def _counts(reports: Sequence[StopEvent | Situation], estimate: SystemCounts) -> SystemCounts:
    """What an instant's reports say of the whole system, or else the estimate."""
    waiting = (one.system_waiting for one in reports if one.system_waiting is not None)
    aboard = (one.system_aboard for one in reports if one.system_aboard is not None)
    return SystemCounts(next(waiting, estimate.waiting), next(aboard, estimate.aboard))
