"""Says what an import found, repaired and assumed, and where holding is likely to pay."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from statistics import median_high

from unbunch.gtfs.notes import Note
from unbunch.gtfs.transfers import MAX_WALK_M
from unbunch.network.assumed_demand import PEAK_LOAD_SHARE
from unbunch.network.calendar import (
    busiest_weekday,
    calendars_on,
    departures,
    effective_date,
    expiry_date,
    service_span,
)
from unbunch.network.checks import run_count
from unbunch.network.model import Network, Span
from unbunch.network.timepoints import SPACING_S, marked_lines, timepoints
from unbunch.terminal import printable

BUSY_HEADWAY_S = 12 * 60
"""Up to about this headway, riders come without looking at the timetable."""
PEAK_HOURS = 2
"""Long enough that a burst of school buses does not make a route frequent."""
MAX_LISTED_LINES = 40
"""Of those with chosen timepoints. The lines with the most runs are listed."""


def summarise(
    network: Network,
    notes: Sequence[Note],
    today: date,
    dates: Sequence[tuple[Path, Sequence[Span]]] = (),
    carried: Sequence[str] = (),
) -> str:
    """`dates` are those of each version, and `carried` says what an earlier network gave."""
    sections = [
        _found(network),
        *([_versions(dates)] if dates else []),
        _repaired(notes),
        iter(["Carried over", *carried]) if carried else _assumed(network),
        _timepoints(network),
        _frequent(network),
    ]
    text = "\n\n".join(map(_indented, sections))
    first, last = effective_date(network), expiry_date(network)
    if last < today:
        why = ", the feed_end_date in feed_info.txt" * (last == network.feed_end)
        text += (
            f"\n\nWarning: the calendar expired on {last}{why}. Live service needs a newer feed."
        )
    elif today < first:
        text += f"\n\nWarning: the calendar does not start until {first}."
    return text


def summarise_inferred(network: Network, inferred: Sequence[str]) -> str:
    """For a network that was made from records."""
    sections = [
        _found(network),
        iter(["Inferred", "distances: from running times, for want of coordinates", *inferred]),
        _assumed(network),
        _frequent(network),
    ]
    return "\n\n".join(map(_indented, sections))


def describe_notes(notes: Sequence[Note]) -> str:
    """The part of the summary that says what was repaired, left out or doubted."""
    return _indented(_repaired(notes))


def _indented(section: Iterator[str]) -> str:
    return "\n  ".join(map(printable, section))


def peak_headways_s(network: Network, day: date) -> dict[int, float]:
    """By route: the mean headway at a typical stop, in its busier direction's busiest hours."""
    running = calendars_on(network, day)
    starts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for trip in network.trips:
        if trip.calendar in running:
            starts[trip.pattern].update(int(start_s // 3600) for start_s, _ in departures(trip))
    lines: dict[tuple[int, int | None], dict[int, Counter[int]]] = {}
    for index, by_hour in starts.items():
        pattern = network.patterns[index]
        line = lines.setdefault((pattern.route, pattern.direction_id), {})
        for stop in set(pattern.stops[:-1]):
            line.setdefault(stop, Counter()).update(by_hour)
    headways_s: dict[int, float] = {}
    for (route, _), line in lines.items():
        buses = median_high(
            max(sum(by_hour[hour + later] for later in range(PEAK_HOURS)) for hour in by_hour)
            for by_hour in line.values()
        )
        headway_s = PEAK_HOURS * 3600 / buses
        headways_s[route] = min(headway_s, headways_s.get(route, headway_s))
    return headways_s


def _found(network: Network) -> Iterator[str]:
    first, last = service_span(network)
    trips, patterns = network.trips, network.patterns
    blocks = {trip.block_id for trip in trips} - {None}
    yield f"Found {network.name} ({network.timezone}), with service from {first} to {last}"
    yield f"routes: {len(network.routes):,}"
    yield f"stops: {len(network.stops):,} (walks between them: {len(network.transfers):,})"
    yield f"stop patterns: {len(patterns):,} (loops: {sum(p.loop for p in patterns):,})"
    yield f"trips: {len(trips):,} (by frequency: {sum(bool(t.frequencies) for t in trips):,})"
    yield f"blocks: {len(blocks):,}"
    if timed := sum(rule.waits for rule in network.timed_transfers):
        yield f"timed transfers: {timed:,}"
    if duties := [trip.duty for trip in trips if trip.duty]:
        reliefs, breaks = sum(len(d.reliefs) for d in duties), sum(len(d.breaks) for d in duties)
        yield f"trips with duties: {len(duties):,} (reliefs: {reliefs:,}, breaks: {breaks:,})"


def _versions(dates: Sequence[tuple[Path, Sequence[Span]]]) -> Iterator[str]:
    yield "Dates of each version"
    for path, spans in sorted(dates, key=lambda each: list(each[1])):
        yield f"{path}: {', '.join(f'{first} to {last}' for first, last in spans) or 'none'}"


def _repaired(notes: Sequence[Note]) -> Iterator[str]:
    yield "Repaired, left out or in doubt" if notes else "Nothing needed repair"
    for note in notes:
        yield str(note)
        yield from (f"  {line}" for line in note.details())


def _assumed(network: Network) -> Iterator[str]:
    capacities = " or ".join(map(str, sorted({route.capacity for route in network.routes})))
    operations = network.operations
    why = ", since GTFS does not say" * network.located
    yield f"Assumed{why} (edit the network file to change these)"
    yield f"capacity: {capacities} riders"
    yield f"demand: even over stops, filling {PEAK_LOAD_SHARE:.0%} of a bus at 7-9 and 16-18 h"
    yield f"dwell: {operations.dwell_in_words()}"
    yield f"run times: vary by {operations.run_cv:.0%} from stop to stop"
    if network.located:
        yield f"transfers: also to other routes' stops within {MAX_WALK_M:.0f} m"


def _timepoints(network: Network) -> Iterator[str]:
    marked, positions = marked_lines(network), timepoints(network)
    runs: defaultdict[tuple[int, int | None], Counter[int]] = defaultdict(Counter)
    for trip in network.trips:
        pattern = network.patterns[trip.pattern]
        runs[pattern.route, pattern.direction_id][trip.pattern] += run_count(trip)
    chosen = sorted(runs.keys() - marked, key=lambda line: (line[0], line[1] or 0, line[1] is None))
    if not chosen:
        yield "Timepoints came from the feed"
        return
    yield (
        f"Timepoints were chosen, about {SPACING_S / 60:.0f} min apart, "
        "where the feed marks none or nearly all of a line's stops"
    )
    listed = set(sorted(chosen, key=lambda line: -runs[line].total())[:MAX_LISTED_LINES])
    for route, direction_id in filter(listed.__contains__, chosen):
        stops = dict.fromkeys(
            network.stops[network.patterns[index].stops[position]]
            for index, _ in runs[route, direction_id].most_common()
            for position in positions[index]
        )
        direction = "" if direction_id is None else f", direction {direction_id}"
        names = "; ".join(f"{stop.name} ({stop.id})" for stop in stops)
        yield f"route {network.routes[route].id}{direction}: {names}"
    if unlisted := len(chosen) - len(listed):
        yield f"lines with fewer trips, not listed: {unlisted:,} (import with --route to see them)"
    if marked:
        yield f"other lines, whose timepoints came from the feed: {len(marked):,}"


def _frequent(network: Network) -> Iterator[str]:
    day = busiest_weekday(network)
    ranked = sorted((h, route) for route, h in peak_headways_s(network, day).items())
    frequent = [(h, route) for h, route in ranked if h <= BUSY_HEADWAY_S]
    yield (
        f"Frequent enough to gain from holding: {len(frequent)} of {len(network.routes)} routes "
        f"(peak headway up to {BUSY_HEADWAY_S // 60} min on {day})"
    )
    for headway_s, index in frequent:
        route = network.routes[index]
        yield f"{route.id}: every {headway_s / 60:.1f} min ({route.name})"
    if not frequent:
        headway_s, index = ranked[0]
        yield f"the closest is {network.routes[index].id}, every {headway_s / 60:.1f} min"
