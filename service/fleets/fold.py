"""The live fleet and the simulated ones, as a fold over a journal's entries."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from importlib.metadata import version

from service.fleets.simulations import Simulations
from service.journal.entries import Batch, Entry, Mark, Order, SavedFleet, Snapshot
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Status
from unbunch.control.packing import encode
from unbunch.control.snapshot import LAYOUT, dump_state, restore_state
from unbunch.dispatch.commands import Command


def fingerprint_of(controller: Controller) -> str:
    """Controllers with the same one fold entries into the same state."""
    stops = {route_id: sorted(ids) for route_id, ids in controller.control_stops.items()}
    needs = controller.policy.joint, controller.policy.reads_spacing
    return sha256(
        encode([version("unbunch"), LAYOUT, needs, stops, controller.network])
    ).hexdigest()


class Fleets:
    def __init__(self, template: Controller, fingerprint: str) -> None:
        self.live = template.fresh()
        self.fingerprint = fingerprint
        self.simulations = Simulations(self.live.fresh)
        self.mark = Mark()
        """Of the last entry that is folded in."""
        self.last_event_s: float | None = None
        """When the last usable event was stored."""
        self.unsaved = 0
        """The events and commands that a restart would have to fold in again."""

    def use(self, simulation_id: str | None, at_s: float) -> Controller:
        return self.live if simulation_id is None else self.simulations.use(simulation_id, at_s)

    def fold(self, mark: Mark, entry: Entry) -> Sequence[Decision]:
        """Gives the entry's decisions."""
        decisions: Sequence[Decision] = ()
        if isinstance(entry, Batch):
            events, decisions = entry.unpack()
            self.use(entry.simulation_id, mark.stored_s).replay(events, decisions, mark.stored_s)
        elif isinstance(entry, Order):
            obey(self.use(entry.simulation_id, mark.stored_s), [entry.command])
        self.advance(mark, decisions)
        return decisions

    def advance(self, mark: Mark, decisions: Sequence[Decision]) -> None:
        self.mark = mark
        self.unsaved += len(decisions) or 1
        for decision in decisions:
            if decision.status is not Status.REJECTED:
                self.last_event_s = mark.stored_s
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
        return Snapshot(self.mark, self.fingerprint, self.last_event_s, saved)

    def restore(self, snapshot: Snapshot) -> None:
        for saved in snapshot.fleets:
            fleet = self.use(saved.simulation_id, saved.used_s)
            obey(fleet, saved.standing)
            restore_state(fleet.state, saved.state)
        self.mark, self.last_event_s = snapshot.mark, snapshot.last_event_s

    def take_over(self, other: "Fleets") -> None:
        """The state of fleets with the same fingerprint, to be advised by this model."""
        for simulation_id, fleet, used_s in other._each():
            self.use(simulation_id, used_s).state = fleet.state
        self.mark, self.last_event_s, self.unsaved = other.mark, other.last_event_s, other.unsaved

    def _each(self) -> Iterator[tuple[str | None, Controller, float]]:
        yield None, self.live, 0.0
        for simulation_id, (fleet, used_s) in self.simulations.held.items():
            yield simulation_id, fleet, used_s


def obey(fleet: Controller, commands: Iterable[Command]) -> None:
    """They were checked when they were given."""
    for command in commands:
        fleet.state.registry.obey(command)
