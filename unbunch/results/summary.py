"""A comparison's gains and costs in plain words and minutes, for a report's first screen."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from rich.console import Console

from unbunch.results.columns import (
    BUNCHED,
    BUS_HOURS,
    EXCESS_WAIT,
    GAPS,
    HOLDS_PER_TRIP,
    LATE_STARTS,
    MISSED,
    ON_TIME,
    RELIEFS,
    RIDE,
    TRIP,
    WAIT,
    Column,
)
from unbunch.results.comparison import Comparison, Pair
from unbunch.results.statistics import FEWEST_BLOCKS
from unbunch.results.today import TODAY
from unbunch.results.verdict import leading_pair, model_name, terminal_table
from unbunch.terminal import printable

PARTIAL_COMPLIANCE = 0.6
"""The share of advice that drivers follow in the second run of the chosen model."""


@dataclass(frozen=True)
class Measure:
    column: Column
    title: str
    unit: str
    meaning: str
    higher_is_better: bool = False

    def show(self, value: float) -> str:
        return self.column.show(value) + self.unit


class Change(NamedTuple):
    """Of one measure, from a baseline to a model."""

    before: str
    after: str
    words: str
    """As in `1.2 min less (-38.0%)`."""
    tone: str
    """`better`, `worse` or `same`; or `unclear`, where the interval includes no change."""


def _minutes(column: Column) -> Column:
    return replace(column, scale=1 / 60)


EXCESS = Measure(
    _minutes(EXCESS_WAIT), "Excess wait", " min", "Beyond what the timetable promises."
)
WAITING = Measure(_minutes(WAIT), "Wait at stops", " min", "On the average journey.")
ABOARD = Measure(_minutes(RIDE), "Time aboard", " min", "On the average journey.")
TRIP_TIME = Measure(TRIP, "Trip time", " min", "From terminal to terminal.")
HOURS = Measure(BUS_HOURS, "Bus-hours a day", " h", "Without layovers.")
HOLDS = Measure(HOLDS_PER_TRIP, "Holds a trip", "", HOLDS_PER_TRIP.meaning)
PUNCTUAL = Measure(ON_TIME, "On time", "%", ON_TIME.meaning, higher_is_better=True)
GROUPS = {
    "At the stops": (
        WAITING,
        EXCESS,
        PUNCTUAL,
        Measure(BUNCHED, "Bunched buses", "%", BUNCHED.meaning),
        Measure(GAPS, "Gaps", "%", GAPS.meaning),
        Measure(MISSED, "Missed connections", "", MISSED.meaning),
    ),
    "Aboard, and for the operator": (
        ABOARD,
        TRIP_TIME,
        HOURS,
        HOLDS,
        Measure(LATE_STARTS, "Late starts", "%", LATE_STARTS.meaning),
        Measure(RELIEFS, "Late at reliefs", " min", "On average."),
    ),
}


class Row(NamedTuple):
    measure: Measure
    values: list[str]
    """Before, with the operating rules alone if they change anything, and with the model."""
    changes: list[Change]
    """From the first of those to the last, and again at `PARTIAL_COMPLIANCE` if that was run."""


@dataclass(frozen=True)
class Summary:
    sentences: list[str]
    headers: list[str]
    """Of a row's values, and then of its changes."""
    groups: dict[str, list[Row]]


def summarise(comparison: Comparison) -> Summary | None:
    """Of the model that the verdict is on. None if there is none, or the baseline was chosen."""
    if (pair := leading_pair(comparison)) is None or comparison.featured == comparison.baseline:
        return None
    shown = {pair.against: "Today" if pair.against == TODAY else f"With {model_name(pair.against)}"}
    if comparison.cost_of_rules:
        shown[comparison.baseline] = "Operating rules alone"
    shown[pair.model] = f"With {model_name(pair.model)}"
    runs = {"Change": (comparison, pair)}
    if partial := comparison.partial_compliance:
        title = f"Change if drivers follow only {PARTIAL_COMPLIANCE:.0%}"
        runs[title] = partial, partial.pair(pair.model, pair.against)
    rows = {
        measure: Row(
            measure,
            [measure.show(comparison.means[model][measure.column.key]) for model in shown],
            [change_in(measure, *run) for run in runs.values()],
        )
        for measures in GROUPS.values()
        for measure in measures
        if all(measure.column.key in each.overall for _, each in runs.values())
    }
    groups = {
        title: [rows[measure] for measure in measures if measure in rows]
        for title, measures in GROUPS.items()
    }
    return Summary(_sentences(comparison, pair, rows), [*shown.values(), *runs], groups)


def _sentences(comparison: Comparison, pair: Pair, rows: dict[Measure, Row]) -> list[str]:
    change = {measure: row.changes[0] for measure, row in rows.items()}
    punctual, sentences = change.get(PUNCTUAL), []
    if pair.against == TODAY:
        on_time = f", and {punctual.before} of departures are on time" if punctual else ""
        sentences.append(f"Today the average rider waits {change[WAITING].before}{on_time}.")
    sentences.append(
        f"With {model_name(pair.model)}, the average rider waits {change[WAITING].words} and is "
        f"aboard {change[ABOARD].words}"
        + (f", and {punctual.after} of departures are on time." if punctual else ".")
    )
    if rules := comparison.cost_of_rules:
        holding = comparison.pair(pair.model, comparison.baseline)
        sentences.append(
            "By themselves the operating rules, such as drivers' breaks, make "
            f"{_effect(comparison, rules)}. Holding then makes {_effect(comparison, holding)}."
        )
    if {TRIP_TIME, HOURS, HOLDS} <= rows.keys():
        sentences.append(
            f"A trip takes {change[TRIP_TIME].words}, the day's buses run {change[HOURS].words}, "
            f"and a driver makes {change[HOLDS].after} holds a trip."
        )
    if comparison.partial_compliance:
        sentences.append(
            f"Excess wait is {change[EXCESS].words}. If drivers follow only "
            f"{PARTIAL_COMPLIANCE:.0%} of the advice, it is {rows[EXCESS].changes[1].words}."
        )
    if (days := len(comparison.blocks)) < FEWEST_BLOCKS:
        sentences.append(
            f"This is {days} simulated day{'s' * (days > 1)}: an illustration, and not evidence."
        )
    return sentences


def _effect(comparison: Comparison, pair: Pair) -> str:
    effect = f"the wait {change_in(WAITING, comparison, pair).words}"
    if ON_TIME.key in pair.overall:
        effect += f" and the on-time share {change_in(PUNCTUAL, comparison, pair).words}"
    return effect


def change_in(measure: Measure, comparison: Comparison, pair: Pair) -> Change:
    column = measure.column
    before, after = (comparison.means[model][column.key] for model in (pair.against, pair.model))
    change, shown = pair.overall[column.key], (measure.show(before), measure.show(after))
    size = column.show(abs(change.mean))
    if size == column.show(0.0):
        return Change(*shown, "about the same", "same")
    unclear = change.low is not None and change.high is not None and change.low <= 0 <= change.high
    notes = []
    # A share of next to nothing, or of an excess wait below zero, would mislead.
    if measure.unit != "%" and before * column.scale >= 0.1 and after >= 0:
        notes.append(f"{change.mean / before:+.1%}")
    notes += ["could be chance"] * unclear
    words = f"{size}{' points' if measure.unit == '%' else measure.unit} "
    words += ("more" if change.mean > 0 else "less") + f" ({', '.join(notes)})" * bool(notes)
    tone = "better" if (change.mean > 0) == measure.higher_is_better else "worse"
    return Change(*shown, words, "unclear" if unclear else tone)


def print_summary(comparison: Comparison) -> None:
    if (summary := summarise(comparison)) is None:
        return
    console = Console(highlight=False, markup=False, emoji=False)
    console.print()
    for sentence in summary.sentences:
        console.print(printable(sentence), style="bold")
    headers = summary.headers[: summary.headers.index("Change")]
    table = terminal_table(["", *map(printable, headers)], ["Change"])
    for rows in summary.groups.values():
        for row in rows:
            table.add_row(row.measure.title, *row.values, row.changes[0].words)
    console.print("", table, sep="\n")
