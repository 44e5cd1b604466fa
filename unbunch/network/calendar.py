"""Service dates: which calendars run on a day, and when that day's clock starts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from math import ceil
from zoneinfo import ZoneInfo

from unbunch.errors import NetworkError
from unbunch.network.model import Calendar, Network, Span, Trip

SAMPLED_DAYS = 400
"""A calendar may run for decades, but a year from each start shows every kind of day."""
LONGEST_BREAK_DAYS = 7
REGULAR_DAYS = 14
"""Service is regular if it goes on this long, with at most `LONGEST_BREAK_DAYS` between dates."""
ONE_DAY = timedelta(1)
DATE_FORMATS = ["%Y-%m-%d", "%Y%m%d"]
"""Of a service date on the command line."""


def day_start_s(day: date, timezone: str) -> float:
    """POSIX time of a service day's second 0: noon minus 12 hours, also when clocks change."""
    return datetime.combine(day, time(12), ZoneInfo(timezone)).timestamp() - 12 * 3600


def runs_on(calendar: Calendar, day: date) -> bool:
    if day in calendar.added:
        return True
    if calendar.start is None or calendar.end is None or day in calendar.removed:
        return False
    return (
        calendar.start <= day <= calendar.end
        and day.weekday() in calendar.weekdays
        and not any(first <= day <= last for first, last in calendar.gaps)
    )


def weekly_spans(calendar: Calendar) -> list[Span]:
    """The stretches in which it runs on its weekdays."""
    if not (calendar.start and calendar.end and calendar.weekdays):
        return []
    firsts = [calendar.start, *(last + ONE_DAY for _, last in calendar.gaps)]
    lasts = [*(first - ONE_DAY for first, _ in calendar.gaps), calendar.end]
    return list(zip(firsts, lasts, strict=True))


def overlaps(these: Iterable[Span], those: Sequence[Span]) -> list[Span]:
    both = ((max(a[0], b[0]), min(a[1], b[1])) for a in these for b in those)
    return [(first, last) for first, last in both if first <= last]


def dates_in(spans: Iterable[Span]) -> Iterator[date]:
    for first, last in spans:
        yield from map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))


def share_a_date(a: Calendar, b: Calendar) -> bool:
    weekly = overlaps(weekly_spans(a), weekly_spans(b)) if set(a.weekdays) & set(b.weekdays) else []
    days = chain(a.added, b.added, dates_in(weekly))
    return any(runs_on(a, day) and runs_on(b, day) for day in days)


def days_from(calendar: Calendar, day: date) -> int:
    """How far a date is from the nearest stretch or single date of a calendar."""
    spans = [*weekly_spans(calendar), *zip(calendar.added, calendar.added, strict=True)]
    apart = (max((first - day).days, (day - last).days, 0) for first, last in spans)
    return min(apart, default=date.max.toordinal())


def calendars_on(network: Network, day: date) -> frozenset[int]:
    return frozenset(i for i, calendar in enumerate(network.calendars) if runs_on(calendar, day))


def service_span(network: Network) -> tuple[date, date]:
    """The first and last dates that the network's calendars name."""
    days = [day for c in network.calendars for day in (c.start, c.end, *c.added) if day]
    if not days:
        raise NetworkError(f"network {network.name!r} has no service dates")
    return min(days), max(days)


def effective_date(network: Network) -> date:
    """The first date of regular service, odd days before it aside, or the feed's start if later."""
    return max(_regular_span(network)[0], network.feed_start or date.min)


def expiry_date(network: Network) -> date:
    """The last date of regular service, whatever holidays follow, or the feed's end if sooner."""
    return min(_regular_span(network)[1], network.feed_end or date.max)


def _regular_span(network: Network) -> Span:
    spans = {(day, day) for calendar in network.calendars for day in calendar.added}
    spans |= {span for calendar in network.calendars for span in weekly_spans(calendar)}
    periods = joined(spans, LONGEST_BREAK_DAYS)
    regular = [(start, end) for start, end in periods if (end - start).days >= REGULAR_DAYS]
    periods = regular or periods or [service_span(network)]
    return periods[0][0], periods[-1][1]


def joined(spans: Iterable[Span], apart_days: int = 1) -> list[Span]:
    """In order, with those that are no further apart than this made one."""
    periods: list[Span] = []
    for start, end in sorted(spans):
        if periods and (start - periods[-1][1]).days <= apart_days:
            periods[-1] = periods[-1][0], max(end, periods[-1][1])
        else:
            periods.append((start, end))
    return periods


def ever_runs(calendar: Calendar) -> bool:
    return share_a_date(calendar, calendar)


def day_types(network: Network) -> dict[frozenset[int], list[date]]:
    """Dates with service, in order, grouped by the calendars that run on them."""
    days = {day for calendar in network.calendars for day in calendar.added}
    for span in {span for calendar in network.calendars for span in weekly_spans(calendar)}:
        days.update(islice(dates_in([span]), SAMPLED_DAYS))
    types: dict[frozenset[int], list[date]] = {}
    for day in sorted(days):
        if running := calendars_on(network, day):
            types.setdefault(running, []).append(day)
    return types


def departures(trip: Trip) -> list[tuple[float, bool]]:
    """Each run of a trip: its start, and whether that is a timetabled time or a nominal one."""
    if not trip.frequencies:
        return [(trip.start_s, True)]
    return [
        (window.start_s + n * window.headway_s, window.exact_times)
        for window in trip.frequencies
        for n in range(ceil((window.end_s - window.start_s) / window.headway_s))
    ]


def busiest_weekday(network: Network) -> date:
    """The first weekday with the most runs; a weekend day if no weekday has any."""
    runs: Counter[int] = Counter()
    for trip in network.trips:
        runs[trip.calendar] += len(departures(trip))
    ranked = [
        (day.weekday() >= 5, -total, day)
        for running, days in day_types(network).items()
        if (total := sum(runs[calendar] for calendar in running))
        for day in days
    ]
    if not ranked:
        raise NetworkError(f"no trip of network {network.name!r} runs on any date")
    return min(ranked)[2]


def gtfs_time(time_s: float) -> str:
    """A time of the service day, which may pass 24:00:00."""
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
