"""Holds the fleets, and keeps them equal to the fold of the journal's entries.

That is so through restarts, failures and other replicas' writes. A request changes the fleets first
and is stored second. So when a write fails, the fleets are ahead of the journal: they are thrown
away, and recovered once the journal works again.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from importlib.metadata import version

from service.errors import ApiError, Problem
from service.journal.entries import (
    BatchEntry,
    CommandEntry,
    Entry,
    EntryId,
    SavedFleet,
    Snapshot,
    pack,
    read_entry,
    read_snapshot,
)
from service.journal.store import PAGE, Diverged, Journal, rows_after, rows_backwards, start_writing
from service.journal.trip_holds import restore_trip_holds
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Status
from unbunch.control.packing import encode
from unbunch.control.runs import KEEP_S
from unbunch.control.snapshot import LAYOUT, dump_state, restore_state
from unbunch.dispatch.commands import Command
from unbunch.errors import JournalError

MAX_SIMULATIONS = 128
EXPIRY_S = 15 * 60
CROWDED_EXPIRY_S = 60
"""Once the limit is reached, a fleet idle for this long makes way for a new one."""
RETRY_S = 0.25
"""After a failure, requests are refused for this long without trying the journal."""
SNAPSHOT_EVENTS = 20_000
RECORDS_PER_EVENT = 15
"""Larger fleets are saved less often, so that snapshots cost each event the same."""
SNAPSHOT_S = 3600.0
"""A quiet fleet is saved too, since only entries before the snapshot can be pruned."""
SLICE_S = 0.02
"""A rebuild in a running service gives way to requests this often."""

log = logging.getLogger(__name__)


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
    needs = controller.policy.joint, controller.policy.reads_spacing
    return sha256(
        encode([version("unbunch"), LAYOUT, needs, stops, controller.network])
    ).hexdigest()


class Fleets:
    """The live fleet and the simulated ones, as a fold over a journal's entries."""

    def __init__(self, template: Controller, fingerprint: str) -> None:
        self.live = template.fresh()
        self.fingerprint = fingerprint
        self.simulations = Simulations(self.live.fresh)
        self.entry_id = EntryId()
        """Of the last entry that is folded in."""
        self.last_event_s: float | None = None
        """When the last usable event was stored."""
        self.unsaved = 0
        """The events and commands that a restart would have to fold in again."""

    def use(self, simulation_id: str | None, at_s: float) -> Controller:
        return self.live if simulation_id is None else self.simulations.use(simulation_id, at_s)

    def fold(self, entry_id: EntryId, entry: Entry) -> Sequence[Decision]:
        """Gives a batch's decisions, or a command's revisions."""
        decisions: Sequence[Decision] = ()
        if isinstance(entry, BatchEntry):
            events, decisions = entry.unpack()
            self.use(entry.simulation_id, entry_id.stored_s).replay(
                events, decisions, entry_id.stored_s
            )
        elif isinstance(entry, CommandEntry):
            fleet, decisions = self.use(entry.simulation_id, entry_id.stored_s), entry.revisions()
            fleet.obey(entry.command, entry_id.stored_s, decisions)
            _replay_revisions(fleet, entry, decisions)
        self.advance(entry_id, decisions if isinstance(entry, BatchEntry) else ())
        return decisions

    def advance(self, entry_id: EntryId, decisions: Sequence[Decision]) -> None:
        self.entry_id = entry_id
        self.unsaved += len(decisions) or 1
        for decision in decisions:
            if decision.status is not Status.REJECTED:
                self.last_event_s = entry_id.stored_s
                break

    def records(self) -> int:
        """How many answers and visits a snapshot would hold."""
        states = (fleet.state for _, fleet, _ in self._each())
        return sum(len(state.answers) + len(state.registry.fleet.visits) for state in states)

    def snapshot(self) -> Snapshot:
        saved = [
            SavedFleet(id_, used_s, fleet.state.commands.standing(), dump_state(fleet.state))
            for id_, fleet, used_s in self._each()
        ]
        return Snapshot(self.entry_id, self.fingerprint, self.last_event_s, saved)

    def restore(self, snapshot: Snapshot) -> None:
        for saved in snapshot.fleets:
            fleet = self.use(saved.simulation_id, saved.used_s)
            _apply_commands(fleet, saved.standing)
            restore_state(fleet.state, saved.state)
        self.entry_id, self.last_event_s = snapshot.entry_id, snapshot.last_event_s

    def take_over(self, other: "Fleets") -> None:
        """The state of fleets with the same fingerprint, to be advised by this model."""
        for simulation_id, fleet, used_s in other._each():
            self.use(simulation_id, used_s).take_over(fleet)
        self.entry_id = other.entry_id
        self.last_event_s = other.last_event_s
        self.unsaved = other.unsaved

    def _each(self) -> Iterator[tuple[str | None, Controller, float]]:
        yield None, self.live, 0.0
        for simulation_id, (fleet, used_s) in self.simulations.held.items():
            yield simulation_id, fleet, used_s


def _apply_commands(fleet: Controller, commands: Iterable[Command]) -> None:
    """They were checked when they were given."""
    for command in commands:
        fleet.state.registry.obey(command)


def _replay_revisions(fleet: Controller, entry: CommandEntry, revised: Sequence[Decision]) -> None:
    if entry.now_s is not None:
        fleet.state.replay_revisions(revised, entry.now_s)


class FleetStore:
    """Its methods raise JournalError while the journal is failing."""

    def __init__(self, journal: Journal, template: Controller, clock: str) -> None:
        self.journal = journal
        self.fleets = Fleets(template, fingerprint_of(template))
        self.failure: JournalError | None = None
        self.failures = 0
        self.on_replica_entry: Callable[[Entry, Sequence[Decision]], object] = lambda *_: None
        """Called for each entry of another replica's."""
        self._clock = clock
        self._invalid = True
        """The fleets may differ from the journal."""
        self._retry_at = 0.0
        self._saved_at = time.monotonic()
        self._recover()

    def current(self, turn: bool = False) -> Fleets:
        """The fleets, up to date. A `turn` to change them ends with `append` or `end_turn`."""
        if self.failure and time.monotonic() < self._retry_at:
            raise JournalError(str(self.failure))
        try:
            if self.failure or self._invalid:
                self._recover()
            if self.journal.shared:
                self._catch_up(turn)
        except JournalError as error:
            self._fail(error)
            raise
        return self.fleets

    def append(self, entry: Entry, at_us: int, decisions: Sequence[Decision] = ()) -> None:
        entry_id = EntryId(self.fleets.entry_id.number + 1, at_us)
        try:
            self.journal.append(entry_id, pack(entry))
        except JournalError as error:
            self.invalidate()
            self._fail(error)
            raise
        self.fleets.advance(entry_id, decisions)

    def end_turn(self) -> None:
        self.journal.end_turn()

    def invalidate(self) -> None:
        self._invalid = True

    def compact(self, retain_from_s: float) -> None:
        """Save a snapshot if one is due, and prune."""
        fleets = self.current()
        due = fleets.unsaved >= max(SNAPSHOT_EVENTS, fleets.records() // RECORDS_PER_EVENT)
        try:
            if due or time.monotonic() - self._saved_at >= SNAPSHOT_S:
                self.save()
            self.journal.prune(round(retain_from_s * 1e6))
        except JournalError as error:
            self._fail(error)
            raise

    def save(self) -> None:
        if self.fleets.unsaved and not self._invalid:
            self.journal.save_snapshot(self.fleets.entry_id, pack(self.fleets.snapshot()))
        self.fleets.unsaved, self._saved_at = 0, time.monotonic()

    async def prepare(self, template: Controller) -> Fleets:
        """Fleets for another model or timetable. Pass them to `adopt` with no await between."""
        new = Fleets(template, await asyncio.to_thread(fingerprint_of, template))
        old = self.current()
        if new.fingerprint != old.fingerprint:
            standing, until = old.live.state.commands.standing(), time.monotonic() + SLICE_S
            for _ in _refold(new, self.journal, standing, old.entry_id.number):
                if time.monotonic() >= until:
                    await asyncio.sleep(0)
                    until = time.monotonic() + SLICE_S
        return new

    def adopt(self, new: Fleets) -> None:
        if new.fingerprint == self.fleets.fingerprint:
            new.take_over(self.fleets)
        else:
            for entry_id, body in self.journal.read(new.entry_id.number):
                new.fold(entry_id, read_entry(body))
            new.unsaved, self._saved_at = new.unsaved or 1, -SNAPSHOT_S
        self.fleets = new

    def _recover(self) -> None:
        template = self.fleets.live
        start_writing(self.journal, self._clock, template.network.timezone, self.fleets.fingerprint)
        if self._invalid:
            self.fleets = Fleets(template, self.fleets.fingerprint)
            if not _restore(self.fleets, self.journal):
                log.info("the timetable or the program has changed: refolded the recent events")
                self.fleets.unsaved, self._saved_at = self.fleets.unsaved or 1, -SNAPSHOT_S
            self._invalid = False
        if self.failure:
            log.info("the journal works again")
            self.failure = None

    def _catch_up(self, turn: bool) -> None:
        while True:
            try:
                rows = self.journal.new_entries(self.fleets.entry_id, turn)
            except Diverged:
                self.invalidate()
                raise
            started = time.monotonic()
            for entry_id, body in rows:
                entry = read_entry(body)
                self.on_replica_entry(entry, self.fleets.fold(entry_id, entry))
            # A long fold has used up some of the turn, which asking again renews.
            if len(rows) < PAGE and not (turn and time.monotonic() - started > SLICE_S):
                return

    def _fail(self, error: JournalError) -> None:
        if not self.failure:
            log.error(
                "the journal is failing, so requests are refused", extra={"cause": str(error)}
            )
        self.failure, self._retry_at = error, time.monotonic() + RETRY_S
        self.failures += 1


def _restore(fleets: Fleets, journal: Journal) -> bool:
    """Bring empty fleets up to the journal's end, from its snapshot and the entries after it.

    The model is never asked. False if only the snapshot's commands could be used.
    """
    body = journal.snapshot()
    snapshot = None if body is None else read_snapshot(body)
    if snapshot is None or snapshot.fingerprint == fleets.fingerprint:
        if snapshot:
            fleets.restore(snapshot)
        for entry_id, body in rows_after(journal, fleets.entry_id.number):
            fleets.fold(entry_id, read_entry(body))
        if snapshot is None and journal.header()["first_fingerprint"] != fleets.fingerprint:
            for _ in restore_trip_holds(fleets.live, journal, fleets.entry_id.number):
                pass
        return True
    for _ in _refold(fleets, journal, snapshot.fleets[0].standing, snapshot.entry_id.number):
        pass
    return False


def _refold(
    fleets: Fleets, journal: Journal, standing: Sequence[Command], as_of: int
) -> Iterator[None]:
    """Rebuild the live fleet for another timetable, from the events that can still matter.

    `standing` are the commands as of an entry's number. It yields after each entry, so that a
    running service can answer requests in between.
    """
    _apply_commands(fleets.live, standing)
    recent, latest_s = as_of, None
    for entry_id, body in rows_backwards(journal):
        entry = read_entry(body)
        if (
            isinstance(entry, BatchEntry)
            and entry.simulation_id is None
            and entry.now_s is not None
        ):
            latest_s = latest_s or entry.now_s
            if entry.now_s < latest_s - KEEP_S:
                recent = entry_id.number + 1
                break
            recent = entry_id.number
        yield
    for entry_id, body in rows_after(journal, min(recent, as_of) - 1):
        entry = read_entry(body)
        if isinstance(entry, BatchEntry | CommandEntry) and entry.simulation_id is None:
            if entry_id.number >= (recent if isinstance(entry, BatchEntry) else as_of + 1):
                fleets.fold(entry_id, entry)
            elif isinstance(entry, CommandEntry):  # `standing` allows for the command itself.
                _replay_revisions(fleets.live, entry, entry.revisions())
        fleets.entry_id = entry_id
        yield
    yield from restore_trip_holds(fleets.live, journal, fleets.entry_id.number)
