"""Puts a retimed day back among a network's other days and routes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date

from training.retime.timetable import unused_name
from unbunch.network.calendar import day_types, ever_runs
from unbunch.network.model import Calendar, Network, Trip
from unbunch.scenarios.scenario import simulated_date


def with_new_day(whole: Network, before: Network, after: Network) -> Network:
    """`after` replaces the trips of `before`, on the dates when its routes run just those.

    The stop patterns are those of `after`, with their running times and riders.
    """
    routes = {whole.patterns[trip.pattern].route for trip in before.trips}
    own = [whole.patterns[trip.pattern].route in routes for trip in whole.trips]
    of_routes = {trip.calendar for trip, mine in zip(whole.trips, own, strict=True) if mine}
    replaced, types = {trip.calendar for trip in before.trips}, day_types(whole)
    dates = sorted(d for kind, days in types.items() if kind & of_routes == replaced for d in days)
    calendars, new_trips, rest = list(whole.calendars), list(after.trips), dict[int, int]()
    if any(kind & replaced and kind & of_routes != replaced for kind in types):
        names = {calendar.id for calendar in calendars}
        for index in sorted(replaced):
            if ever_runs(left := _without(whole.calendars[index], dates)):
                rest[index] = len(calendars)
                calendars.append(replace(left, id=unused_name(left.id, names)))
        name = unused_name(f"retimed-{simulated_date(before)}", names)
        new_trips = [replace(trip, calendar=len(calendars)) for trip in new_trips]
        calendars.append(Calendar(name, added=tuple(dates)))

    kept = [
        replace(trip, calendar=rest.get(trip.calendar, trip.calendar)) if mine else trip
        for trip, mine in zip(whole.trips, own, strict=True)
        if not mine or trip.calendar not in replaced or trip.calendar in rest
    ]
    trips = [*kept, *_named_apart(new_trips, kept)]
    timings = list(dict.fromkeys(after.timings[trip.timing] for trip in trips))
    index_of = {timing: index for index, timing in enumerate(timings)}
    return replace(
        after,
        trips=tuple(replace(trip, timing=index_of[after.timings[trip.timing]]) for trip in trips),
        timings=tuple(timings),
        calendars=tuple(calendars),
    )


def _without(calendar: Calendar, dates: Collection[date]) -> Calendar:
    added = tuple(day for day in calendar.added if day not in dates)
    return replace(calendar, added=added, removed=tuple(sorted({*calendar.removed, *dates})))


def _named_apart(trips: Sequence[Trip], others: Sequence[Trip]) -> Iterator[Trip]:
    names = {trip.id for trip in others}
    return (replace(trip, id=unused_name(trip.id, names)) for trip in trips)
