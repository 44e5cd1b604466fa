"""What the service does with a request: decides, stores, counts and publishes it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Literal, TypeVar
from zoneinfo import ZoneInfo

from service.agency import AgencyNames
from service.errors import ApiError, Problem, refused_command, unavailable, unknown_vehicle
from service.fleet_store import FleetStore
from service.fleets import Fleets
from service.journal.acknowledgements import leaves_about
from service.journal.entries import AcknowledgementEntry, BatchEntry, CommandEntry
from service.journal.pilots import PilotLog
from service.journal.sqlite import SqliteJournal
from service.journal.store import Journal
from service.monitoring.logs import DecisionLog
from service.monitoring.metrics import Metrics
from service.monitoring.withholding import WithholdingGauges
from service.subscriptions import Subscriptions
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Status
from unbunch.control.events import Situation, StopEvent
from unbunch.control.keeping import folded_until_s
from unbunch.control.packing import DECISIONS
from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.cautions import changed_rules
from unbunch.dispatch.commands import Command, Origin
from unbunch.dispatch.idle_limits import idle_limits
from unbunch.dispatch.limits_file import PUBLISHED_RULES
from unbunch.errors import CommandError, JournalError, PilotError
from unbunch.network.calendar import effective_date, expiry_date
from unbunch.network.model import Network
from unbunch.pilot.plan import PilotPlan
from unbunch.policies import Policy

Clock = Literal["wall", "events"]
Result = TypeVar("Result")


class HoldingService:
    """Everything that the service does, apart from HTTP. Call it from one thread only.

    A method that raises an ApiError has changed nothing. On the event loop, make changes inside
    `together`: alone, each has a sync of its own, and keeps the loop while it waits for Redis.
    """

    def __init__(
        self,
        network: Network,
        policy: Policy,
        clock: Clock,
        real_time: Callable[[], float] = time.time,
        *,
        journal: Journal | None = None,
        limits: OperatingRules | None = None,
        shadow: bool = False,
    ) -> None:
        self.clock = clock
        self.real_time = real_time
        self._shadow = shadow
        journal = journal or SqliteJournal()
        journal.check()  # Before anything is read, so that a fault is named.
        self.pilots = PilotLog(journal)
        template = self.controller_for(network, policy, limits)
        self.fleet_store = FleetStore(journal, template, clock, real_time)
        self.metrics = Metrics(self.fleet_store, clock == "wall", real_time)
        self.metrics.registry.register(WithholdingGauges(self.fleet_store, self.pilots))
        self.subscriptions = Subscriptions(self.fleet_store)
        self.fleet_store.on_entry = self.subscriptions.publish
        self.fleet_store.on_new_fleets = self.subscriptions.read_again
        self.agency = AgencyNames()
        self.other_warnings: list[Callable[[], list[str]]] = []
        self._log = DecisionLog(real_time)
        self._file_warnings: list[str] = file_warnings(template)

    @property
    def live(self) -> Controller:
        """A reload or a recovery replaces it."""
        return self.fleet_store.fleets.live

    @property
    def zone(self) -> ZoneInfo:
        return self.live.schedule.zone

    def controller_for(
        self, network: Network, policy: Policy, limits: OperatingRules | None
    ) -> Controller:
        clock = self.real_time if self.clock == "wall" else None
        controller = Controller(network, policy, clock, limits=limits, shadow=self._shadow)
        controller.pilot_withholds = self.pilots.withholds
        return controller

    async def adopt(self, fleets: Fleets, warnings: list[str]) -> None:
        """Fleets that the store has prepared for new files, and the `file_warnings` of those."""
        await self.fleet_store.adopt(fleets)
        self._file_warnings = warnings

    def change_pilot(self, plan: PilotPlan | None, end: bool = False) -> None:
        """With neither, the journal's plan stays in force. Raises PilotError."""
        if plan and plan != self.pilots.plan and (faults := self._faults_of(plan)):
            raise PilotError(f"cannot start the pilot: {faults[0]}")
        self.pilots.change(plan, end, self.real_time(), self.live.today())

    async def together(self, work: Callable[[], Result]) -> Result:
        """Do work that handles events or commands. It is all on disk, by one sync, on return."""
        try:
            return await self.fleet_store.together(work)
        except JournalError:
            raise unavailable() from None

    async def catch_up(self) -> None:
        """So that `view` shows what other replicas have stored, or else fails."""
        with suppress(JournalError):
            await self.fleet_store.catch_up()

    def handle(self, events: Sequence[StopEvent], simulation_id: str | None) -> list[Decision]:
        try:
            fleet, at_us = self._take_turn(simulation_id)
            before_s = fleet.now()
            try:
                decisions = fleet.handle(events, at_us / 1e6)
            except Exception:
                self.fleet_store.invalidate()  # Part of the batch may be applied.
                raise
            new = [decision for decision in decisions if not decision.repeat]
            if len(new) < len(decisions):
                events = [
                    e for e, decision in zip(events, decisions, strict=True) if not decision.repeat
                ]
            count = partial(self._count_events, events, new, len(decisions) - len(new), before_s)
            if new:
                entry = BatchEntry.of(simulation_id, folded_until_s(fleet), events, new)
                self.fleet_store.append(entry, at_us, new, count)
            else:
                self.fleet_store.end_turn()
                count()
        except JournalError:
            raise unavailable() from None
        self.metrics.predictions.count(fleet, live=simulation_id is None)
        return decisions

    def _count_events(
        self, events: Sequence[StopEvent], new: list[Decision], repeats: int, before_s: float | None
    ) -> None:
        self.metrics.count_decisions("events", new, repeats)
        if before_s is not None:
            pairs, rejected = zip(events, new, strict=True), Status.REJECTED
            times_s = [event.time for event, decision in pairs if decision.status is not rejected]
            self.metrics.count_lags(
                [before_s - at_s if at_s < before_s else 0.0 for at_s in times_s]
            )
        self._log.faults(new)

    def decide(self, situations: Sequence[Situation]) -> list[Decision]:
        decisions = self.view(None).decide(situations)
        self.metrics.count_decisions("observations", decisions)
        self._log.faults(decisions)
        return decisions

    def command(self, command: Command, simulation_id: str | None, by: str | None) -> list[Command]:
        """Gives the commands that then stand."""
        return self.obey(command, simulation_id, by).commands.standing()

    def obey(self, command: Command, simulation_id: str | None, by: str | None) -> Controller:
        try:
            fleet, at_us = self._take_turn(simulation_id)
            try:
                command = fleet.check(command)
            except CommandError as error:
                self.fleet_store.end_turn()
                raise refused_command(error) from None
            try:
                revised = fleet.obey(command, at_us / 1e6)
            except Exception:
                self.fleet_store.invalidate()  # The command may be applied.
                raise
            now_s = at_us / 1e6 if self.clock == "wall" else fleet.now()
            fleet.commands.note_origin(command, Origin(by, now_s))
            entry = CommandEntry(simulation_id, command, by, now_s, DECISIONS.pack_all(revised))
            count = partial(self._count_command, command, by, revised)
            self.fleet_store.append(entry, at_us, revised, count)
        except JournalError:
            raise unavailable() from None
        return fleet

    def _count_command(self, command: Command, by: str | None, revised: list[Decision]) -> None:
        self.metrics.count_command(command.type)
        self.metrics.count_revisions("command", revised)
        self._log.command(command, by)
        self._log.faults(revised)

    def acknowledge(
        self,
        vehicle_id: str,
        simulation_id: str | None,
        by: str | None,
        stop_id: str | None = None,
        depart_at: float | None = None,
    ) -> None:
        """A bus's driver has seen its advice. The stop and the time say which advice that was."""
        try:
            self.fleet_store.take_turn()
            try:
                fleet = self.view(simulation_id)
                advice = _advice_seen(fleet, vehicle_id, stop_id, depart_at)
                if self.acknowledged_s(vehicle_id, simulation_id) is None:
                    names = simulation_id, vehicle_id, by
                    entry = AcknowledgementEntry(*names, fleet.now(), DECISIONS.pack(advice))
                    self.fleet_store.append(entry, round(self.real_time() * 1e6))
            finally:
                self.fleet_store.end_turn()
        except JournalError:
            raise unavailable() from None

    def acknowledged_s(self, vehicle_id: str, simulation_id: str | None) -> float | None:
        """When a bus's current advice was acknowledged, by its fleet's clock."""
        advice = self.view(simulation_id).advice(vehicle_id)
        return self.fleet_store.fleets.acknowledgements.time_s(simulation_id, advice)

    def view(self, simulation_id: str | None) -> Controller:
        """A fleet as it now stands, to be read and not changed."""
        try:
            fleets = self.fleet_store.current()
        except JournalError:
            raise unavailable() from None
        if simulation_id is None:
            fleets.live.keep_time()
            return fleets.live
        if held := fleets.simulations.held.get(simulation_id):
            return held[0]
        problem = Problem(loc=["query", "simulation_id"], msg="no such simulation", type="unknown")
        raise ApiError(404, problem)

    def warnings(self) -> list[str]:
        """What an operator should put right, though the service still answers."""
        found = self.fleet_store.warnings()
        found += [warning for source in self.other_warnings for warning in source()]
        found += self._file_warnings
        first_date, last_date = effective_date(self.live.network), expiry_date(self.live.network)
        today = datetime.fromtimestamp(self.real_time(), self.zone).date()
        if today < first_date and self.clock == "wall":
            found.append(
                f"the timetable begins only on {first_date}: import today's feed together with it"
            )
        if last_date < today:
            found.append(
                f"the timetable's calendar expired on {last_date}: "
                "import a current feed before serving live buses"
            )
        if plan := self.pilots.plan:
            advice = "the pilot keeps all but its advised days in shadow mode until --end-pilot"
            found += [f"{fault}, and {advice}" for fault in self._faults_of(plan)]
        return found

    def _faults_of(self, plan: PilotPlan) -> list[str]:
        live, today = self.live, self.live.today()
        faults = [
            f"plan {plan.id} has route {route_id!r}, which the network lacks"
            for route_id in plan.routes
            if route_id not in live.schedule.route_patterns
        ]
        if today and today > plan.dates[-1]:
            faults.append(f"the last day of plan {plan.id} was {plan.dates[-1]}")
        if self._shadow:
            faults.append(f"--shadow withholds the advice that plan {plan.id} would issue")
        return faults

    def _take_turn(self, simulation_id: str | None) -> tuple[Controller, int]:
        """The fleet, and the real time in whole microseconds, as the journal will have it."""
        if simulation_id is not None:
            if self.clock == "wall":
                problem = Problem(
                    loc=["body", "simulation_id"],
                    msg="this service is on the wall clock: a simulation needs --clock events",
                    type="wall_clock",
                )
                raise ApiError(422, problem)
            self.fleet_store.fleets.simulations.check_room(simulation_id, self.real_time())
        fleets = self.fleet_store.take_turn()
        at_us = round(self.real_time() * 1e6)
        return fleets.use(simulation_id, at_us / 1e6), at_us


def _advice_seen(
    fleet: Controller, vehicle_id: str, stop_id: str | None, depart_at: float | None
) -> Decision:
    if not (advice := fleet.advice(vehicle_id)):
        raise unknown_vehicle("body")
    if advice.depart_at is None:
        field, message = "vehicle_id", "this vehicle has no advice to acknowledge"
    elif stop_id not in (None, advice.stop_id):
        field, message = "stop_id", "this vehicle's advice is for another stop: read it again"
    elif depart_at is not None and not leaves_about(advice, depart_at):
        field, message = "depart_at", "this vehicle's advice has changed: read it again"
    else:
        return advice
    raise ApiError(409, Problem(loc=["body", field], msg=message, type="conflict"))


def file_warnings(fleet: Controller) -> list[str]:
    """Those that only a reload can change. They take a look at every trip."""
    found = changed_rules(fleet.policy, fleet.network, fleet.limits)
    found += idle_limits(fleet.schedule.network_index)
    if fleet.limits.defaults == PUBLISHED_RULES.defaults:
        found.append(
            "--limits published switches off every guard, to repeat the papers' studies: "
            "leave it out before serving live buses"
        )
    if routes := fleet.schedule.routes_with_inferred_blocks:
        found.append(
            f"turnarounds are inferred on {len(routes)} route(s), such as {routes[0]!r}, "
            "whose trips have no block_id: add it to the feed, or a next trip may be wrong"
        )
    return found
