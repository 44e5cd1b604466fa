"""The dispatch desk: takes each request to its fleet, stores it, and keeps account."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from service.fleets.keeper import Keeper
from service.journal.entries import Batch, Entry, Order, Reload
from service.journal.sqlite import SqliteJournal
from service.journal.store import Journal
from service.monitoring.logs import DeskLog
from service.monitoring.metrics import Metrics
from service.refusals import Problem, Refusal, unavailable
from service.watchers import Watchers
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Status
from unbunch.control.events import Situation, StopEvent
from unbunch.dispatch.commands import Command
from unbunch.dispatch.limits import Limits
from unbunch.errors import CommandError, JournalError
from unbunch.network.calendar import service_span
from unbunch.network.model import Network
from unbunch.policies import Policy

Clock = Literal["wall", "events"]


class Desk:
    """Everything that the service does, apart from HTTP. Call it from one thread only.

    A method that raises a Refusal has changed nothing.
    """

    def __init__(
        self,
        network: Network,
        policy: Policy,
        clock: Clock,
        real_time: Callable[[], float] = time.time,
        *,
        journal: Journal | None = None,
        limits: Limits | None = None,
        shadow: bool = False,
    ) -> None:
        self.clock = clock
        self.real_time = real_time
        self._shadow = shadow
        template = self.controller_for(network, policy, limits)
        self.keeper = Keeper(journal or SqliteJournal(), template, clock)
        self.keeper.on_news = self._hear
        self.metrics = Metrics(self.keeper, clock == "wall", real_time)
        self.watchers = Watchers()
        self.on_reload: Callable[[], object] = lambda: None
        """Called when another replica has reloaded its files."""
        self.other_warnings: list[Callable[[], list[str]]] = []
        self._log = DeskLog(real_time)

    @property
    def live(self) -> Controller:
        """A reload or a recovery replaces it."""
        return self.keeper.fleets.live

    @property
    def zone(self) -> ZoneInfo:
        return self.live.schedule.zone

    def controller_for(self, network: Network, policy: Policy, limits: Limits | None) -> Controller:
        clock = self.real_time if self.clock == "wall" else None
        return Controller(network, policy, clock, limits=limits, shadow=self._shadow)

    def handle(self, events: Sequence[StopEvent], simulation_id: str | None) -> list[Decision]:
        try:
            fleet, at_us = self._take_turn(simulation_id)
            before_s = fleet.now()
            try:
                decisions = fleet.handle(events, at_us / 1e6)
            except Exception:
                self.keeper.spoil()  # Part of the batch may be applied.
                raise
            new = [decision for decision in decisions if not decision.repeat]
            if len(new) < len(decisions):
                events = [e for e, told in zip(events, decisions, strict=True) if not told.repeat]
            if new:
                now_s = fleet.state.clock.now_s
                self.keeper.store(Batch.of(simulation_id, now_s, events, new), at_us, new)
            else:
                self.keeper.end_turn()
        except JournalError:
            raise unavailable() from None
        self.metrics.count_decisions("events", new, len(decisions) - len(new))
        if before_s is not None:
            rejected, pairs = Status.REJECTED, zip(events, new, strict=True)
            times_s = [event.time for event, told in pairs if told.status is not rejected]
            self.metrics.count_lags([before_s - s if s < before_s else 0.0 for s in times_s])
        self._log.faults(new)
        self.watchers.tell_decisions(simulation_id, new, fleet.schedule.zone)
        return decisions

    def decide(self, situations: Sequence[Situation]) -> list[Decision]:
        decisions = self.view(None).decide(situations)
        self.metrics.count_decisions("observations", decisions)
        self._log.faults(decisions)
        return decisions

    def command(self, command: Command, simulation_id: str | None, by: str | None) -> list[Command]:
        """Gives the commands that then stand."""
        try:
            fleet, at_us = self._take_turn(simulation_id)
            try:
                command = fleet.command(command)
            except CommandError as error:
                self.keeper.end_turn()
                kind = "conflict" if error.conflict else "value_error"
                problem = Problem(loc=["body", error.field], msg=str(error), type=kind)
                raise Refusal(409 if error.conflict else 422, problem) from None
            self.keeper.store(Order(simulation_id, command, by), at_us)
        except JournalError:
            raise unavailable() from None
        self.metrics.count_command(command.type)
        self._log.command(command, by)
        self.watchers.tell_command(simulation_id, command)
        return fleet.state.commands.standing()

    def view(self, simulation_id: str | None) -> Controller:
        """A fleet as it now stands, to be read and not changed."""
        try:
            fleets = self.keeper.current()
        except JournalError:
            raise unavailable() from None
        if simulation_id is None:
            return fleets.live
        if held := fleets.simulations.held.get(simulation_id):
            return held[0]
        problem = Problem(loc=["query", "simulation_id"], msg="no such simulation", type="unknown")
        raise Refusal(404, problem)

    def warnings(self) -> list[str]:
        """What an operator should put right, though the service still answers."""
        found = [warning for source in self.other_warnings for warning in source()]
        last_date = service_span(self.live.network)[1]
        if last_date < datetime.fromtimestamp(self.real_time(), self.zone).date():
            found.append(
                f"the timetable's calendar expired on {last_date}: "
                "import a current feed before serving live buses"
            )
        return found

    def _take_turn(self, simulation_id: str | None) -> tuple[Controller, int]:
        """The fleet, and the real time in whole microseconds, as the journal will have it."""
        if simulation_id is not None:
            if self.clock == "wall":
                problem = Problem(
                    loc=["body", "simulation_id"],
                    msg="this service is on the wall clock: a simulation needs --clock events",
                    type="wall_clock",
                )
                raise Refusal(422, problem)
            self.keeper.fleets.simulations.check_room(simulation_id, self.real_time())
        fleets = self.keeper.current(turn=True)
        at_us = round(self.real_time() * 1e6)
        return fleets.use(simulation_id, at_us / 1e6), at_us

    def _hear(self, entry: Entry, decisions: Sequence[Decision]) -> None:
        if isinstance(entry, Reload):
            self.on_reload()
        elif isinstance(entry, Order):
            self.watchers.tell_command(entry.simulation_id, entry.command)
        else:
            self.watchers.tell_decisions(entry.simulation_id, decisions, self.zone)
