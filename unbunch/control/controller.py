"""The controller: stop events go in, and holds come out."""

import copy
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Self

from unbunch.bundle.batch import UNCOUNTED, SystemCounts
from unbunch.control.command_checks import checked
from unbunch.control.decisions import Decision, Reason, Status, lapsed, withheld
from unbunch.control.events import FeedHints, Situation, StopEvent
from unbunch.control.matching import Unusable
from unbunch.control.outcomes import advised, unasked
from unbunch.control.preview import GapChange, gap_changes
from unbunch.control.reporting import reporting_shares
from unbunch.control.retries import Identity, identity
from unbunch.control.runs import TRACKED_S
from unbunch.control.schedule import Schedule
from unbunch.control.state import FleetState
from unbunch.control.stateless import question_of
from unbunch.control.steps import Step
from unbunch.control.view.fleet import FleetView
from unbunch.core.network_index import OperatingRules
from unbunch.core.observation import Observation
from unbunch.core.tables import NONE
from unbunch.dispatch.commands import ActiveCommands, Command
from unbunch.dispatch.limits_file import read_limits
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.policies import ModelAnswer, Policy, Question, load_policy

_ABOUT_ITS_ADVICE = ("hold_vehicle", "release_vehicle", "pause", "resume")


@dataclass(slots=True)
class _Wave:
    """Events that await the model, none of which depends on another's decision.

    An actor's call costs as much as a quarter of an event, however many rows it has. For a joint
    policy, they are the events of one instant.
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
        limits: OperatingRules | str | Path | None = None,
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
        self.limits = limits or OperatingRules()
        self.shadow = shadow
        self.pilot_withholds: Callable[[str | None, date | None], bool] | None = None
        """Whether a `route_id` is in shadow mode on a service date."""
        self.schedule = Schedule(self.network, self.limits)
        self.state = self._empty_state()

    @property
    def commands(self) -> ActiveCommands:
        """Those in force. Change them only by `command`."""
        return self.state.commands

    def fresh(self) -> Self:
        """A controller of the same network and model that has seen no bus. Quick to make."""
        other = copy.copy(self)
        other.on_observation = None
        other.state = self._empty_state()
        return other

    def take_over(self, other: "Controller") -> None:
        """Carry on with the fleet of a controller that differs only in its model and limits."""
        self.state = other.state
        self.state.registry.change_limits(self.schedule)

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
        command = self.check(command)
        self.obey(command)
        return command

    def check(self, command: Command) -> Command:
        self.keep_time()
        return checked(command, self.state.registry, self.now())

    def preview(self, command: Command) -> list[GapChange]:
        """What a command would do to the gaps. Nothing changes. Raises CommandError."""
        return gap_changes(self.state.registry, self.check(command), self.now() or 0.0)

    def keep_time(self) -> None:
        """End the commands whose `until` has come. Advice, views and events see to this."""
        self.state.end_commands(self.now())

    def obey(
        self, command: Command, wall_s: float | None = None, given: Sequence[Decision] | None = None
    ) -> list[Decision]:
        """Carry out a checked command, and give the new advice that it leads to.

        With `given`, the advice that it led to before, the model is not asked.
        """
        now_s = self.now() if wall_s is None or self._clock is None else wall_s
        self.state.end_commands(now_s)
        changed, schedule = self.state.obey(command), self.schedule
        if now_s is None:
            return []
        if command.trip_id or command.vehicle_id or command.stop_ids:
            patterns = [tracked.run.pattern for tracked in changed]
        else:
            routes = enumerate(schedule.route_of)
            patterns = [at for at, route_id in routes if command.route_id in (None, route_id)]
        by_line = {schedule.line_of[pattern]: pattern for pattern in patterns}
        for at in by_line.values():
            route_id, direction_id = schedule.route_of[at], self.network.patterns[at].direction_id
            if self.commands.is_paused(route_id, direction_id) or self.commands.is_shadowed(
                route_id
            ):
                self.state.stop_holding(at)
        # A run that is brought back keeps its own advice, until its gaps are seen to have changed.
        undone = command.type in ("reinstate_trip", "return_vehicle")
        kept = {tracked.index for tracked in changed if undone}
        named = command.vehicle_id if command.type in _ABOUT_ITS_ADVICE else None
        advice = []
        for step in self.state.outdated(() if undone else changed, named, now_s):
            advice += self._advise_again(step, given)
            kept.add(step.advised_run)
        for step in self.state.changed_waits(NONE, now_s, self.is_shadowed):
            advice += self._advise_again(step, given)
            kept.add(step.advised_run)
        for at in by_line.values():
            advice += self._revise(at, NONE, now_s, given, kept)
        return advice

    def advice(self, vehicle_id: str) -> Decision | None:
        """The answer to a bus's latest report, as revised since, or withdrawn by a command."""
        self.keep_time()
        registry = self.state.registry
        if not (bus := registry.buses.get(vehicle_id)) or not (decision := bus.advice):
            return None
        if vehicle_id in registry.commands.vehicles_out:
            return withheld(decision, Reason.VEHICLE_OUT)
        if registry.is_uncovered(bus.current):
            return withheld(decision, Reason.REASSIGNED)
        if registry.is_withdrawn(bus.current):
            return withheld(decision, Reason.TRIP_CANCELLED)
        if decision.next_trip_id and (onward := registry.tracked_runs.get(bus.current.run.next)):
            if registry.is_cancelled(onward.scheduled):
                return withheld(decision, Reason.TRIP_CANCELLED)
            if onward.vehicle_id not in (None, vehicle_id):
                return withheld(replace(decision, wait=None), Reason.LAST_STOP)
        lifted = {
            Reason.PAUSED: not self._is_paused(decision),
            Reason.SHADOW: not self.is_shadowed(decision.route_id, _service_date(decision)),
            Reason.REASSIGNED: True,
        }
        if lifted.get(decision.reason):
            decision = lapsed(decision)
        return self._issued(decision) if decision.status is Status.ADVISED else decision

    def view(self) -> FleetView:
        """Its buses as they now stand, with their gaps, forecasts and advice."""
        self.keep_time()
        return FleetView(self.state, self.advice, self.now() or 0.0)

    def decide(self, situations: Iterable[Situation]) -> list[Decision]:
        """Answer callers who have their own headways. Of the fleet, only its commands are read."""
        self.keep_time()
        given, now_s = list(situations), self.now()
        questions = [question_of(one, self.schedule, now_s) for one in given]
        answers = (
            self._by_instant(given, questions)
            if self.policy.joint
            else self.policy.answer(questions)
        )
        decisions = []
        for one, (obs, _), answer in zip(given, questions, answers, strict=True):
            route_id = one.route_id if one.route_id in self.schedule.route_patterns else None
            decision = advised(
                self.policy.label, obs, answer, one.vehicle_id, route_id, one.stop_id, None
            )
            chosen = route_id and one.stop_id and self.limits.of(route_id).control_stops is not None
            if one.stop_id and self.commands.closures_of(route_id, one.stop_id):
                decisions.append(withheld(decision, Reason.STOP_CLOSED))
            elif self.commands.is_paused(route_id, one.direction_id):
                decisions.append(withheld(decision, Reason.PAUSED))
            elif chosen and (route_id, one.stop_id) not in self.schedule.control_stops:
                decisions.append(withheld(decision, Reason.NOT_CONTROL_STOP))
            else:
                decisions.append(self._issued(decision))
        return decisions

    def now(self) -> float | None:
        """POSIX seconds. None on the events clock until there has been an event."""
        return self.state.clock.now_s if self._clock is None else self._clock()

    def today(self) -> date | None:
        """The service date by the clock."""
        return None if (now_s := self.now()) is None else self.schedule.service_date_at(now_s)

    def is_shadowed(self, route_id: str | None, service_date: date | None = None) -> bool:
        if self.shadow or self.state.commands.is_shadowed(route_id):
            return True
        withholds = self.pilot_withholds
        return withholds is not None and withholds(route_id, service_date or self.today())

    def buses_tracked(self) -> int:
        since_s = (self.now() or 0.0) - TRACKED_S
        return sum(bus.time_s >= since_s for bus in self.state.registry.buses.values())

    def headway_cv(self) -> dict[str, float]:
        """By `route_id`, over its latest visits. 0 is perfectly even."""
        return self.state.regularity.headway_cv(self.now() or 0.0)

    def reporting_share(self) -> dict[str, float]:
        """By `route_id`: the share of the last hour's scheduled trips that have reported."""
        now_s = self.now()
        shares = () if now_s is None else reporting_shares(self.state.registry, now_s)
        return {route_id: share for route_id, share in shares if share is not None}

    def _empty_state(self) -> FleetState:
        wall = self._clock is not None
        return FleetState(self.schedule, wall, self.policy.joint, self.policy.reads_spacing)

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
            first = state.answers.recall(key)
            if (hints := event.hints) and not first:
                if hints.former_vehicle_id in wave.vehicles:
                    wave = self._answer(wave, decisions, given)
                first = self._recall_or_rename(event, hints)
            if first:
                decisions[place] = first
                continue
            try:
                match = state.admit(event, wall_s)
            except Unusable as fault:
                decisions[place] = self._reject(event, fault)
                continue
            if wall_s is not None and event.time > wall_s:  # The bus's clock is fast.
                event = replace(event, time=wall_s)
            line = self.schedule.line_of[match.trip.pattern]
            if not joint and not wave.lines.isdisjoint(self.schedule.line_dependencies[line]):
                wave = self._answer(wave, decisions, given)
            step = state.apply(event, match, self.is_shadowed)
            if step.observation is None:
                decision = unasked(self.policy.label, step) if given is None else given[place]
                state.record(step, decision)
                decisions[place] = self._conclude(step, key, decision, given is None)
                continue
            if hints and hints.full and step.next_trip_id is None:
                run = state.registry.tracked_runs[step.run].run
                step.observation.load = run.load = max(run.load, run.capacity)
            if self.on_observation:
                self.on_observation(event, step.observation)
            wave.steps.append((place, step, step.observation))
            wave.lines.add(line)
            wave.vehicles.add(event.vehicle_id)
            wave.keys[key] = None
        self._answer(wave, decisions, given)
        return [decisions[place] for place in range(len(decisions))]

    def _recall_or_rename(self, event: StopEvent, hints: FeedHints) -> Decision | None:
        """The answer that the passage got under its other id. With none, the event is new."""
        if hints.other_event_id:
            other = identity(replace(event, event_id=hints.other_event_id))
            if first := self.state.answers.recall(other):
                return first
        if hints.former_vehicle_id:
            self.state.registry.rename(hints.former_vehicle_id, event.vehicle_id)
        return None

    def _answer(
        self, wave: _Wave, decisions: dict[int, Decision], given: Sequence[Decision] | None
    ) -> _Wave:
        if not wave.steps:
            return wave
        if given is None:
            answers = self._decide_wave(wave)
        else:
            answers = [given[place] for place, _, _ in wave.steps]
        for (_, step, _), decision in zip(wave.steps, answers, strict=True):
            self.state.record(step, decision)
        for (place, step, _), key, decision in zip(wave.steps, wave.keys, answers, strict=True):
            decisions[place] = self._conclude(step, key, decision, given is None)
        return _Wave()

    def _conclude(self, step: Step, key: Identity, decision: Decision, live: bool) -> Decision:
        """Add the revisions that an event leads to, and keep the answer for a retry."""
        if tracked := self.state.registry.tracked_runs.get(step.run):
            given = None if live else decision.revised or ()
            now_s = max(step.event.time, step.now_s)
            revised: list[Decision] = []
            if tracked.run.connects:
                for waiting in self.state.changed_waits(step.run, now_s, self.is_shadowed):
                    revised += self._advise_again(waiting, given)
            revised += self._revise(tracked.run.pattern, step.run, now_s, given)
            if revised and live:
                decision = replace(decision, revised=tuple(revised))
            elif given:
                self.state.replay_revisions(given, step.event.time)
        self.state.answers.remember(key, decision, step.event.time, step.now_s)
        return decision

    def _revise(
        self,
        pattern: int,
        reporter: int,
        now_s: float,
        given: Sequence[Decision] | None,
        kept: Container[int] = (),
    ) -> list[Decision]:
        revised = []
        for step in self.state.revisions(pattern, reporter, now_s):
            if step.advised_run not in kept:
                revised += self._advise_again(step, given)
        return revised

    def _advise_again(self, step: Step, given: Sequence[Decision] | None) -> list[Decision]:
        """A bus that has not reported anew. A replay may have no advice for it."""
        if given is not None:
            found = [each for each in given if each.vehicle_id == step.event.vehicle_id][:1]
        elif step.observation is None:
            found = [unasked(self.policy.label, step)]
        else:
            found = self._decide_wave(_Wave([(0, step, step.observation)]))
        for decision in found:
            self.state.record(step, decision)
        return found

    def _decide_wave(self, wave: _Wave) -> list[Decision]:
        counts = UNCOUNTED
        if self.state.ridership:
            events = [step.event for _, step, _ in wave.steps]
            counts = _system_counts(events, self.state.ridership.count(events[0].time))
        limits = self.schedule.network_index.limits
        questions = [Question(obs, limits[obs.line]) for _, _, obs in wave.steps]
        answers, decisions = self.policy.answer(questions, counts), []
        for (_, step, obs), answer in zip(wave.steps, answers, strict=True):
            names = step.event.vehicle_id, step.route_id, step.stop_id, step.stop_sequence
            decision = advised(self.policy.label, obs, answer, *names, step.next_trip_id)
            decision.followed, decision.stay = step.followed, step.stay
            decision.reported = step.reported
            decisions.append(self._issued(decision))
        return decisions

    def _by_instant(self, given: list[Situation], questions: list[Question]) -> list[ModelAnswer]:
        """Situations with the same `day_fraction` are one instant."""
        instants: defaultdict[float, list[int]] = defaultdict(list)
        for index in sorted(range(len(given)), key=lambda index: given[index].vehicle_id or ""):
            instants[given[index].day_fraction].append(index)
        answers: dict[int, ModelAnswer] = {}
        for indices in instants.values():
            counts = _system_counts([given[index] for index in indices], UNCOUNTED)
            together = self.policy.answer([questions[index] for index in indices], counts)
            answers.update(zip(indices, together, strict=True))
        return [answers[index] for index in range(len(given))]

    def _issued(self, decision: Decision) -> Decision:
        """An advised decision, unless the hour, a command or a pilot keeps it from the bus."""
        commands, route_id = self.state.commands, decision.route_id
        if decision.vehicle_id in commands.vehicles_out:
            return withheld(decision, Reason.VEHICLE_OUT)
        if decision.reason is Reason.DISPATCHER:
            return decision
        if commands.paused and self._is_paused(decision):
            return withheld(decision, Reason.PAUSED)
        if decision.reason is Reason.OUTSIDE_HOURS:
            return withheld(decision, Reason.OUTSIDE_HOURS)
        if self.is_shadowed(route_id, _service_date(decision)):
            return withheld(decision, Reason.SHADOW)
        return decision

    def _is_paused(self, decision: Decision) -> bool:
        at, commands = decision.reported, self.commands
        trip = at and self.schedule.trip_on(decision.next_trip_id or at.trip_id, at.service_date)
        direction_id = self.schedule.direction_of(trip) if trip else None
        on_its_line = commands.is_paused(decision.route_id, direction_id)
        return on_its_line or commands.is_vehicle_paused(decision.vehicle_id)

    def _reject(self, event: StopEvent, fault: Unusable) -> Decision:
        route_id = event.route_id if event.route_id in self.schedule.route_patterns else None
        names = event.vehicle_id, route_id, event.stop_id, event.stop_sequence
        return Decision(Status.REJECTED, fault.reason, self.policy.label, *names, detail=str(fault))


def _service_date(decision: Decision) -> date | None:
    return decision.reported.service_date if decision.reported else None


def _system_counts(
    reports: Sequence[StopEvent | Situation], estimate: SystemCounts
) -> SystemCounts:
    """What an instant's reports say of the whole system, or else the estimate."""
    waiting = (one.system_waiting for one in reports if one.system_waiting is not None)
    aboard = (one.system_aboard for one in reports if one.system_aboard is not None)
    return SystemCounts(next(waiting, estimate.waiting), next(aboard, estimate.aboard))
