"""Judges a TripUpdates feed against what the buses went on to do, beside other predictors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import polars as pl
from google.transit import gtfs_realtime_pb2 as pb

from unbunch.control.events import StopEvent
from unbunch.results.accuracy import FURTHEST_S, Accuracy, horizon_of, timetable_plus_delay_s

OURS = "Unbunch"
YARDSTICK = "Timetable plus delay"
LOOKED_BACK_S = 1800.0


class RecordedVisit(NamedTuple):
    """A recorded visit. It `came_s` at its arrival, or else at its departure."""

    vehicle_id: str
    trip_id: str
    stop_sequence: int
    position: int
    scheduled: float
    came_s: float


Predictor = Callable[[StopEvent, RecordedVisit, RecordedVisit, float], float]
"""From a bus's latest event and that event's visit: when it will come to a later one, as of now."""


def _timetable_plus_delay(
    event: StopEvent, last: RecordedVisit, to: RecordedVisit, now_s: float
) -> float:
    return timetable_plus_delay_s(to.scheduled, event.time - last.scheduled, now_s)


class Judge:
    """Scores all predictors on the same visits: those to come of buses past their first stop."""

    def __init__(self, visits: pl.DataFrame, rivals: Mapping[str, Predictor] | None = None) -> None:
        timed = visits.with_columns(came_s=pl.coalesce("arrival", "departure"))
        self._visits = timed.select(RecordedVisit._fields).drop_nulls().sort("came_s")
        self._rivals = {YARDSTICK: _timetable_plus_delay, **(rivals or {})}
        self._latest: dict[str, StopEvent] = {}
        self.accuracy: defaultdict[str, Accuracy] = defaultdict(Accuracy)
        """By predictor. Empty until a prediction has been checked."""

    def hear(self, events: Iterable[StopEvent]) -> None:
        self._latest.update((event.vehicle_id, event) for event in events)

    def judge(self, content: bytes, now_s: float) -> None:
        """A feed that is older than `now_s`, as a large fleet's may be, is passed over."""
        feed = pb.FeedMessage.FromString(content)
        if feed.header.timestamp < int(now_s):
            return
        passages = self._passages_around(now_s)
        for update in (entity.trip_update for entity in feed.entity):
            event = self._latest.get(update.vehicle.id)
            if event is None or event.trip_id != update.trip.trip_id:
                continue
            own = passages.get((event.vehicle_id, event.trip_id), {})
            last = own.get(event.stop_sequence or 0)
            if last is None or last.position == 0:
                continue
            for stop in update.stop_time_update:
                to, time_s = own.get(stop.stop_sequence), stop.arrival.time
                later = to is not None and to.position > last.position
                if to and later and time_s and (horizon := horizon_of(to.came_s - now_s)):
                    self.accuracy[OURS].add(horizon, to.came_s - time_s)
                    for name, predict in self._rivals.items():
                        predicted_s = predict(event, last, to, now_s)
                        self.accuracy[name].add(horizon, to.came_s - predicted_s)

    def _passages_around(
        self, now_s: float
    ) -> dict[tuple[str, str | None], dict[int, RecordedVisit]]:
        """By vehicle and trip, and then by `stop_sequence`."""
        span_s = pl.Series([now_s - LOOKED_BACK_S, now_s + FURTHEST_S])
        first, end = self._visits["came_s"].search_sorted(span_s)
        found = defaultdict[tuple[str, str | None], dict[int, RecordedVisit]](dict)
        for passage in map(RecordedVisit._make, self._visits[first:end].iter_rows()):
            found[passage.vehicle_id, passage.trip_id].setdefault(passage.stop_sequence, passage)
        return found
