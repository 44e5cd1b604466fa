"""Puts the view's buses and runs into the JSON that all the pages share."""

from datetime import date
from math import inf

from typing_extensions import TypedDict

from service.answers import Answer, answer_of, local_time
from service.holding import HoldingService
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision
from unbunch.control.view.records import BusView, ConnectionWait, GapKind, Relief, RunView
from unbunch.network.model import Trip


class RunId(TypedDict):
    """The fields by which a command names one run of a trip."""

    trip_id: str | None
    service_date: date | None
    start_time: str | None


class AdviceFacts(TypedDict):
    """A decision, and the name of its stop."""

    decision: Answer | None
    shadow_hold_s: float | None
    advice_stop: str | None


class ReliefFacts(TypedDict):
    """Where a driver's work on the bus ends: `by_duties`, or else with its block."""

    stop_name: str
    scheduled_at: str
    expected_at: str
    by_duties: bool


class ConnectionFacts(TypedDict):
    """A timed transfer at which a bus of one route is to wait for a feeder of another."""

    stop_name: str
    route_name: str
    feeder_route_name: str
    feeder_at: str
    until: str


class TripFacts(TypedDict):
    """`run` is null for a trip that cannot be cancelled: it is over, or not in the timetable."""

    trip_id: str
    run: RunId | None
    origin: str
    destination: str
    starts_at: str
    cancelled: bool


class BusFacts(AdviceFacts):
    """A bus at the end of a trip is on its next. A silent one has no decision and no gaps.

    A bus that is `standing` is at the stop of its advice, which it is to leave at `leaves_at`.
    For any other, that is a forecast. The gaps are those at `gaps_stop`, before any hold, and
    `target_s` is the usual headway there. `closed_stops` are the names of those that it has yet
    to pass. A bus that is `reassigned` still names the trip that it was taken off.
    """

    vehicle_id: str
    label: str | None
    trip_id: str
    silent: bool
    standing: bool
    laying_over: bool
    on_break: bool
    timetabled_wait: bool
    connecting: bool
    leaves_at: str | None
    hold_withdrawn: bool
    acknowledged_at: str | None
    gaps_stop: str | None
    headway_s: float | None
    behind_s: float | None
    target_s: float | None
    leader_id: str | None
    leader_assumed: bool
    follower_assumed: bool
    spacing: GapKind | None
    relief: ReliefFacts | None
    paused: bool
    closed_stops: list[str]
    turns_at: str | None
    assigned: TripFacts | None
    reassigned: bool
    waits_for: list[ConnectionFacts]
    awaited_by: list[ConnectionFacts]


class Describer:
    """Of one fleet, at the moment when it is made."""

    def __init__(self, service: HoldingService, simulation_id: str | None) -> None:
        self._service, self._simulation_id = service, simulation_id
        self.fleet: Controller = service.view(simulation_id)
        self.view = self.fleet.view()
        self.labels = service.agency.labels if simulation_id is None else {}

    def time(self, time_s: float) -> str:
        return local_time(time_s, self.fleet.schedule.zone)

    def time_or_none(self, time_s: float | None) -> str | None:
        return None if time_s is None else self.time(time_s)

    def stop_name(self, trip: Trip, position: int) -> str:
        network = self.fleet.network
        return network.stops[network.patterns[trip.pattern].stops[position]].name

    def name_of(self, stop_id: str) -> str:
        """The id itself, of a stop that has left the timetable."""
        stop = self.fleet.schedule.stop_index.get(stop_id)
        return stop_id if stop is None else self.fleet.network.stops[stop].name

    def trip(self, run: RunView, over: bool = False) -> TripFacts:
        return {
            "trip_id": run.trip.id,
            "run": None if run.extra or (over and not run.cancelled) else run_id(run),
            "origin": self.stop_name(run.trip, 0),
            "destination": self.stop_name(run.trip, run.turns_at or -1),
            "starts_at": self.time(run.start_s),
            "cancelled": run.cancelled,
        }

    def route_name(self, trip: Trip) -> str:
        network = self.fleet.network
        return network.routes[network.patterns[trip.pattern].route].name

    def advice(self, decision: Decision | None) -> AdviceFacts:
        if decision is None:
            return {"decision": None, "shadow_hold_s": None, "advice_stop": None}
        return {
            "decision": answer_of(decision, self.fleet.schedule.zone),
            "shadow_hold_s": decision.shadow_hold_s,
            "advice_stop": decision.stop_id and self.name_of(decision.stop_id),
        }

    def relief(self, relief: Relief | None) -> ReliefFacts | None:
        if relief is None:
            return None
        return {
            "stop_name": self.fleet.network.stops[relief.stop].name,
            "scheduled_at": self.time(relief.scheduled_s),
            "expected_at": self.time(relief.expected_s),
            "by_duties": relief.by_duties,
        }

    def connection(self, connection: ConnectionWait) -> ConnectionFacts:
        return {
            "stop_name": self.stop_name(connection.onward.trip, connection.onward_position),
            "route_name": self.route_name(connection.onward.trip),
            "feeder_route_name": self.route_name(connection.feeder.trip),
            "feeder_at": self.time(connection.arrives_s),
            "until": self.time(connection.until_s),
        }

    def bus(self, bus: BusView) -> BusFacts:
        gaps, seen_s = bus.gaps, self._service.acknowledged_s(bus.vehicle_id, self._simulation_id)
        run, assigned = bus.run, self.view.assigned(bus.vehicle_id)
        closed = (at for at in run.skipped if bus.position < at < (run.turns_at or inf))
        return {
            **self.advice(bus.advice),
            "vehicle_id": bus.vehicle_id,
            "label": self.labels.get(bus.vehicle_id),
            "trip_id": bus.run.trip.id,
            "silent": bus.state == "silent",
            "standing": bus.standing,
            "laying_over": bus.wait is not None and bus.position == 0,
            "on_break": bus.wait == "min_break",
            "timetabled_wait": bus.wait is not None and bus.position > 0,
            "connecting": bus.wait == "connection",
            "leaves_at": self.time_or_none(bus.leaves_s),
            "hold_withdrawn": bus.hold_withdrawn,
            "acknowledged_at": self.time_or_none(seen_s if bus.advice else None),
            "gaps_stop": self.stop_name(bus.run.trip, gaps.position) if gaps else None,
            "headway_s": tenths(gaps.ahead_s) if gaps else None,
            "behind_s": tenths(gaps.behind_s) if gaps else None,
            "target_s": tenths(gaps.usual_s) if gaps else None,
            "leader_id": gaps.leader_id if gaps else None,
            "leader_assumed": gaps.leader_assumed if gaps else False,
            "follower_assumed": gaps.follower_assumed if gaps else False,
            "spacing": gaps.spacing if gaps else None,
            "relief": self.relief(bus.relief),
            "paused": self.fleet.commands.is_vehicle_paused(bus.vehicle_id),
            "closed_stops": [self.stop_name(run.trip, at) for at in closed],
            "turns_at": self.stop_name(run.trip, run.turns_at) if run.turns_at else None,
            "assigned": self.trip(assigned) if assigned else None,
            "reassigned": bus.state == "reassigned",
            "waits_for": list(map(self.connection, bus.waits_for)),
            "awaited_by": list(map(self.connection, bus.awaited_by)),
        }


def run_id(run: RunView) -> RunId:
    trip_id, service_date, start_time = run.name
    return {"trip_id": trip_id, "service_date": service_date, "start_time": start_time}


def tenths(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 1)
