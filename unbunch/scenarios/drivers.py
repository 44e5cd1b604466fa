"""What a simulated day's drivers go by: the controller's advice, the timetable and their breaks."""

from collections.abc import Iterator

import numpy as np

from unbunch.arrays import Floats
from unbunch.control.decisions import Decision, Reason
from unbunch.core.advice import CAUSES, EARLY
from unbunch.core.driver import NO_INSTRUCTION
from unbunch.core.forecast import turnaround_s
from unbunch.core.network_index import empty_fleet
from unbunch.core.tables import NEVER, WAITS
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Scenario

_BINDING = {*filter(None, WAITS), CAUSES[EARLY]}


class Drivers:
    """Knows which run each vehicle last reported on."""

    def __init__(self, day: Day) -> None:
        self._timetable, (runs, _) = day.scenario.timetable, day.scenario.records
        self._connects = [bool(run.connects) for run in runs]
        self._run_of: dict[str | None, int] = {}

    def instructions(self, run: int, decision: Decision) -> Iterator[tuple[int, int, float]]:
        """For each bus that an answer advises: its run, the position, and the instruction."""
        self._run_of[decision.vehicle_id] = run
        for each in (decision, *(decision.revised or ())):
            own = run if each is decision else self._run_of.get(each.vehicle_id)
            if own is None:
                continue
            # Withheld advice takes back any for that stop, and so does the end of a wait there.
            freed = self._connects[own] and each.reason is Reason.NOT_CONTROL_STOP
            if freed or each.depart_at is not None or each.forward_target_s is not None:
                own = int(self._timetable.next[own]) if each.next_trip_id else own
                position = self._timetable.timing[own].stop_sequence.index(each.stop_sequence)
                if each.depart_at is not None and (each.hold_s > 0 or each.adjusted_by in _BINDING):
                    yield own, position, each.depart_at - self._timetable.day_start_s
                else:
                    yield own, position, NO_INSTRUCTION


def aims_s(day: Day) -> Floats:
    """By visit: the time that an unadvised driver waits for. Some leave a terminal early."""
    timetable, (_, visits) = day.scenario.timetable, day.scenario.records
    waits = day.scenario.network_index.layout.position[timetable.pattern_stop] == visits.last_wait
    aim_s = np.where(waits, timetable.departure_s, -NEVER)
    aim_s[timetable.first_visit[:-1]] = timetable.start_s + np.minimum(
        day.disturbances.dispatch_s, 0.0
    )
    return aim_s


def longest_holds_s(scenario: Scenario) -> Floats:
    """By visit: the most that advice can keep a driver, with any wait for a feeder."""
    tables, timetable = scenario.network_index, scenario.timetable
    longest_s = np.array([stop.max_hold_s for stop in tables.pattern_stops])[timetable.pattern_stop]
    for run, visit in {(each.onward_run, each.onward_visit) for each in timetable.connections}:
        line = tables.layout.line[timetable.pattern[run]]
        longest_s[visit] += tables.limits[line].max_transfer_hold_s
    return longest_s


def turnarounds_s(day: Day) -> list[float]:
    """By run: the least time from its end to the start of its bus's next."""
    fleet = empty_fleet(day.scenario.network_index)
    return [turnaround_s(fleet, run) for run in day.scenario.records[0]]
