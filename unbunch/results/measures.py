"""The figures by which a simulated day is judged."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.network.layout import NO_PLATFORM
from unbunch.results.objective import COUNTED_HOLD_S, objective_for
from unbunch.results.trace import Trace
from unbunch.scenarios.day import Day
from unbunch.scenarios.scenario import Scenario

BUNCHED_SHARE = 0.25
"""A bus is bunched when its headway is under this share of the scheduled one."""
GAP_HEADWAYS = 2.0
"""A gap is a headway of over this many scheduled ones."""
EARLY_S, LATE_S = 120.0, 420.0
"""A departure from a timepoint is on time up to this far on each side of the timetable."""
LATE_START_S = 300.0
LEAST_HOLD_S = 0.5
"""A shorter hold counts as none."""
BREAK_S = 3600.0
"""A gap this much longer than the scheduled headway is a break in service."""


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


def measure(scenario: Scenario, trace: Trace) -> Measures:
    timetable, ledger, end_s = scenario.timetable, trace.ledger, scenario.end_s
    started, finished = ledger.started(end_s), ledger.finished(end_s)
    visits, headway_s = _headways(scenario, trace.departure_s)
    bunched = np.zeros(len(timetable.run), dtype=np.bool_)
    bunched[visits] = headway_s < BUNCHED_SHARE * timetable.mean_headway_s[visits]
    control = np.array([stop.control for stop in scenario.network_index.pattern_stops])[
        timetable.pattern_stop
    ]
    departed, first_visits = ~np.isnan(trace.departure_s), timetable.first_visit[:-1]
    hold_s = np.abs(trace.hold_s[control & departed])
    holds = np.count_nonzero(np.abs(trace.hold_s[departed]) >= COUNTED_HOLD_S)
    # Where the timetable itself leaves a long wait, a bus that keeps to it makes no gap.
    scheduled_s = np.maximum(timetable.mean_headway_s, timetable.forward_target_s)[visits]
    on_time_share, late_start_share = _punctuality(scenario, trace.departure_s)
    # A trip that the day's end cuts short counts as far as it got.
    driven_s = np.fmax.reduceat(trace.arrival_s, first_visits) - trace.departure_s[first_visits]
    trip_s = trace.arrival_s[timetable.first_visit[1:] - 1] - trace.departure_s[first_visits]
    network = scenario.network
    capacity = np.array([network.routes[pattern.route].capacity for pattern in network.patterns])
    full = trace.load >= capacity[timetable.pattern[timetable.run]]
    return Measures(
        y_s=ledger.y_s(end_s, network.holding.wait_weight),
        wait_s=ledger.waiting_s(end_s) / max(started, 1),
        ride_s=ledger.riding_s(end_s) / max(started, 1),
        riders=started,
        completion=finished / started if started else 1.0,
        unfinished=started - finished,
        headway_cv=_mean(headway_cv_by_platform(scenario, trace.departure_s)),
        excess_wait_s=_implied_wait_s(scenario, trace.departure_s)
        - _implied_wait_s(scenario, timetable.departure_s),
        bunching_events=int(np.count_nonzero(bunched[1:] & ~bunched[:-1]) + bunched[0]),
        decisions=len(hold_s),
        mean_hold_s=_mean(hold_s),
        zero_hold_share=_mean((hold_s < LEAST_HOLD_S).astype(float)),
        trip_s=_mean(trip_s),
        full_trips=len(np.unique(timetable.run[full])),
        holds_per_trip=int(holds) / max(int(departed[first_visits].sum()), 1),
        on_time_share=on_time_share,
        late_start_share=late_start_share,
        bunched_share=_share(bunched[visits]) or 0.0,
        gap_share=_share(headway_s > GAP_HEADWAYS * scheduled_s) or 0.0,
        bus_hours=float(driven_s[driven_s > 0].sum()) / 3600,
    )


def _punctuality(scenario: Scenario, departure_s: Floats) -> tuple[float | None, float | None]:
    """The shares of timepoint departures that were on time, and of starts that were late."""
    timetable, layout = scenario.timetable, scenario.network_index.layout
    is_timepoint = np.zeros(len(layout.stop), dtype=np.bool_)
    for pattern, positions in enumerate(scenario.network_index.timepoints):
        is_timepoint[layout.first_pattern_stop[pattern] + positions] = True
    late_s = departure_s - timetable.departure_s
    judged = timetable.timetabled[timetable.run] & ~np.isnan(late_s)
    at_timepoint_s = late_s[judged & is_timepoint[timetable.pattern_stop]]
    at_start_s = late_s[judged & (layout.position[timetable.pattern_stop] == 0)]
    on_time = (at_timepoint_s >= -EARLY_S) & (at_timepoint_s <= LATE_S)
    return _share(on_time), _share(at_start_s > LATE_START_S)


def headway_cv_by_platform(scenario: Scenario, departure_s: Floats) -> Floats:
    """NaN with under two headways. Each is scaled by the scheduled mean at its time of day."""
    visits, headway_s = _headways(scenario, departure_s)
    platform = scenario.network_index.layout.platform[scenario.timetable.pattern_stop[visits]]
    ratio = headway_s / scenario.timetable.mean_headway_s[visits]
    count, total, squares = (
        np.bincount(platform, ratio**power, scenario.network_index.layout.platforms)
        for power in range(3)
    )
    cv = np.sqrt(np.maximum(count * squares / np.maximum(total, 1e-9) ** 2 - 1.0, 0.0))
    return np.where(count >= 2, cv, np.nan)


def _headways(scenario: Scenario, departure_s: Floats) -> tuple[Ints, Floats]:
    """The visits that had a leader, and the gap to it. Breaks in service are left out."""
    timetable = scenario.timetable
    platform = scenario.network_index.layout.platform[timetable.pattern_stop]
    order = np.lexsort((departure_s, platform))
    order = order[(platform[order] != NO_PLATFORM) & ~np.isnan(departure_s[order])]
    visits, headway_s = order[1:], np.diff(departure_s[order])
    unbroken = headway_s < BREAK_S + timetable.mean_headway_s[visits]
    keep = (np.diff(platform[order]) == 0) & unbroken
    return visits[keep], headway_s[keep]


def _implied_wait_s(scenario: Scenario, departure_s: Floats) -> float:
    """Σ λ h² / 2 Σ λ h: the wait of riders who come at random and keep to one line."""
    timetable = scenario.timetable
    visits, headway_s = _headways(scenario, departure_s)
    boarding = np.array([stop.boarding for stop in scenario.network_index.pattern_stops])[
        timetable.pattern_stop[visits]
    ]
    rate = timetable.riders[timetable.run[visits]] * boarding / timetable.mean_headway_s[visits]
    return float((rate * headway_s**2).sum() / max(2.0 * (rate * headway_s).sum(), 1e-9))


def _share(flags: Flags) -> float | None:
    return float(flags.mean()) if len(flags) else None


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
    return Episode(result, trace.arrival_s, trace.departure_s, trace.hold_s)
