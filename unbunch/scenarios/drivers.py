"""Turns a controller's decisions into instructions for a simulated day's drivers."""

from collections.abc import Iterator

from unbunch.control.decisions import Decision
from unbunch.core.advice import instruction_s
from unbunch.scenarios.day import Day


class Drivers:
    """Knows which run each vehicle last reported on."""

    def __init__(self, day: Day) -> None:
        self._timetable = day.scenario.timetable
        self._run_of: dict[str | None, int] = {}

    def instructions(self, run: int, decision: Decision) -> Iterator[tuple[int, int, float]]:
        """For each bus that an answer advises: its run, the position, and its `instruction_s`."""
        self._run_of[decision.vehicle_id] = run
        for each in (decision, *(decision.revised or ())):
            own = run if each is decision else self._run_of.get(each.vehicle_id)
            if own is not None and each.depart_at is not None:
                position = self._timetable.timing[own].stop_sequence.index(each.stop_sequence)
                depart_at_s = each.depart_at - self._timetable.day_start_s
                yield own, position, instruction_s(depart_at_s, each.hold_s)
