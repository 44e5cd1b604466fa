"""Remembers answers, so that a repeated event gets its first one again."""

from collections import OrderedDict
from dataclasses import replace

from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.control.packing import DECISIONS, encode
from unbunch.core.tables import DAY_S

RETRY_S = 900.0
ALWAYS_KEPT = 4096
"""Two full batches: in a replay, one batch can span more than RETRY_S of the events' time."""
MAX_KEPT = 1_000_000
FORGOTTEN_AT_ONCE = 1000

Identity = bytes


def identity(event: StopEvent) -> Identity:
    if event.event_id:
        return encode(event.event_id)
    run = event.trip_id, event.route_id, event.start_time
    stop = event.stop_id, event.stop_sequence
    return encode((event.vehicle_id, float(event.time), event.type, stop, run))


class FirstAnswers:
    def __init__(self) -> None:
        self.given: OrderedDict[Identity, tuple[float, bytes]] = OrderedDict()
        """Oldest first. Packed, since a large fleet has hundreds of thousands."""
        self.most_kept = MAX_KEPT

    def __len__(self) -> int:
        return len(self.given)

    def recall(self, key: Identity) -> Decision | None:
        given = self.given.get(key)
        return None if given is None else replace(DECISIONS.unpack(given[1]), repeat=True)

    def remember(self, key: Identity, decision: Decision, time_s: float, now_s: float) -> None:
        self.given[key] = max(time_s, now_s), DECISIONS.pack(decision)
        for _ in range(min(len(self.given) - ALWAYS_KEPT, FORGOTTEN_AT_ONCE)):
            given_s, _ = next(iter(self.given.values()))
            if -DAY_S <= now_s - given_s <= RETRY_S and len(self.given) <= self.most_kept:
                break
            self.given.popitem(last=False)
