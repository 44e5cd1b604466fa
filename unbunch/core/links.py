"""Learns each link of a line from the buses that drive it, for `forecast.py` to read.

A link runs from leaving one stop until the bus is able to leave the next. A bus's *surprise* there
is how much longer it took than usual. Surprises move the link's mean slowly, and the forecast for
the next few buses quickly. The constants were chosen on recorded visits of Chicago's route 20.
"""

from math import sqrt

from unbunch.core.kernel import clip, kernel
from unbunch.core.tables import LINE_MEMORY, NONE, Fleet, Line, Run

MOST_BUSES = 50.0
"""A link's mean forgets over about this many buses."""
RECENT_WEIGHT, RECENT_SHARE = 0.2, 0.45
"""Each surprise weighs so much in the link's recent ones, and so much of those will last."""
ORDINARY_S, ORDINARY_SHARE = 60.0, 0.5
"""A larger surprise, beyond this share of the link, is believed only when the next bus has it too:
one is a breakdown or a wheelchair, and two are a jam."""
OWN_MEMORY_S, OWN_PRIOR_S = 1000.0, 1300.0
"""A bus's pace is from about so much of its driving, beside so much at the usual pace."""
GAP_MEMORY, GAP_PRIOR_S = 0.9995, 10_000.0
"""How much a long gap slows a line's buses is a slope, shrunk by so much driving with none."""
FASTEST_PACE = 0.5
"""No bus covers a stretch in less than this share of its time."""
SPREAD_WEIGHT, SLIP_LINK_S = 0.01, 80.0
"""An overdue bus has about the standard deviation of this much driving still to go."""
DWELL_PRIOR, LONGEST_DWELL_S = 2.0, 90.0
"""The dwell that riders explain counts as so many buses. More beyond it is no dwell."""
HOLD_WEIGHT = 0.2
"""Of each bus, in a stop's likely hold."""
LEAST_HOLD_S = 0.5


@kernel
def learn_stretch(fleet: Fleet, run: Run, start: int, end: int, taken_s: float) -> None:
    """Where stops went unreported, its links share the surprise as they do the expected time."""
    visits, visit = fleet.visits, run.first_visit
    links, first = fleet.links, run.first_pattern_stop
    if visits.last_wait[visit + end - 1] > start:
        return
    expected_s = usual_s = visits.expected_s[visit + end] - visits.expected_s[visit + start]
    for at in range(start + 1, end + 1):
        if visits.skipped[visit + at] or visits.skipped[visit + at - 1]:
            return
        usual_s += links.mean_s[first + at]
        taken_s -= visits.held_s[visit + at] if at < end else 0.0
    usual_s = max(usual_s, 0.0)
    surprise_s, most_s = taken_s - usual_s, ORDINARY_S + ORDINARY_SHARE * usual_s
    for at in range(start + 1, end + 1):
        link_s = visits.expected_s[visit + at] - visits.expected_s[visit + at - 1]
        share = (link_s + 1.0) / (expected_s + end - start)
        _learn_link(fleet, first + at, share * surprise_s, share * most_s)
    if start > 0:  # The time at which a bus leaves its terminal is often misreported.
        line = fleet.lines[run.line]
        _learn_spread(line, surprise_s, usual_s)
        _learn_pace(line, run, clip(surprise_s, -most_s, most_s), usual_s)


@kernel
def _learn_spread(line: Line, surprise_s: float, usual_s: float) -> None:
    surprise_s = clip(surprise_s, -usual_s, 2.0 * usual_s + ORDINARY_S)
    squared_s = surprise_s * surprise_s / max(usual_s, 30.0)
    line.variance_s += (1.0 - LINE_MEMORY) * (squared_s - line.variance_s)
    line.spread_s += SPREAD_WEIGHT * (squared_s - line.spread_s)
    line.slip_s = sqrt(SLIP_LINK_S * line.spread_s)


@kernel
def _learn_pace(line: Line, run: Run, surprise_s: float, usual_s: float) -> None:
    """A bus goes on as it has lately, and slower yet with more riders than usual to take on."""
    crowding = run.gap_ratio - 1.0
    unexplained_s = surprise_s - usual_s * run.surprise_s / (run.driven_s + OWN_PRIOR_S)
    line.crowded_s = GAP_MEMORY * line.crowded_s + crowding * unexplained_s
    line.crowding_s = GAP_MEMORY * line.crowding_s + crowding * crowding * usual_s
    kept = OWN_MEMORY_S / (OWN_MEMORY_S + usual_s)
    run.surprise_s = kept * run.surprise_s + surprise_s
    run.driven_s = kept * run.driven_s + usual_s
    own = run.surprise_s / (run.driven_s + OWN_PRIOR_S)
    slowing = max(line.crowded_s, 0.0) / (line.crowding_s + GAP_PRIOR_S)
    run.pace = clip(1.0 + own + slowing * crowding, FASTEST_PACE, 2.0)


@kernel
def _learn_link(fleet: Fleet, stop: int, surprise_s: float, most_s: float) -> None:
    links, twin = fleet.links, stop
    ordinary_s = clip(surprise_s, -most_s, most_s)
    large_s = surprise_s if surprise_s > most_s else 0.0
    while True:
        here = fleet.pattern_stops[twin]
        buses = links.buses[twin] = min(links.buses[twin] + 1.0, MOST_BUSES)
        step_s = ordinary_s / (buses + here.prior_buses)
        mean_s = links.mean_s[twin] = links.mean_s[twin] + step_s
        recent_s = links.recent_s[twin] + RECENT_WEIGHT * (ordinary_s - links.recent_s[twin])
        jam_s = min(large_s - step_s, links.large_s[twin])
        links.recent_s[twin], links.large_s[twin] = recent_s, large_s - step_s if large_s else 0.0
        lasting_s = jam_s if large_s and jam_s > 0 else RECENT_SHARE * recent_s
        _set_gain(fleet, twin, mean_s + lasting_s + links.hold_s[twin])
        twin = here.twin
        if twin == stop:
            return


@kernel
def learn_dwell(fleet: Fleet, stop: int, error_s: float) -> None:
    """From how much longer a bus took to be ready than was expected when it arrived."""
    links, twin = fleet.links, stop
    while True:
        weight = 1.0 / (max(links.buses[twin], 1.0) + DWELL_PRIOR)
        links.dwell_s[twin] += weight * min(error_s, LONGEST_DWELL_S)
        twin = fleet.pattern_stops[twin].twin
        if twin == stop:
            return


@kernel
def learn_hold(fleet: Fleet, stop: int, stood_s: float) -> None:
    """From how long a bus that has left a control stop stood there on advice."""
    links, twin = fleet.links, stop
    if stood_s == 0 and links.hold_s[stop] == 0:
        return
    while True:
        links.common_hold_s[twin] = min(stood_s, links.last_hold_s[twin])
        links.last_hold_s[twin] = stood_s
        hold_s = links.hold_s[twin] + HOLD_WEIGHT * (stood_s - links.hold_s[twin])
        _set_hold(fleet, twin, hold_s if stood_s > 0 or hold_s >= LEAST_HOLD_S else 0.0)
        twin = fleet.pattern_stops[twin].twin
        if twin == stop:
            return


@kernel
def _set_hold(fleet: Fleet, stop: int, hold_s: float) -> None:
    links = fleet.links
    gain_s = _gain_s(fleet, stop) + hold_s - links.hold_s[stop]
    links.hold_s[stop] = hold_s
    _set_gain(fleet, stop, gain_s)


@kernel
def _gain_s(fleet: Fleet, stop: int) -> float:
    gained_s = fleet.links.gained_s
    return gained_s[stop] - (gained_s[stop - 1] if fleet.pattern_stops[stop].position else 0.0)


@kernel
def _set_gain(fleet: Fleet, stop: int, gain_s: float) -> None:
    """Totals are kept, and not the links' own, since they are read far more often."""
    gained_s, change_s = fleet.links.gained_s, gain_s - _gain_s(fleet, stop)
    for later in range(stop, fleet.pattern_stops[stop].end):
        gained_s[later] += change_s


@kernel
def forget(fleet: Fleet, pattern: int, traffic: bool) -> None:
    """Drop a line's likely holds, and with `traffic` its recent surprises. Its means stay."""
    links, on = fleet.links, pattern
    while True:
        first = fleet.patterns[on].first_pattern_stop
        total_s = before_s = 0.0
        for stop in range(first, fleet.pattern_stops[first].end):
            gain_s, before_s = links.gained_s[stop] - before_s, links.gained_s[stop]
            total_s += links.mean_s[stop] if traffic else gain_s - links.hold_s[stop]
            links.gained_s[stop] = total_s
            links.hold_s[stop] = links.last_hold_s[stop] = links.common_hold_s[stop] = 0.0
            if traffic:
                links.recent_s[stop] = links.large_s[stop] = 0.0
        on = fleet.patterns[on].next_pattern
        if on == pattern:
            return


@kernel
def set_holding(fleet: Fleet, line: Line, pattern: int, holding: bool) -> None:
    """Whether a pattern's line is being told its holds. If not, none is to be expected."""
    stopped, line.holding = line.holding and not holding, holding
    if not stopped:
        return
    forget(fleet, pattern, False)
    on = pattern
    while True:
        for index in fleet.listed[on]:
            fleet.runs[index].plan_position = NONE
        on = fleet.patterns[on].next_pattern
        if on == pattern:
            return
