"""Finds a trip by its id and service date, since ids may repeat between versions of a feed."""

from collections.abc import Iterator, Sequence
from datetime import date

from unbunch.network.calendar import days_from, runs_on
from unbunch.network.model import Network


class TripIndex:
    """`in` and iteration are over the ids."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._first: dict[str, int] = {}
        self._repeated: dict[str, list[int]] = {}
        for index, trip in enumerate(network.trips):
            if (first := self._first.setdefault(trip.id, index)) != index:
                self._repeated.setdefault(trip.id, [first]).append(index)

    def find(self, trip_id: str | None, day: date) -> int | None:
        """The index of the trip of that id which runs on the date, or else nearest to it.

        Buses do make trips on dates that the calendar does not give them.
        """
        trips, calendars = self._network.trips, self._network.calendars

        def distance(index: int) -> tuple[bool, int]:
            calendar = calendars[trips[index].calendar]
            return not runs_on(calendar, day), days_from(calendar, day)

        if trip_id in self._repeated:
            return min(self._repeated[trip_id], key=distance)
        return self._first.get(trip_id or "")

    def versions(self, trip_id: str | None) -> Sequence[int]:
        """The indexes of all trips of that id. No two of them run on one date."""
        if trip_id is None or trip_id not in self._first:
            return ()
        return self._repeated.get(trip_id) or (self._first[trip_id],)

    def __contains__(self, trip_id: object) -> bool:
        return trip_id in self._first

    def __iter__(self) -> Iterator[str]:
        return iter(self._first)
