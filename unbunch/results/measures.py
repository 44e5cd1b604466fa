"""The figures by which a simulated day is judged."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from unbunch.arrays import Floats
from unbunch.network.layout import NO_PLATFORM
from unbunch.network.spacing import SPACING
from unbunch.results import headways
from unbunch.results.objective import COUNTED_HOLD_S, objective_for
from unbunch.results.trace import Trace
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Scenario

LEAST_HOLD_S = 0.5
"""A shorter hold counts as none."""


@dataclass(frozen=True)
class Measures:
    """Times of riders are means over all who started a journey."""

    y_s: float
    wait_s: float
    ride_s: float
    riders: int
    completion: float
    unfinished: int
    headway_cv: float
    """The mean over platforms."""
    excess_wait_s: float
    """The mean wait that the headways imply, less the timetable's."""
    bunching_events: int
    """How often a bus left a stop bunched, having left the one before unbunched."""
    decisions: int
    """Visits to control stops."""
    mean_hold_s: float
    """An early departure counts by its size, here and in the other measures of holds."""
    zero_hold_share: float
    trip_s: float
    """The mean duration of completed trips."""
    full_trips: int
    """Trips on which the bus filled."""
    holds_per_trip: float = 0.0
    """With changed departures from terminals, over the trips that ran."""
    on_time_share: float | None = None
    """Of departures from timepoints. None, like `late_start_share`, with no timetabled trip."""
    late_start_share: float | None = None
    bunched_share: float = 0.0
    """Of headways, as is `gap_share`."""
    gap_share: float = 0.0
    bus_hours: float = 0.0
    """Between terminals. A wait at one is left out: it uses up layover that is paid for anyway."""
    relief_late_s: float | None = None
    """The mean, where a driver is relieved or a block ends. An early bus counts as on time."""
    missed_connections: int | None = None
    """Timed transfers that left before the feeder's riders could change. None with no such pair."""


def measure(scenario: Scenario, trace: Trace) -> Measures:
    timetable, ledger, end_s = scenario.timetable, trace.ledger, scenario.end_s
    started, finished = ledger.started(end_s), ledger.finished(end_s)
    terms = tally_day(scenario, trace.departure_s)
    figures, bunched = service_figures(terms), terms.bunched
    control = np.array([stop.control for stop in scenario.network_index.pattern_stops])[
        timetable.pattern_stop
    ]
    departed, first_visits = ~np.isnan(trace.departure_s), timetable.first_visit[:-1]
    hold_s = np.abs(trace.hold_s[control & departed])
    holds = np.count_nonzero(np.abs(trace.hold_s[departed]) >= COUNTED_HOLD_S)
    # A trip that the day's end cuts short counts as far as it got.
    driven_s = np.fmax.reduceat(trace.arrival_s, first_visits) - trace.departure_s[first_visits]
    trip_s = trace.arrival_s[timetable.first_visit[1:] - 1] - trace.departure_s[first_visits]
    network = scenario.network
    capacity = np.array([network.routes[pattern.route].capacity for pattern in network.patterns])
    full = trace.load >= capacity[timetable.pattern[timetable.run]]
    relief_late_s = (trace.arrival_s - timetable.arrival_s)[timetable.relief]
    return Measures(
        y_s=ledger.y_s(end_s, network.holding.wait_weight),
        wait_s=ledger.waiting_s(end_s) / max(started, 1),
        ride_s=ledger.riding_s(end_s) / max(started, 1),
        riders=started,
        completion=finished / started if started else 1.0,
        unfinished=started - finished,
        headway_cv=_mean(headway_cv_by_platform(scenario, terms)),
        excess_wait_s=figures["excess_wait_s"] or 0.0,
        bunching_events=int(np.count_nonzero(bunched[1:] & ~bunched[:-1]) + bunched[0]),
        decisions=len(hold_s),
        mean_hold_s=_mean(hold_s),
        zero_hold_share=_mean((hold_s < LEAST_HOLD_S).astype(float)),
        trip_s=_mean(trip_s),
        full_trips=len(np.unique(timetable.run[full])),
        holds_per_trip=int(holds) / max(int(departed[first_visits].sum()), 1),
        on_time_share=figures["on_time_share"],
        late_start_share=figures["late_start_share"],
        bunched_share=figures["bunched_share"] or 0.0,
        gap_share=figures["gap_share"] or 0.0,
        bus_hours=float(driven_s[driven_s > 0].sum()) / 3600,
        relief_late_s=_mean(relief_late_s.clip(0.0)) if len(relief_late_s) else None,
        missed_connections=_missed_connections(scenario, trace),
    )


def _missed_connections(scenario: Scenario, trace: Trace) -> int | None:
    """Of those for which both buses came."""
    if not (connections := scenario.timetable.connections):
        return None
    came_s, left_s = trace.arrival_s, trace.departure_s
    return sum(
        bool(left_s[each.onward_visit] < came_s[each.feeder_visit] + each.change_s)
        for each in connections
    )


def tally_day(scenario: Scenario, departure_s: Floats) -> headways.Tally:
    """`departure_s` is by the timetable's visits, and NaN where no bus came."""
    timetable, tables = scenario.timetable, scenario.network_index
    layout, at, every = tables.layout, timetable.pattern_stop, np.ones(len(departure_s), np.bool_)
    boarding = np.array([stop.boarding for stop in tables.pattern_stops])
    late_s = departure_s - timetable.departure_s
    visits = headways.VisitTable(
        queue=layout.platform[at],
        time_s=departure_s,
        known=every,
        scheduled_s=timetable.departure_s,
        extra=~every,
        planned=every,
        mean_headway_s=timetable.mean_headway_s,
        target_s=timetable.forward_target_s,
        riders=timetable.riders[timetable.run] * boarding[at],
        late_s=np.where(timetable.timetabled[timetable.run], late_s, np.nan),
        timepoint=headways.timepoint_flags(layout, tables.timepoints)[at],
        first=layout.position[at] == 0,
    )
    windows_s = np.array([(each.on_time_from_s, each.on_time_until_s) for each in tables.limits])
    from_s, until_s = windows_s[layout.line[layout.pattern][at]].T
    return headways.tally(visits, headways.find_headways(visits), SPACING, (from_s, until_s))


def service_figures(terms: headways.Tally) -> dict[str, float | None]:
    """The waits, and the shares of bunches, gaps and punctual buses. None with nothing to go on."""
    with np.errstate(invalid="ignore"):
        figures = headways.measures(lambda term: getattr(terms, term).sum())
    return {name: None if np.isnan(value) else float(value) for name, value in figures.items()}


def headway_cv_by_platform(scenario: Scenario, terms: headways.Tally) -> Floats:
    """NaN with under two headways."""
    layout = scenario.network_index.layout
    platform = layout.platform[scenario.timetable.pattern_stop]
    boards = platform != NO_PLATFORM

    def total(term: str) -> Floats:
        values = getattr(terms, term)[boards]
        return np.bincount(platform[boards], values, layout.platforms).astype(np.float64)

    with np.errstate(invalid="ignore"):
        return np.where(total("headways") >= 2, headways.headway_cv(total), np.nan)


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else 0.0


@dataclass(frozen=True)
class Episode:
    """The arrays are the trace's, by the timetable's visits."""

    result: dict[str, Any]
    """Plain JSON, as `results.json` lists it."""
    arrival_s: Floats
    departure_s: Floats
    hold_s: Floats


def record_episode(model: str, day: Day, trace: Trace, **extra: Any) -> Episode:
    """`model` is as the user named it. A block is named by its seed."""
    names = {"model": model, "block": day.seed, "demand": day.conditions.demand}
    measures = measure(day.scenario, trace)
    objective_s = objective_for(day.scenario).value_s(measures.y_s, trace.departure_s, trace.hold_s)
    result = names | asdict(measures) | {"objective": objective_s} | extra
    # Copies, or an episode would keep the whole of its simulation's tables alive.
    return Episode(result, trace.arrival_s.copy(), trace.departure_s.copy(), trace.hold_s.copy())
