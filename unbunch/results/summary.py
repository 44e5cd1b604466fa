"""A comparison's gains and costs in plain words and minutes, for a report's first screen."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from rich.console import Console

from unbunch.results.comparison import (
    BUNCHED,
    BUS_HOURS,
    EXCESS_WAIT,
    GAPS,
    HOLDS_PER_TRIP,
    LATE_STARTS,
    ON_TIME,
    RIDE,
    TRIP,
    WAIT,
    Column,
    Comparison,
    Pair,
)
from unbunch.results.statistics import FEWEST_BLOCKS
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
        EXCESS,
        WAITING,
        Measure(BUNCHED, "Bunched buses", "%", BUNCHED.meaning),
        Measure(GAPS, "Gaps", "%", GAPS.meaning),
    ),
    "Aboard, and for the operator": (
        ABOARD,
        TRIP_TIME,
        HOURS,
        HOLDS,
        PUNCTUAL,
        Measure(LATE_STARTS, "Late starts", "%", LATE_STARTS.meaning),
    ),
}


@dataclass(frozen=True)
class Summary:
    sentences: list[str]
    headers: list[str]
    groups: dict[str, list[tuple[Measure, list[Change]]]]
    """Each measure's change, and then its change at `PARTIAL_COMPLIANCE` if that was run."""


def summarise(comparison: Comparison) -> Summary | None:
    """Of the model that the verdict is on. None if there is none, or the baseline was chosen."""
    if (pair := leading_pair(comparison)) is None or comparison.featured == comparison.baseline:
        return None
    model, against = model_name(pair.model), model_name(pair.against)
    runs = [(comparison, pair)]
    headers = [f"With {against}", f"With {model}", "Change"]
    if partial := comparison.partial_compliance:
        runs.append((partial, partial.pair(pair.model, pair.against)))
        headers.append(f"Change if drivers follow only {PARTIAL_COMPLIANCE:.0%}")
    changes = {
        measure: [change_in(measure, *run) for run in runs]
        for measures in GROUPS.values()
        for measure in measures
        if all(measure.column.key in each.overall for _, each in runs)
    }
    words = {measure: [change.words for change in each] for measure, each in changes.items()}
    sentences = [
        f"With {model}, the average rider waits {words[WAITING][0]} and is aboard "
        f"{words[ABOARD][0]}."
    ]
    if {TRIP_TIME, HOURS, HOLDS} <= changes.keys():
        sentences.append(
            f"A trip takes {words[TRIP_TIME][0]}, the day's buses run {words[HOURS][0]}, and a "
            f"driver makes {changes[HOLDS][0].after} holds a trip."
        )
    if partial:
        sentences.append(
            f"Excess wait is {words[EXCESS][0]}. If drivers follow only "
            f"{PARTIAL_COMPLIANCE:.0%} of the advice, it is {words[EXCESS][1]}."
        )
    if (days := len(comparison.blocks)) < FEWEST_BLOCKS:
        sentences.append(
            f"This is {days} simulated day{'s' * (days > 1)}: an illustration, and not evidence."
        )
    groups = {
        title: [(measure, changes[measure]) for measure in measures if measure in changes]
        for title, measures in GROUPS.items()
    }
    return Summary(sentences, headers, groups)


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
    table = terminal_table(["", *map(printable, summary.headers[:2])], summary.headers[2:3])
    for rows in summary.groups.values():
        for measure, (change, *_) in rows:
            table.add_row(measure.title, change.before, change.after, change.words)
    console.print("", table, sep="\n")
