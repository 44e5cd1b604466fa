"""Turns a controller's decisions into instructions for a simulated day's drivers."""

from collections.abc import Iterator

import numpy as np

from unbunch.arrays import Floats
from unbunch.control.decisions import Decision
from unbunch.core import headways
from unbunch.core.advice import CAUSES, EARLY
from unbunch.core.driver import NO_INSTRUCTION
from unbunch.core.network_index import empty_fleet, run_records
from unbunch.core.tables import NEVER, NONE, WAITS
from unbunch.network.timetable import TIMETABLED_WAIT_S
from unbunch.scenarios.day import Day

_BINDING = {*filter(None, WAITS), CAUSES[EARLY]}


class Drivers:
    """Knows which run each vehicle last reported on."""

    def __init__(self, day: Day) -> None:
        self._timetable = day.scenario.timetable
        self._run_of: dict[str | None, int] = {}

    def instructions(self, run: int, decision: Decision) -> Iterator[tuple[int, int, float]]:
        """For each bus that an answer advises: its run, the position, and the instruction."""
        self._run_of[decision.vehicle_id] = run
        for each in (decision, *(decision.revised or ())):
            own = run if each is decision else self._run_of.get(each.vehicle_id)
            if own is not None and each.depart_at is not None:
                own = int(self._timetable.next[own]) if each.next_trip_id else own
                position = self._timetable.timing[own].stop_sequence.index(each.stop_sequence)
                depart_at_s = each.depart_at - self._timetable.day_start_s
                binding = each.hold_s > 0 or each.adjusted_by in _BINDING
                yield own, position, depart_at_s if binding else NO_INSTRUCTION


def aims_s(day: Day) -> Floats:
    """By visit: the time that an unadvised driver waits for. Some leave a terminal early."""
    timetable = day.scenario.timetable
    waits = timetable.departure_s - timetable.arrival_s >= TIMETABLED_WAIT_S
    aim_s = np.where(waits & timetable.timetabled[timetable.run], timetable.departure_s, -NEVER)
    aim_s[timetable.first_visit[:-1]] = timetable.start_s + np.minimum(
        day.disturbances.dispatch_s, 0.0
    )
    return aim_s


def turnaround_s(day: Day, run: int) -> float:
    """The least time from the end of a run to the start of its bus's next."""
    tables = day.scenario.network_index
    record, _ = run_records(tables, day.scenario.timetable, run, NONE, 0.0)
    return headways.turnaround_s(empty_fleet(tables), record)
