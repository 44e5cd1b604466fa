"""Fits the buses' times: each link's mean by hour, their spread, and how trips start."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from training.visit_calibration.matching import RecordedDay
from training.visit_calibration.means import shrunk_means, shrunk_ratios
from unbunch.arrays import Floats, Ints
from unbunch.network.demand import HOURS
from unbunch.network.model import Operations
from unbunch.network.running import dwell_s
from unbunch.network.timetable import LONGEST_HEADWAY_S, NO_RUN
from unbunch.scenarios.day import mean_run_s, usual_dwell_s
from unbunch.scenarios.scenario import Scenario

HOUR_RECORDS = 30.0
"""A link's own records at an hour weigh as much as its line's when there are this many."""
HIGHEST_CV = 1.5
STRETCH = 20
"""Links. The correlation is the one that gives their total time its observed variance."""
CORRELATIONS = np.linspace(-0.9, 0.95, 38)
DISPATCH_CLASSES = 20
FEWEST_STARTS = 10


@dataclass(frozen=True)
class LinkTimes:
    """The mean time to drive to each pattern stop, and how the recorded days differ from it."""

    run_s: Floats
    """By pattern stop and hour."""
    link: Ints
    """By pattern stop: those that come to one stop from one stop share a link."""
    mean_s: list[Floats]
    """By day and visit, as `residual_s` is."""
    residual_s: list[Floats]


def fit_links(days: Sequence[RecordedDay], simulated: Scenario) -> LinkTimes:
    """Each mean leans on its link's at all hours, its line's at that hour, and the timetable.

    The scenarios must already have the fitted riders and dwell, and no fitted run times.
    """
    layout, stops = simulated.network_index.layout, len(simulated.network.stops)
    pairs = np.where(layout.position > 0, np.roll(layout.stop, 1) * stops + layout.stop, -1)
    link, line = np.unique(pairs, return_inverse=True)[1], layout.line[layout.pattern]
    planned_s = _planned_s([simulated, *(day.scenario for day in days)])
    pattern_stop = np.concatenate([day.scenario.timetable.pattern_stop for day in days])
    hour = np.concatenate([_hour(day.scenario) for day in days])
    driven_s = np.concatenate([_driven_s(day) for day in days])

    # Timetables round a link's time to suit their timepoints, so only their level by hour is kept.
    hours, links = np.arange(HOURS), link.max() + 1
    trip_s = np.array([planned_s[layout.pattern == p].sum(axis=0) for p in range(len(layout.line))])
    level = (trip_s / trip_s.mean(axis=1, keepdims=True))[layout.pattern]
    prior_s = shrunk_means(link, planned_s.mean(axis=1), np.zeros(links), 1e-9)
    run_s = (
        level
        * shrunk_means(link[pattern_stop], driven_s / level[pattern_stop, hour], prior_s, 1.0)[
            link, None
        ]
    )
    run_s = np.maximum(run_s, 1.0)
    ones = np.ones((line.max() + 1) * HOURS)
    by_line = shrunk_ratios(
        line[pattern_stop] * HOURS + hour, driven_s, run_s[pattern_stop, hour], ones
    )
    run_s = run_s * by_line[line[:, None] * HOURS + hours]
    error_s, nothing = driven_s - run_s[pattern_stop, hour], np.zeros(links * HOURS)
    by_link = shrunk_means(link[pattern_stop] * HOURS + hour, error_s, nothing, HOUR_RECORDS)
    run_s = np.maximum(run_s + by_link[link[:, None] * HOURS + hours], 1.0)
    run_s[layout.position == 0] = 0.0
    ends = np.cumsum([len(day.time_s) for day in days])[:-1]
    mean_s = run_s[pattern_stop, hour]
    return LinkTimes(run_s, link, np.split(mean_s, ends), np.split(driven_s - mean_s, ends))


def _driven_s(day: RecordedDay) -> Floats:
    """A span's time less the dwell that the simulator will add, shared as its timetable is."""
    stops_s = np.where(day.wait_s == 0, _dwell_s(day), 0.0)  # A wait includes its dwell.
    driven_s = day.span_total(np.where(day.between, 0.0, day.span_s)) - day.within_spans(stops_s)
    return driven_s * day.span_share(mean_run_s(day.scenario))


def _dwell_s(day: RecordedDay) -> Floats:
    """By visit: as the simulator would have it for those riders."""
    counted_s = dwell_s(day.scenario.network.operations, day.boardings, day.alightings)
    return np.where(np.isnan(counted_s), usual_dwell_s(day.scenario), counted_s)


def _planned_s(scenarios: Sequence[Scenario]) -> Floats:
    """By pattern stop and hour: the timetable's. An hour with no trip takes the stop's mean."""
    pattern_stops = len(scenarios[0].network_index.pattern_stops)
    pattern_stop = np.concatenate([each.timetable.pattern_stop for each in scenarios])
    hour = np.concatenate([_hour(each) for each in scenarios])
    run_s = np.concatenate([mean_run_s(each) for each in scenarios])
    mean_s = np.repeat(shrunk_means(pattern_stop, run_s, np.ones(pattern_stops), 1e-9), HOURS)
    return shrunk_means(pattern_stop * HOURS + hour, run_s, mean_s, 1e-9).reshape(
        pattern_stops, HOURS
    )


def _hour(scenario: Scenario) -> Ints:
    return np.clip(scenario.timetable.arrival_s // 3600, 0, HOURS - 1).astype(int)


def fit_run_cv(days: Sequence[RecordedDay], links: LinkTimes) -> tuple[float, Floats]:
    """Over all links, and by pattern stop."""
    pattern_stop = np.concatenate([day.scenario.timetable.pattern_stop for day in days])
    squared = np.concatenate(list(map(_variance, days, links.mean_s, links.residual_s)))
    mean_s = np.concatenate(links.mean_s)
    known = ~np.isnan(squared)
    overall = max(squared[known].sum(), 0.0) / (mean_s[known] ** 2).sum()
    link, count = links.link[pattern_stop], links.link.max() + 1
    usual = shrunk_means(link, mean_s**2, np.ones(count), 1e-9)
    variance = shrunk_means(link, squared, overall * usual).clip(0.0) / np.maximum(usual, 1.0)
    return min(float(overall**0.5), HIGHEST_CV), np.minimum(variance**0.5, HIGHEST_CV)[links.link]


def _variance(day: RecordedDay, mean_s: Floats, residual_s: Floats) -> Floats:
    """By visit: this trip's estimate of the link's variance, in square seconds.

    The links of a span get the one CV that, with the assumed correlation, gives the span's
    variance. That is net of the chance in how many riders came to its uncounted stops (Poisson).
    """
    operations, spread = day.scenario.network.operations, day.spread
    chance = operations.board_s**2 * day.boardings + operations.alight_s**2 * day.alightings
    chance = day.span_total(np.where(day.estimated, np.nan_to_num(chance), 0.0))
    products = mean_s**2
    for lag in range(1, min(np.bincount(day.span).max(), STRETCH)):
        pair = mean_s * np.roll(mean_s, lag) * (day.span == np.roll(day.span, lag))
        products = products + 2 * operations.run_correlation**lag * pair
    cv_squared = (day.span_total(residual_s) ** 2 - chance) / day.span_total(products).clip(1e-9)
    return np.where(spread, cv_squared * mean_s**2, residual_s**2)


def fit_correlations(
    operations: Operations, days: Sequence[RecordedDay], links: LinkTimes
) -> Operations:
    """From the differences between one bus and the next, which are what change a headway."""
    apart = together = stretches = 0.0
    by_lag = np.zeros(STRETCH)
    for ahead_s, behind_s in _successive(days, links):
        known = ~np.isnan(ahead_s - behind_s)
        difference_s = np.where(known, ahead_s - behind_s, 0.0)
        apart += (difference_s**2).sum()
        together += (ahead_s**2 + behind_s**2)[known].sum()
        sd_s = known * np.sqrt((difference_s**2).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
        for first in range(0, known.shape[1], STRETCH):
            stretches += (difference_s[:, first : first + STRETCH].sum(axis=1) ** 2).sum()
            part = sd_s[:, first : first + STRETCH]
            for lag in range(part.shape[1]):
                by_lag[lag] += (2 if lag else 1) * (part[:, lag:] * part[:, : -lag or None]).sum()
    if not apart:
        return operations
    implied = CORRELATIONS[:, None] ** np.arange(STRETCH) @ by_lag
    correlation = round(float(CORRELATIONS[np.abs(implied - stretches).argmin()]), 2)
    hidden = any(day.between.any() for day in days)  # Timepoints do not show a link by itself.
    return replace(
        operations,
        run_correlation=operations.run_correlation if hidden else correlation,
        traffic_share=round(float(np.clip(1 - apart / together, 0.0, 0.9)), 2),
    )


def _successive(days: Sequence[RecordedDay], links: LinkTimes) -> Iterator[tuple[Floats, Floats]]:
    """For each pattern: the residuals of buses, and of the next, by pair and position."""
    pairs: dict[int, list[tuple[Floats, Floats]]] = {}
    for day, residual_s in zip(days, links.residual_s, strict=True):
        timetable, has_record = day.scenario.timetable, day.has_record
        for pattern in np.unique(timetable.pattern[has_record]).tolist():
            runs = np.flatnonzero(has_record & (timetable.pattern == pattern))
            positions = np.arange(len(day.scenario.network.patterns[pattern].stops))
            table = residual_s[timetable.first_visit[runs, None] + positions]
            close = np.diff(timetable.start_s[runs]) <= LONGEST_HEADWAY_S
            pairs.setdefault(pattern, []).append((table[:-1][close], table[1:][close]))
    for own in pairs.values():
        yield np.concatenate([ahead for ahead, _ in own]), np.concatenate([b for _, b in own])


def fit_min_layover_s(days: Sequence[RecordedDay], default_s: float) -> float:
    """The median turnaround of buses that came in too late for their next trip."""
    turned_s = []
    for day in days:
        timetable, (free_s, left_s) = day.scenario.timetable, _turnarounds(day)
        hurried = (free_s > timetable.start_s) & ~timetable.through[timetable.previous]
        turned_s += (left_s - free_s)[hurried & (left_s >= free_s)].tolist()
    return round(float(np.median(turned_s))) if len(turned_s) >= FEWEST_STARTS else default_s


def fit_dispatch_s(days: Sequence[RecordedDay], min_layover_s: float) -> list[tuple[float, ...]]:
    """By line: delays that are equally likely, or none. A line with few starts takes all lines'.

    Buses that their previous trip may have held up are left out, since the simulator adds that.
    It adds a late bus's boarding too. An early start is below 0.
    """
    delays_s, lines = [], []
    for day in days:
        timetable, (free_s, left_s) = day.scenario.timetable, _turnarounds(day)
        free = (timetable.previous == NO_RUN) | (free_s + min_layover_s <= timetable.start_s)
        free &= timetable.timetabled & ~np.isnan(left_s)
        late_s, boarding_s = left_s - timetable.start_s, _dwell_s(day)[timetable.first_visit[:-1]]
        delays_s.append((late_s - np.clip(late_s, 0.0, boarding_s))[free])
        lines.append(day.scenario.network_index.layout.line[timetable.pattern[free]])
    delay_s, line = np.concatenate(delays_s), np.concatenate(lines)
    return [
        _classes(delay_s[line == each]) or _classes(delay_s)
        for each in range(len(days[0].scenario.network_index.layout.lines))
    ]


def _turnarounds(day: RecordedDay) -> tuple[Floats, Floats]:
    """By run: when its bus ended the trip before, and when it left but for a hold. Or NaN."""
    timetable = day.scenario.timetable
    ended_s = day.time_s[timetable.first_visit[1:] - 1]
    free_s = np.where(timetable.previous == NO_RUN, np.nan, ended_s[timetable.previous])
    return free_s, (day.time_s - day.held_s)[timetable.first_visit[:-1]]


def _classes(delay_s: Floats) -> tuple[float, ...]:
    if len(delay_s) < FEWEST_STARTS:
        return ()
    classes = np.sort(delay_s).repeat(DISPATCH_CLASSES).reshape(DISPATCH_CLASSES, -1)
    return tuple(classes.mean(axis=1).round().tolist())
