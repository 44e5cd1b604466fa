"""Remembers answers, so that a repeated event gets its first one again."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import replace

from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.control.schedule import DAY_S

RETRY_S = 900.0
ALWAYS_KEPT = 4096
"""Two full batches: in a replay, one batch can span more than RETRY_S of the events' time."""
MAX_KEPT = 1_000_000


def identity(event: StopEvent) -> Hashable:
    if event.event_id:
        return event.event_id
    run = event.trip_id, event.route_id, event.start_time
    return event.vehicle_id, event.time, event.type, event.stop_id, event.stop_sequence, *run


class Answers:
    def __init__(self) -> None:
        self._given: OrderedDict[Hashable, tuple[float, Decision]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._given)

    def recall(self, key: Hashable) -> Decision | None:
        given = self._given.get(key)
        return None if given is None else replace(given[1], repeat=True)

    def remember(self, key: Hashable, decision: Decision, time_s: float, now_s: float) -> None:
        self._given[key] = max(time_s, now_s), decision
        while len(self._given) > ALWAYS_KEPT:
            given_s, _ = next(iter(self._given.values()))
            if -DAY_S <= now_s - given_s <= RETRY_S and len(self._given) <= MAX_KEPT:
                break
            self._given.popitem(last=False)
