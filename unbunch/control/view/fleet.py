"""A fleet at one moment. Nothing here changes it, and nothing that is given out is part of it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from unbunch.control.hold_checks import RecentCompliance
from unbunch.control.reporting import reporting_shares
from unbunch.control.runs import TRACKED_S, TrackedRun
from unbunch.control.state import FleetState
from unbunch.control.view.buses import (
    AdviceOf,
    bus_view,
    is_on_the_road,
    progress_of,
    state_of,
    trip_in_hand,
)
from unbunch.control.view.gaps import gaps_of, on_corridor
from unbunch.control.view.predictions import predictions_of
from unbunch.control.view.records import (
    BusView,
    CorridorBus,
    Passage,
    Prediction,
    RouteCounts,
    RunTrail,
    RunView,
    Start,
)
from unbunch.control.view.runs import has_its_bus, run_view, scheduled_view
from unbunch.control.view.starts import next_starts, start_of, unfinished_runs
from unbunch.core.tables import DEPARTURE, GHOST_S, NONE
from unbunch.core.unheard import LEAST_TRUST, find_unheard, trust
from unbunch.network.corridors import Corridor
from unbunch.network.layout import NO_PLATFORM


class FleetView:
    """A *line* is one direction of a route. Events may be handled between two calls."""

    def __init__(self, state: FleetState, advice_of: AdviceOf, now_s: float) -> None:
        self.now_s = now_s
        self._state, self._registry, self._advice_of = state, state.registry, advice_of

    def lines_of(self, route_id: str) -> list[int]:
        schedule = self._registry.schedule
        return list(dict.fromkeys(schedule.line_of[at] for at in schedule.route_patterns[route_id]))

    def vehicle_ids(self) -> list[str]:
        """Of every bus that has reported lately, also while a command stood against it."""
        buses = self._registry.buses
        return [*buses, *(id_ for id_ in self._state.set_aside if id_ not in buses)]

    def bus(self, vehicle_id: str) -> BusView | None:
        return bus_view(self._state, vehicle_id, self._advice_of, self.now_s)

    def route_of(self, vehicle_id: str) -> str | None:
        """As `bus` gives it, without the cost of its gaps and forecasts."""
        registry = self._registry
        if vehicle_id in self._state.set_aside:
            return bus.run.route_id if (bus := self.bus(vehicle_id)) else None
        known = registry.buses.get(vehicle_id)
        if known is None or known.current.index not in registry.tracked_runs:
            return None
        in_hand = trip_in_hand(registry, known.current, self.now_s)
        return registry.schedule.route_of[in_hand.trip.pattern]

    def buses(self, line: int) -> list[BusView]:
        """Those that are on the road, or laying over for it."""
        ids = {*(each.vehicle_id or "" for each, _ in self._on_line(line)), *self._state.set_aside}
        line_of = self._registry.schedule.line_of
        return [
            bus
            for bus in map(self.bus, sorted(ids))
            if bus and bus.on_the_road and line_of[bus.run.trip.pattern] == line
        ]

    def trails(self, line: int) -> list[RunTrail]:
        """Of the runs that have reported in the last 70 minutes."""
        return list(map(self._trail, self._registry.reported_runs([line])))

    def departures_s(self, vehicle_id: str, run: RunView) -> Sequence[float]:
        """By position, when a bus left the stops of its trip, or of its last. Else none."""
        bus, left_s = self._registry.buses.get(vehicle_id), self._registry.fleet.visits.left_s
        for tracked in (bus.current, bus.previous) if bus else ():
            same = tracked and tracked.trip is run.trip and tracked.run.start_s == run.start_s
            if tracked and same and self._registry.is_on(tracked, vehicle_id):
                first, left = tracked.run.first_visit, tracked.run.kind == DEPARTURE
                return left_s[first : first + tracked.run.position + left]
        return ()

    def next_starts(self, line: int, count: int) -> list[Start]:
        return next_starts(self._registry, line, count, self._advice_of, self.now_s)

    def unfinished(self, route_id: str) -> list[Start]:
        """The route's runs that are not over, to the end of the service day, in order of start."""
        registry, now_s = self._registry, self.now_s
        lines = self.lines_of(route_id)
        runs = [run for line in lines for run in unfinished_runs(registry, line, now_s)]
        runs.sort(key=lambda scheduled: scheduled.start_s)
        return [start_of(registry, scheduled, self._advice_of, now_s) for scheduled in runs]

    def uncovered(self) -> list[Start]:
        """The unfinished runs that commands have left with no bus, in order of start."""
        registry, now_s = self._registry, self.now_s
        return [
            start_of(registry, run, self._advice_of, now_s)
            for run in sorted(registry.blocks.uncovered, key=lambda run: run.start_s)
            if run.end_s > now_s
            and not registry.is_cancelled(run)
            and all(each.run.withdrawn for each in registry.at(run))
        ]

    def assigned(self, vehicle_id: str) -> RunView | None:
        """The next run that a dispatcher has given a bus, until the bus reports on it."""
        registry = self._registry
        runs = [
            run
            for run, id_ in registry.blocks.assigned.items()
            if id_ == vehicle_id and run.end_s > self.now_s
            if all(each.vehicle_id != vehicle_id for each in registry.at(run))
        ]
        return scheduled_view(registry, min(runs, key=lambda run: run.start_s)) if runs else None

    def diverted(self) -> list[RunView]:
        """The timetable's runs that skip a stop at which riders may still expect them."""
        registry, visits = self._registry, self._registry.fleet.visits
        return [
            view
            for tracked in registry.tracked_runs.values()
            if tracked.run.diverted and tracked.run.timetabled and not tracked.extra
            for view in [run_view(registry, tracked)]
            if visits.scheduled_s[tracked.run.first_visit + view.skipped[-1]] > self.now_s - GHOST_S
        ]

    def predictions(self, vehicle_id: str) -> list[Prediction]:
        return list(predictions_of(self._registry, vehicle_id, self.now_s))

    def corridor_buses(self, corridor: Corridor) -> list[CorridorBus]:
        """The furthest on is first."""
        registry, now_s = self._registry, self.now_s
        found = (
            on_corridor(
                registry, corridor, each, progress_of(registry.fleet, each.run, now_s), now_s
            )
            for each in self._running(corridor.lines)
            if each.run.position != NONE
        )
        return sorted(filter(None, found), key=lambda bus: -bus.place)

    def counts(self, route_id: str) -> RouteCounts:
        registry, now_s, lines = self._registry, self.now_s, self.lines_of(route_id)
        states = [
            state_of(registry, each, now_s) for line in lines for each, _ in self._on_line(line)
        ]
        running = list(self._running(lines))
        spacings = [gaps_of(registry, tracked, now_s).spacing for tracked in running]
        hold_share = self._hold_share(lines, running)
        return RouteCounts(
            buses=sum(state not in ("out_of_service", "cancelled") for state in states),
            bunched=spacings.count("bunched"),
            gapped=spacings.count("gapped"),
            headway_cv=self.headway_cv(route_id),
            hold_share=hold_share,
            too_few_report=hold_share <= LEAST_TRUST,
        )

    def headway_cv(self, route_id: str) -> float | None:
        return self._state.regularity.route_cv(route_id, self.now_s)

    def compliance(self, route_id: str) -> RecentCompliance:
        return self._state.recent_holds.compliance(route_id, self.now_s)

    def reporting_shares(self) -> Iterator[tuple[str, float | None]]:
        return reporting_shares(self._registry, self.now_s)

    def last_heard_s(self) -> float | None:
        return max((bus.time_s for bus in self._registry.buses.values()), default=None)

    def service_dates(self) -> dict[str, date]:
        """By `route_id`: that of the trip last heard from, where one is being tracked."""
        buses = sorted(self._registry.buses.values(), key=lambda bus: bus.time_s)
        runs = (bus.current for bus in buses if bus.time_s >= self.now_s - TRACKED_S)
        route_of = self._registry.schedule.route_of
        return {route_of[run.trip.pattern]: run.scheduled.day.date for run in runs}

    def _on_line(self, line: int) -> Iterator[tuple[TrackedRun, TrackedRun]]:
        """For each bus: the run that it last reported on, and the one that it has in hand."""
        registry = self._registry
        for tracked in registry.by_line.get(line, {}).values():
            unseen = tracked.run.position == NONE
            reported = registry.tracked_runs.get(tracked.run.previous) if unseen else tracked
            if (
                reported
                and has_its_bus(registry, reported)
                and trip_in_hand(registry, reported, self.now_s) is tracked
                and is_on_the_road(registry, reported, self.now_s)
            ):
                yield reported, tracked

    def _running(self, lines: Iterable[int]) -> Iterator[TrackedRun]:
        for line in lines:
            for reported, tracked in self._on_line(line):
                if state_of(self._registry, reported, self.now_s) == "running":
                    yield tracked

    def _trail(self, tracked: TrackedRun) -> RunTrail:
        visits, first = self._registry.fleet.visits, tracked.run.first_visit
        passages = [
            Passage(at, visits.left_s[first + at], visits.held_s[first + at], issued)
            for at in range(tracked.run.position + 1)
            for issued in [at not in tracked.unissued]
        ]
        return RunTrail(tracked.vehicle_id, run_view(self._registry, tracked), passages)

    def _hold_share(self, lines: list[int], running: list[TrackedRun]) -> float:
        if not running:
            return 0.0 if any(map(self._has_trips_due, lines)) else 1.0
        fleet, by_line = self._registry.fleet, {}
        for tracked in running:
            run, position = tracked.run, max(tracked.run.position, 0)
            platform = fleet.pattern_stops[run.first_pattern_stop + position].platform
            if run.line not in by_line and platform != NO_PLATFORM:
                due_s = fleet.visits.scheduled_s[run.first_visit + position]
                at_s = max(run.ready_s, self.now_s)
                unheard = find_unheard(fleet, tracked.index, platform, due_s, at_s, self.now_s)
                by_line[run.line] = trust(unheard, False)
        return min(by_line.values(), default=1.0)

    def _has_trips_due(self, line: int) -> bool:
        runs = unfinished_runs(self._registry, line, self.now_s)
        first = next((run for run in runs if not self._registry.is_cancelled(run)), None)
        return first is not None and first.start_s < self.now_s - GHOST_S
