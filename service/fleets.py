"""The live fleet and the simulated ones, as a fold over a journal's entries."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from hashlib import sha256
from importlib.metadata import version

from service.errors import ApiError, Problem
from service.journal.acknowledgements import Acknowledgements
from service.journal.entries import (
    AcknowledgementEntry,
    BatchEntry,
    CommandEntry,
    Entry,
    EntryId,
    SavedFleet,
    Snapshot,
)
from service.slices import Steps, at_once
from unbunch.control import keeping
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Status
from unbunch.control.packing import encode
from unbunch.dispatch.commands import Origin

MAX_SIMULATIONS = 128
EXPIRY_S = 15 * 60
CROWDED_EXPIRY_S = 60
"""Once the limit is reached, a fleet idle for this long makes way for a new one."""
HASHED_AT_ONCE = 1000


class Simulations:
    """The separate fleets that requests with a `simulation_id` get. Times are real ones."""

    def __init__(self, new_fleet: Callable[[], Controller]) -> None:
        self._new_fleet = new_fleet
        self.held: OrderedDict[str, tuple[Controller, float]] = OrderedDict()
        """With the time of last use, longest idle first."""

    def check_room(self, simulation_id: str, at_s: float) -> None:
        crowded = simulation_id not in self.held and len(self.held) >= MAX_SIMULATIONS
        if crowded and self._longest_idle_s(at_s) < CROWDED_EXPIRY_S:
            problem = Problem(
                loc=["body", "simulation_id"],
                msg=f"{MAX_SIMULATIONS} simulations are running, which is the limit",
                type="too_many_simulations",
            )
            raise ApiError(429, problem, headers={"Retry-After": str(CROWDED_EXPIRY_S)})

    def use(self, simulation_id: str, at_s: float) -> Controller:
        self.expire(at_s)
        known = self.held.pop(simulation_id, None)
        if len(self.held) >= MAX_SIMULATIONS:
            self.held.popitem(last=False)
        controller = known[0] if known else self._new_fleet()
        self.held[simulation_id] = controller, at_s
        return controller

    def expire(self, at_s: float) -> None:
        while self.held and self._longest_idle_s(at_s) >= EXPIRY_S:
            self.held.popitem(last=False)

    def _longest_idle_s(self, at_s: float) -> float:
        _, used_s = next(iter(self.held.values()))
        return at_s - used_s


def fingerprint_of(controller: Controller) -> str:
    """Controllers with the same one fold entries into the same state."""
    tables = controller.schedule.network_index
    stops = [stop.control for stop in tables.pattern_stops], tables.turnarounds
    waits = [limits.timetable_headway_s for limits in tables.limits]
    needs = controller.policy.joint, controller.policy.reads_spacing
    digest = sha256(encode([version("unbunch"), keeping.LAYOUT, needs, stops, waits]))
    for field in fields(controller.network):
        value = getattr(controller.network, field.name)
        items = value if isinstance(value, tuple) else (value,)
        # In pieces, since other threads wait during each call.
        for first in range(0, len(items) + 1, HASHED_AT_ONCE):
            digest.update(encode(items[first : first + HASHED_AT_ONCE]))
    return digest.hexdigest()


class Fleets:
    def __init__(self, template: Controller, fingerprint: str) -> None:
        self.live = template.fresh()
        self.fingerprint = fingerprint
        self.simulations = Simulations(self.live.fresh)
        self.acknowledgements = Acknowledgements()
        self.entry_id = EntryId()
        """Of the last entry that is folded in."""
        self.last_event_s: float | None = None
        """When the last usable event was stored."""
        self.unsaved = 0
        """The events and commands that a restart would have to fold in again."""
        self.saved_at = time.monotonic()

    def use(self, simulation_id: str | None, at_s: float) -> Controller:
        return self.live if simulation_id is None else self.simulations.use(simulation_id, at_s)

    def fold(self, entry_id: EntryId, entry: Entry) -> Sequence[Decision]:
        """Gives a batch's decisions, or a command's revisions."""
        return at_once(self.fold_in_steps(entry_id, entry))

    def fold_in_steps(self, entry_id: EntryId, entry: Entry) -> Steps[Sequence[Decision]]:
        decisions: Sequence[Decision] = ()
        if isinstance(entry, BatchEntry):
            events, decisions = entry.unpack()
            fleet = self.use(entry.simulation_id, entry_id.stored_s)
            # A line's first event lists all its runs, which takes milliseconds. A joint policy
            # puts a whole batch in order of time.
            size = max(len(events), 1) if fleet.policy.joint else 1
            for first in range(0, len(events), size):
                part = slice(first, first + size)
                fleet.replay(events[part], decisions[part], entry_id.stored_s)
                yield
        elif isinstance(entry, CommandEntry):
            fleet, decisions = self.use(entry.simulation_id, entry_id.stored_s), entry.revisions()
            fleet.obey(entry.command, entry_id.stored_s, decisions)
            fleet.commands.note_origin(entry.command, Origin(entry.by, entry.now_s))
            replay_revisions(fleet, entry, decisions)
        self.advance(entry_id, entry, decisions)
        return decisions

    def advance(self, entry_id: EntryId, entry: Entry, decisions: Sequence[Decision]) -> None:
        """Past a stored entry, whose events or command its fleet has had."""
        self.entry_id = entry_id
        self.unsaved += len(decisions) or 1
        if isinstance(entry, AcknowledgementEntry):
            self.acknowledgements.add(entry)
        elif isinstance(entry, BatchEntry) and any(
            decision.status is not Status.REJECTED for decision in decisions
        ):
            self.last_event_s = entry_id.stored_s

    def records(self) -> int:
        """How many answers and visits a snapshot would hold."""
        return sum(keeping.count_records(fleet) for _, fleet, _ in self._each())

    def snapshot(self) -> Snapshot:
        saved = [
            SavedFleet(
                id_, used_s, list(origins), keeping.dump_fleet(fleet), list(origins.values())
            )
            for id_, fleet, used_s in self._each()
            for origins in [fleet.commands.origins]
        ]
        seen = list(self.acknowledgements.latest.values())
        return Snapshot(self.entry_id, self.fingerprint, self.last_event_s, saved, seen)

    def restore(self, snapshot: Snapshot) -> None:
        for saved in snapshot.fleets:
            fleet = self.use(saved.simulation_id, saved.used_s)
            keeping.restore_commands(fleet, saved.commands())
            keeping.restore_fleet(fleet, saved.state)
        for entry in snapshot.acknowledgements:
            self.acknowledgements.add(entry)
        self.entry_id, self.last_event_s = snapshot.entry_id, snapshot.last_event_s

    def take_over(self, other: "Fleets") -> None:
        """The state of fleets with the same fingerprint, to be advised by this model."""
        for simulation_id, fleet, used_s in other._each():
            self.use(simulation_id, used_s).take_over(fleet)
        self.acknowledgements = other.acknowledgements
        self.entry_id = other.entry_id
        self.last_event_s = other.last_event_s
        self.unsaved, self.saved_at = other.unsaved, other.saved_at

    def _each(self) -> Iterator[tuple[str | None, Controller, float]]:
        yield None, self.live, 0.0
        for simulation_id, (fleet, used_s) in self.simulations.held.items():
            yield simulation_id, fleet, used_s


def replay_revisions(fleet: Controller, entry: CommandEntry, revised: Sequence[Decision]) -> None:
    if entry.now_s is not None:
        keeping.restore_revisions(fleet, revised, entry.now_s)
