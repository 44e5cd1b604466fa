"""Checks that a network is whole and within limits, so that no other code has to."""

from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import fields
from datetime import date
from functools import cache
from itertools import chain, combinations, pairwise
from math import ceil
from zoneinfo import available_timezones

from unbunch.errors import NetworkError
from unbunch.network.calendar import share_a_date
from unbunch.network.model import Calendar, Network, Pattern, Running, Timing, Trip
from unbunch.network.trip_index import TripIndex

MAX_TIME_S = 7 * 86_400
"""The latest time of a service day, and the longest trip."""
MIN_HEADWAY_S = 10
MAX_RUNS = 2_000_000
"""Over all calendars, counting each run of a frequency-based trip."""
MAX_PATTERN_STOPS = 2_000
MAX_STOP_SEQUENCE = 2**31 - 1
MAX_DISTANCE_M = 1e8
FIRST_DATE = date(1900, 1, 1)

_OPERATIONS_RANGES = {
    "door_s": (0, 600),
    "board_s": (0, 600),
    "alight_s": (0, 600),
    "min_dwell_s": (0, 600),
    "run_cv": (0, 5),
    "run_correlation": (-1, 1),
    "dispatch_sd_s": (0, 3600),
    "min_layover_s": (0, 86_400),
}
"""The other fields of `Operations` are shares."""


def check_network(network: Network) -> None:
    """Raise a `NetworkError` that names the first field at fault."""
    if not is_time_zone(network.timezone):
        raise NetworkError(f"timezone: {network.timezone!r} is not a zone like America/Chicago")
    for name in ("stops", "routes", "calendars", "trips"):
        ids = Counter(part.id for part in getattr(network, name))
        if not ids:
            raise NetworkError(f"{name}: there must be at least one")
        repeated, count = ids.most_common(1)[0]
        if count > 1 and name != "trips":
            raise NetworkError(f"{name}: id {repeated!r} is used {count} times")
    for i, stop in enumerate(network.stops):
        if {stop.lat is None, stop.lon is None} != {not network.located}:
            raise NetworkError(f"stops[{i}]: give lat and lon for every stop, or for none")
        _within(f"stops[{i}].lat", [stop.lat or 0.0], -90, 90)
        _within(f"stops[{i}].lon", [stop.lon or 0.0], -180, 180)
    for i, route in enumerate(network.routes):
        _within(f"routes[{i}].capacity", [route.capacity], 1, 100_000)
    for i, pattern in enumerate(network.patterns):
        _check_pattern(f"patterns[{i}]", pattern, network)
    for i, timing in enumerate(network.timings):
        _check_timing(f"timings[{i}]", timing)
    for i, calendar in enumerate(network.calendars):
        _check_calendar(f"calendars[{i}]", calendar)
    for i, trip in enumerate(network.trips):
        _check_trip(f"trips[{i}]", trip, network)
    _check_repeated_trips(network)
    if (runs := sum(map(run_count, network.trips))) > MAX_RUNS:
        raise NetworkError(f"trips: {runs:,} runs pass the limit of {MAX_RUNS:,}")
    for i, transfer in enumerate(network.transfers):
        _indexes(f"transfers[{i}]", [transfer.from_stop, transfer.to_stop], network.stops)
        _within(f"transfers[{i}].walk_s", [transfer.walk_s], 0, MAX_TIME_S)
    for i, rule in enumerate(network.timed_transfers):
        where = f"timed_transfers[{i}]"
        _indexes(where, [rule.from_stop, rule.to_stop], network.stops)
        _indexes(where, [rule.from_route or 0, rule.to_route or 0], network.routes)
        _indexes(f"{where}.calendar", [rule.calendar or 0], network.calendars)
        _within(f"{where}.change_s", [rule.change_s or 0.0], 0, MAX_TIME_S)
    _check_settings(network)


@cache
def is_time_zone(name: str) -> bool:
    return name in available_timezones()


def run_count(trip: Trip) -> int:
    """How many runs a trip makes in a day, without listing them."""
    return sum(ceil((w.end_s - w.start_s) / w.headway_s) for w in trip.frequencies) or 1


def _check_pattern(where: str, pattern: Pattern, network: Network) -> None:
    count, demand = len(pattern.stops), pattern.demand
    if not 2 <= count <= MAX_PATTERN_STOPS:
        raise NetworkError(f"{where}.stops: has {count}, and needs 2 to {MAX_PATTERN_STOPS:,}")
    _indexes(f"{where}.route", [pattern.route], network.routes)
    _indexes(f"{where}.stops", pattern.stops, network.stops)
    _within(f"{where}.direction_id", [pattern.direction_id or 0], 0, 1)
    for name in ("distance_m", "pickup", "drop_off"):
        _one_per_stop(f"{where}.{name}", getattr(pattern, name), count)
    _within(f"{where}.distance_m", pattern.distance_m, 0, MAX_DISTANCE_M)
    _never_falling(f"{where}.distance_m", pattern.distance_m)
    _indexes(f"{where}.timepoints", pattern.timepoints or (), pattern.stops)
    if pattern.loop and pattern.stops[0] != pattern.stops[-1]:
        raise NetworkError(f"{where}.loop: a loop must end at its first stop")
    for name in ("boarding", "alighting"):
        _one_per_stop(f"{where}.demand.{name}", getattr(demand, name), count)
        _within(f"{where}.demand.{name}", getattr(demand, name), 0, 1e12)
    if not demand.riders_per_trip:
        raise NetworkError(f"{where}.demand.riders_per_trip: needs at least one value")
    _within(f"{where}.demand.riders_per_trip", demand.riders_per_trip, 0, 100_000)
    _within(f"{where}.demand.ride_m", [demand.ride_m], 1, 1e12)
    for surge in demand.surges:
        _indexes(f"{where}.demand.surges.position", [surge.position], pattern.stops)
        _within(f"{where}.demand.surges.share", [surge.share], 0, 1)
        _within(f"{where}.demand.surges.every_s", [surge.every_s], 1, MAX_TIME_S)
        _within(f"{where}.demand.surges.at_s", [surge.at_s], 0, MAX_TIME_S)
        _within(f"{where}.demand.surges.length_s", [surge.length_s], 0, surge.every_s)
    if pattern.running:
        _check_running(f"{where}.running", pattern.running, count)


def _check_running(where: str, running: Running, count: int) -> None:
    _within(f"{where}.first_hour", [running.first_hour], 0, MAX_TIME_S // 3600)
    if not running.run_s:
        raise NetworkError(f"{where}.run_s: needs at least one hour")
    for row in running.run_s:
        _one_per_stop(f"{where}.run_s", row, count)
        _within(f"{where}.run_s", row, 0, MAX_TIME_S)
    _one_per_stop(f"{where}.run_cv", running.run_cv, count)
    _within(f"{where}.run_cv", running.run_cv, *_OPERATIONS_RANGES["run_cv"])
    _within(f"{where}.dispatch_s", running.dispatch_s, -MAX_TIME_S, MAX_TIME_S)


def _check_timing(where: str, timing: Timing) -> None:
    _one_per_stop(f"{where}.departure_s", timing.departure_s, len(timing.arrival_s))
    _one_per_stop(f"{where}.stop_sequence", timing.stop_sequence, len(timing.arrival_s))
    times_s = [t for visit in zip(timing.arrival_s, timing.departure_s, strict=True) for t in visit]
    _within(f"{where} times", times_s, -MAX_TIME_S, MAX_TIME_S)
    _never_falling(f"{where} times", times_s)
    if timing.departure_s[:1] != (0,):
        raise NetworkError(f"{where}.departure_s: must begin with 0, since times count from there")
    _within(f"{where}.stop_sequence", timing.stop_sequence, 0, MAX_STOP_SEQUENCE)
    if any(a >= b for a, b in pairwise(timing.stop_sequence)):
        raise NetworkError(f"{where}.stop_sequence: must rise from stop to stop")


def _check_calendar(where: str, calendar: Calendar) -> None:
    _within(f"{where}.weekdays", calendar.weekdays, 0, 6)
    if (calendar.start is None) != (calendar.end is None):
        raise NetworkError(f"{where}: needs both start and end, or neither")
    if calendar.start and calendar.end and calendar.end < calendar.start:
        raise NetworkError(f"{where}: ends on {calendar.end}, before its start {calendar.start}")
    for day in (calendar.start, *calendar.added):
        if day and day < FIRST_DATE:
            raise NetworkError(f"{where}: {day} is before {FIRST_DATE}")
    if calendar.gaps:
        edges = [calendar.start or date.max, *chain(*calendar.gaps), calendar.end or date.min]
        if edges != sorted(edges) or edges[0] == edges[1] or edges[-2] == edges[-1]:
            raise NetworkError(f"{where}.gaps: must be in order, between start and end")


def _check_repeated_trips(network: Network) -> None:
    index, calendars = TripIndex(network), network.calendars
    clash = cache(lambda a, b: share_a_date(calendars[a], calendars[b]))
    by_calendars = {
        tuple(network.trips[trip].calendar for trip in trips): trip_id
        for trip_id in index
        if len(trips := index.versions(trip_id)) > 1
    }
    for used, trip_id in by_calendars.items():
        if any(clash(a, b) for a, b in combinations(used, 2)):
            raise NetworkError(f"trips: id {trip_id!r} is used {len(used)} times, on the same date")


def _check_trip(where: str, trip: Trip, network: Network) -> None:
    _indexes(f"{where}.pattern", [trip.pattern], network.patterns)
    _indexes(f"{where}.timing", [trip.timing], network.timings)
    _indexes(f"{where}.calendar", [trip.calendar], network.calendars)
    stop_count = len(network.patterns[trip.pattern].stops)
    _one_per_stop(f"{where}.timing", network.timings[trip.timing].arrival_s, stop_count)
    _within(f"{where}.start_s", [trip.start_s], 0, MAX_TIME_S)
    for name in ("left_out_s", "left_out_until_s"):
        if (time_s := getattr(trip, name)) is not None:
            _within(f"{where}.{name}", [time_s], 0, MAX_TIME_S)
    if duty := trip.duty:
        positions = [*duty.reliefs, *(each.position for each in duty.breaks)]
        _indexes(f"{where}.duty", positions, range(stop_count))
        _within(f"{where}.duty.breaks", [each.length_s for each in duty.breaks], 0, MAX_TIME_S)
    for i, window in enumerate(trip.frequencies):
        at = f"{where}.frequencies[{i}]"
        _within(at, [window.start_s, window.end_s], 0, MAX_TIME_S)
        _within(f"{at}.headway_s", [window.headway_s], MIN_HEADWAY_S, MAX_TIME_S)
        if window.end_s <= window.start_s:
            raise NetworkError(f"{at}: end_s must be after start_s")


def _check_settings(network: Network) -> None:
    for field in fields(network.operations):
        low, high = _OPERATIONS_RANGES.get(field.name, (0, 1))
        _within(f"operations.{field.name}", [getattr(network.operations, field.name)], low, high)
    holding = network.holding
    _within("holding.max_hold_s", [holding.max_hold_s], 0, 3600)
    _within("holding.wait_weight", [holding.wait_weight], 0, 100)
    _indexes("holding.control_stops", holding.control_stops or (), network.stops)
    for rule, constants in holding.rules.items():
        for name, value in constants.items():
            _within(f"holding.rules.{rule}.{name}", [value], -1e9, 1e9)
    if study := network.study:
        _within("study.start_s", [study.start_s], 0, MAX_TIME_S)
        _within("study.horizon_s", [study.horizon_s], 1, MAX_TIME_S)
        _within("study.demand_tail_s", [study.demand_tail_s], 0, MAX_TIME_S)


def _within(where: str, values: Iterable[float], low: float, high: float) -> None:
    for value in values:
        if not low <= value <= high:  # Also true of NaN.
            raise NetworkError(f"{where}: {value} is not between {low:,.0f} and {high:,.0f}")


def _indexes(where: str, indices: Iterable[int], parts: Sized) -> None:
    for index in indices:
        if not 0 <= index < len(parts):
            raise NetworkError(f"{where}: index {index} is not between 0 and {len(parts) - 1}")


def _one_per_stop(where: str, values: Sized, count: int) -> None:
    if len(values) != count:
        raise NetworkError(f"{where}: has {len(values)} values for {count} stops")


def _never_falling(where: str, values: Sequence[float]) -> None:
    for before, after in pairwise(values):
        if after < before:
            raise NetworkError(f"{where}: must never fall, but {after} follows {before}")
