"""The parts of the report that a planner reads: what to serve, what it saves, what was assumed."""

from markupsafe import Markup

from training.fit.demand_prior import is_even
from training.fit.folder import LIMITS_FILE
from training.fit.places import ControlStop
from training.fit.savings import STOPS_SHOWN, STOPS_TRIED, RouteSaving, Savings
from unbunch.core.network_index import OperatingRules
from unbunch.network.assumed_demand import PEAK_LOAD_SHARE
from unbunch.network.model import Network
from unbunch.network.promises import TIMING_GAPS_S
from unbunch.results.comparison import Comparison
from unbunch.results.report import render
from unbunch.results.summary import (
    ABOARD,
    EXCESS,
    HOLDS,
    HOURS,
    PUNCTUAL,
    TRIP_TIME,
    WAITING,
    change_in,
)
from unbunch.scenarios.scenario import simulated_date

ASSUMED = (
    "Riders are assumed, not counted, on the routes marked *. Their savings rest on that "
    "assumption, and show only what holding could do for such riders."
)


STOPS_LISTED = 15
"""A line with more control stops shows only those with the most holds, until it is opened."""


def places_section(
    places: dict[str, Comparison], lines: list[tuple[str, list[ControlStop]]]
) -> Markup:
    """Each of `places` compares one model with no control."""
    runs = [(each, each.against_baseline[0]) for each in places.values()]
    rows = [
        (measure, [change_in(measure, *run) for run in runs])
        for measure in (EXCESS, WAITING, ABOARD, TRIP_TIME, HOURS, HOLDS, PUNCTUAL)
        if all(measure.column.key in pair.overall for _, pair in runs)
    ]
    return render(
        __package__,
        "places.html",
        places=places,
        rows=rows,
        lines=lines,
        STOPS_LISTED=STOPS_LISTED,
        STOPS_SHOWN=STOPS_SHOWN,
    )


def planning_section(network: Network, rules: OperatingRules, why: str, savings: Savings) -> Markup:
    return render(
        __package__,
        "planning.html",
        network=network,
        why=why,
        savings=savings,
        findings=findings(network, rules, savings),
        unadvised=_unadvised(network, rules, savings),
        route_name=route_name,
        STOPS_TRIED=STOPS_TRIED,
    )


def findings(network: Network, rules: OperatingRules, savings: Savings) -> list[str]:
    found, routes = [], savings.routes
    if any(route.held_s for route in routes):
        waiting_min, riding_min = (
            sum(route.waiting_min for route in routes),
            sum(route.riding_min for route in routes),
        )
        assumed = ", on assumed demand" * any(route.assumed for route in routes)
        saved = savings.weighted_min
        size = f"{'saves' if saved.mean > 0 else 'costs'} {abs(saved.mean):,.0f}"
        chance = ", which could be chance" * ((saved.low or 0.0) <= 0 <= (saved.high or 0.0))
        found.append(
            f"Against the same rules with no holding, it {size} weighted rider-minutes a day"
            f"{assumed}{chance}: waiting changes by {-waiting_min:+z,.0f} minutes, and riding by "
            f"{-riding_min:+z,.0f}."
        )
    if unadvised := _unadvised(network, rules, savings):
        names = "; ".join(route_name(network, route) for route in unadvised)
        found.append(
            f"Left unadvised in {LIMITS_FILE}, by your limits or since the tuning days showed no "
            f"clear gain: {names}."
        )
    advised = [route for route in routes if route not in unadvised]
    if unhelped := [route_name(network, route) for route in advised if not route.helps]:
        found.append(f"Holding would not help, or too little to tell, on: {'; '.join(unhelped)}.")
    return found


def _unadvised(network: Network, rules: OperatingRules, savings: Savings) -> list[RouteSaving]:
    stops = [rules.of(route.id).control_stops for route in network.routes]
    return [saving for saving in savings.routes if stops[saving.route] == frozenset()]


def route_name(network: Network, saving: RouteSaving) -> str:
    route = network.routes[saving.route]
    return (route.name or route.id) + " *" * saving.assumed


def assumptions_section(network: Network, boardings_given: bool, limits: str | None) -> Markup:
    operations, holding, patterns = network.operations, network.holding, network.patterns
    assumed = sum(pattern.demand.source == "assumed" for pattern in patterns)
    untimed = sum(pattern.running is None for pattern in patterns)
    capacities = " or ".join(map(str, sorted({route.capacity for route in network.routes})))
    level = f"a bus is {PEAK_LOAD_SHARE:.0%} full on its busiest link in the peaks"
    spread = "every stop is equally busy"
    if any(each.demand.source == "assumed" and not is_even(each.demand) for each in patterns):
        spread = "riders are spread over the stops by their tags, or as the network file has it"
    terms = {
        "Day": f"The timetable of {simulated_date(network):%A %d %B %Y}.",
        "Riders": f"They come at random where buses are up to {TIMING_GAPS_S[0] / 60:g} minutes "
        "apart, and more and more by the timetable beyond that. They take the first bus that "
        "serves their destination.",
        "Demand": f"Assumed on {assumed} of {len(patterns)} stop patterns: {spread}, and {level}"
        + (
            ", but for the daily boardings that were given"
            if boardings_given
            else ", or less if your records show less bunching"
        )
        + ".",
        "Running": f"Assumed on {untimed} of {len(patterns)} stop patterns: the timetable holds on "
        f"average, a link's time varies by {operations.run_cv:.0%}, and trips start "
        f"{operations.dispatch_sd_s:g} s late on average.",
        "Dwell": f"{operations.dwell_in_words()}.",
        "Buses": f"Each carries {capacities} riders, and {operations.missed_trip_share:.1%} of "
        "trips are missed. Drivers do not make up for a hold by driving faster.",
        "Today's service": "No dispatcher steps in. Drivers keep to a wait that is in the "
        "timetable, but do not wait out an early arrival elsewhere. A late bus starts its next "
        "trip late, so a loop with no layover can stay bunched all day. If your staff already "
        "space the buses, you will save less.",
        "Control stops": f"{len(holding.control_stops)} chosen ones."
        if holding.control_stops
        else "Every stop with pick-up but a trip's last.",
    }
    if limits:
        terms["Control stops"] = f"As the limits of {limits} have them, or else the network's."
    uncounted = all(pattern.demand.source != "counted" for pattern in patterns)
    for name, applies in (("Demand", assumed), ("Running", untimed), ("Dwell", uncounted)):
        if not applies:
            del terms[name]
    return render(__package__, "assumptions.html", terms=terms)
