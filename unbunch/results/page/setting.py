"""Says what was simulated, and how it was judged."""

from xml.etree.ElementTree import Element

from unbunch.results.comparison import COLUMNS, COMPLETION_MARGIN, Comparison
from unbunch.results.page.markup import definitions, tag
from unbunch.results.statistics import ALPHA
from unbunch.scenarios.scenario import Conditions, Scenario

SIMULATORS = {"sumo": "SUMO", "fast": "the fast simulator"}


def setting_line(comparison: Comparison, scenario: Scenario, simulator: str) -> str:
    days, levels = len(comparison.blocks), len(comparison.demands)
    return (
        f"{scenario.network.name} · {_count(days, 'day')} in {SIMULATORS.get(simulator, simulator)}"
        + f", each at {levels} demand levels" * (levels > 1)
    )


def conditions_section(
    comparison: Comparison, scenario: Scenario, simulator: str, conditions: Conditions
) -> Element:
    network, blocks = scenario.network, comparison.blocks
    seeds = f"seeds from {blocks[0]} to {blocks[-1]}" if len(blocks) > 1 else f"seed {blocks[0]}"
    levels = ", ".join(f"{demand:g}" for demand in comparison.demands)
    terms = {
        "Simulator": f"Run in {SIMULATORS.get(simulator, simulator)}, not observed on the street.",
        "Network": f"{network.name}: {_count(len(network.routes), 'route')} and "
        f"{_count(len(scenario.timetable.start_s), 'trip')} in "
        f"{(scenario.end_s - scenario.start_s) / 3600:.1f} hours.",
        "Days": f"{len(blocks)}, with {seeds}.",
        "Demand": f"{levels} times the network's riders, "
        + (
            "drained: they stop coming in time to be served."
            if conditions.drained
            else "not drained."
        ),
        "Holds": f"At most {network.holding.max_hold_s:g} s. Drivers follow "
        f"{100 * conditions.compliance:g}% of them.",
        "Feed": f"Events: {', '.join(conditions.events)}, "
        f"{'with' if conditions.loads else 'without'} loads. "
        f"{100 * conditions.event_loss:g}% lost, {conditions.event_delay_s:g} s late.",
    }
    for name, members in comparison.models.items():
        if members != [name]:
            terms[f"Group {name}"] = f"The mean of {', '.join(members)}."
    return tag("section", tag("h2", "What was simulated"), definitions(terms))


def method_section() -> Element:
    terms = {column.title: column.meaning for column in COLUMNS}
    terms["The test"] = (
        "A day is one block: its differences are averaged over the demand levels, and over a "
        "group's members. It is won on Y if Y falls, and on completion if that falls by less than "
        f"{100 * COMPLETION_MARGIN:g} points. Ties lose. A gain is confirmed if both one-sided "
        f"exact sign tests pass at {ALPHA:g}, and the mean and each demand level's mean point "
        "the right way too. Each pair is tested alone, with no correction for their number."
    )
    terms["Intervals"] = (
        "Student's t over the days. They cover the luck of the day, not the simulator's own error."
    )
    return tag("section", tag("h2", "How to read the measures"), definitions(terms))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
