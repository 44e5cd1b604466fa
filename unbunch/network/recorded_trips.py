"""Infers a timetable's trips and their dates from the scheduled times in one line's records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher
from typing import NamedTuple

SAME_TIMETABLE = 0.7
"""Two dates have one timetable if this share of the trips of each are on the other."""


class ScheduledCall(NamedTuple):
    """A stop, with its scheduled times in the service day, or with neither."""

    stop_id: str
    arrival_s: float | None
    departure_s: float | None


@dataclass(eq=False)
class RecordedTrip:
    id: str
    block_id: str | None
    calls: Sequence[ScheduledCall]
    dates: set[date]

    @property
    def stop_ids(self) -> tuple[str, ...]:
        return tuple(call.stop_id for call in self.calls)


def whole_trips(parts: Iterable[RecordedTrip]) -> list[RecordedTrip]:
    """Joins the records of one trip from different dates and buses, each of which may have gaps."""
    by_name: defaultdict[tuple[str, str | None], list[RecordedTrip]] = defaultdict(list)
    for part in sorted(parts, key=lambda part: -len(part.calls)):
        known = by_name[part.id, part.block_id]
        for trip in known:
            if calls := _merged(trip, part):
                trip.calls = calls
                trip.dates |= part.dates
                break
        else:
            known.append(part)
    return [trip for trips in by_name.values() for trip in trips]


def _merged(trip: RecordedTrip, part: RecordedTrip) -> Sequence[ScheduledCall] | None:
    """None if they are not the same trip of the same timetable."""
    ours, theirs = set(trip.calls), set(part.calls)
    if theirs <= ours:
        return trip.calls
    if not (any(map(_is_timed, ours & theirs)) or trip.dates & part.dates):
        return None
    calls: list[ScheduledCall] = []
    matcher = SequenceMatcher(None, trip.stop_ids, part.stop_ids, autojunk=False)
    for kind, first, end, their_first, their_end in matcher.get_opcodes():
        own, other = trip.calls[first:end], part.calls[their_first:their_end]
        if kind != "equal":
            both = [*own, *other]
            in_time = sorted(both, key=lambda call: call.departure_s or 0.0)
            calls += in_time if all(map(_is_timed, both)) else both
            continue
        for a, b in zip(own, other, strict=True):
            if a != b and _is_timed(a) and _is_timed(b):
                return None
            calls.append(a if _is_timed(a) else b)
    times_s = [call.departure_s for call in calls if call.departure_s is not None]
    return calls if times_s == sorted(times_s) else None


def _is_timed(call: ScheduledCall) -> bool:
    return call.departure_s is not None


def add_unrecorded(trips: Sequence[RecordedTrip]) -> int:
    """Schedules a trip on all dates of a timetable, if it is on most. Returns the runs added.

    Or a bus that never ran would leave no gap.
    """
    on: defaultdict[date, set[RecordedTrip]] = defaultdict(set)
    for trip in trips:
        for day in trip.dates:
            on[day].add(trip)
    added = 0
    for days in _timetables(on):
        counts = Counter(trip for day in days for trip in on[day])
        for day in days:
            ids = {trip.id for trip in on[day]}
            for trip, count in counts.items():
                if 2 * count > len(days) and trip.id not in ids:
                    trip.dates.add(day)
                    added += 1
    return added


def _timetables(on: dict[date, set[RecordedTrip]]) -> Iterator[list[date]]:
    """The dates, grouped by timetable."""
    days = sorted(on, key=lambda day: (-len(on[day]), day))
    while days:
        fullest = on[days[0]]
        yield (alike := [d for d in days if len(on[d] & fullest) >= SAME_TIMETABLE * len(fullest)])
        days = [day for day in days if day not in alike]
