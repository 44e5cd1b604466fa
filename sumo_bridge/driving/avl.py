"""The AVL channel: carries buses' reports to the controller, and its advice to the drivers."""

from collections import deque

from unbunch.control.decisions import Advisor, Reason
from unbunch.core.driver import NO_INSTRUCTION
from unbunch.errors import ServiceError
from unbunch.scenarios.day import Day, stop_event
from unbunch.scenarios.drivers import Drivers

MAX_FAILURES = 3
"""After this many failed requests no more are sent, so a dead service costs three timeouts."""
OTHER_NETWORK = (Reason.UNKNOWN_TRIP, Reason.UNKNOWN_ROUTE, Reason.UNKNOWN_STOP)
"""Answers that show the controller to have some other network."""


class AvlChannel:
    """Loses and delays reports as the day's conditions say."""

    def __init__(self, day: Day, advise: Advisor | None) -> None:
        self.unanswered = 0
        """Events that were due to the controller and got no decision."""
        self.failures: list[str] = []
        self._day, self._advise = day, advise
        timetable = day.scenario.timetable
        self._first_visit: list[int] = timetable.first_visit.tolist()
        self._drivers = Drivers(day)
        self._reported: list[list[bool]] = day.reported.tolist()
        self._complies: list[bool] = day.complies.tolist()
        self._in_transit: deque[tuple[int, int, int, float, float]] = deque()
        self._advice: dict[int, float] = {}
        """By visit: the latest instruction."""

    def report(self, run: int, position: int, kind: int, now_s: float, load: int) -> None:
        if self._advise and self._reported[self._first_visit[run] + position][kind]:
            self._in_transit.append((run, position, kind, now_s, float(load)))

    def deliver(self, now_s: float) -> set[int]:
        """Send the reports that are due, as one batch. Gives the visits that got new advice."""
        day, reports, advised = self._day, [], set[int]()
        while self._in_transit and self._in_transit[0][3] + day.conditions.event_delay_s <= now_s:
            reports.append(self._in_transit.popleft())
        if not reports or not self._advise:
            return advised
        if len(self.failures) >= MAX_FAILURES:
            self.unanswered += len(reports)
            return advised
        try:
            decisions = self._advise([stop_event(day, *report) for report in reports])
        except ServiceError as error:
            self.failures.append(str(error))
            self.unanswered += len(reports)
            return advised
        for (run, *_), decision in zip(reports, decisions, strict=True):
            for told, position, instructed_s in self._drivers.instructions(run, decision):
                # To the millisecond, as over HTTP, so that both ways give the same hold.
                self._advice[visit := self._first_visit[told] + position] = round(instructed_s, 3)
                advised.add(visit)
            if decision.reason in OTHER_NETWORK:
                self.failures.append(f"the service has another network: {decision.detail}")
                self.unanswered += 1
        return advised

    def instruction_s(self, visit: int) -> float:
        """When the driver was last told to leave, if they comply."""
        return self._advice.get(visit, NO_INSTRUCTION) if self._complies[visit] else NO_INSTRUCTION
