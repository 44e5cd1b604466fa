"""Puts a comparison into words, claiming no more than its test showed, and prints it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from unbunch.results.comparison import (
    COLUMNS,
    COMPLETION_MARGIN,
    NO_CONTROL,
    RIDE,
    WAIT,
    Comparison,
    Outcome,
    Pair,
    Y,
)
from unbunch.results.statistics import CONFIDENCE, FEWEST_BLOCKS
from unbunch.scenarios.scenario import Conditions
from unbunch.terminal import printable

OUTCOMES = {
    Outcome.CONFIRMED: "Gain confirmed",
    Outcome.NOT_CONFIRMED: "Not confirmed",
    Outcome.WORSE: "Worse",
    Outcome.TOO_FEW_BLOCKS: "Too few days",
}
NOT_DRAINED = (
    "Demand was not drained: riders kept coming until the last bus was due, or later. A model "
    "that makes last buses late picks up riders who would be stranded, which can fake a gain. "
    "Run with --drained as well before trusting one."
)
TRIAL = (
    "This was a trial, whose days may have been used to tune or train the models. Whatever the "
    "test says, it confirms nothing."
)
NOTHING_HELD = (
    "Every model's days are those with no control, which neither shows nor rules out a gain from "
    "holding. Check that the limits allow a hold, that buses report and drivers comply, and that "
    "the routes are frequent."
)
NO_RIDERS = "Nobody rode, so weighted time is 0 for every model and the test on it says nothing."
FAULTS = {
    "teleports": "SUMO teleported stuck vehicles, which cuts their riders' time short",
    "unanswered": "Events went unanswered, so their buses were not held",
    "fallbacks": "An actor failed, and the welfare rule answered for it",
}
"""Counts that an episode's result may carry, and that should be 0."""


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: list[str]


def give_verdict(comparison: Comparison) -> Verdict:
    """On the leading model, and on each learned model against the best rule."""
    if comparison.controlled_nothing:
        return Verdict("No bus was held, so there is nothing to compare", [NOTHING_HELD])
    pair = leading_pair(comparison)
    if pair is None:
        headline = f"Only {model_name(comparison.baseline)} was run, so there is nothing to compare"
        return Verdict(headline, ["Run a second model on the same days to test for a gain."])
    model, against = model_name(pair.model), model_name(pair.against)
    headline = {
        Outcome.CONFIRMED: f"Riders are better off with the {model} model than with {against}",
        Outcome.NOT_CONFIRMED: f"No gain over {against} is confirmed",
        Outcome.WORSE: f"Riders are worse off with the {model} model than with {against}",
        Outcome.TOO_FEW_BLOCKS: f"Too few days to tell whether the {model} model helps riders",
    }[pair.outcome]
    findings = [f"{_trade(pair)} {_finding(pair)}" if any(pair.y_s_by_block) else _finding(pair)]
    if (compared := len(comparison.against_baseline)) > 1:
        confirmed = [p.model for p in comparison.against_baseline if p.outcome is Outcome.CONFIRMED]
        tested = f"Of the {compared} models tested against {against},"
        if confirmed:
            findings.append(f"{tested} a gain is confirmed for {', '.join(confirmed)}.")
        elif not comparison.featured:
            findings.append(f"{tested} {model} had the lowest weighted time.")
    if learned := [_finding(other) for other in comparison.against_best_rule]:
        findings += [f"The best rule was {comparison.best_rule}. {learned[0]}", *learned[1:]]
    if idle := comparison.never_held:
        findings.append(f"No bus was held by {', '.join(idle)} on any day.")
    if pair.outcome is Outcome.TOO_FEW_BLOCKS:
        findings.append(
            f"The test needs at least {FEWEST_BLOCKS} simulated days, and this run has "
            f"{len(comparison.blocks)}. It is an illustration, and neither shows nor rules out "
            "a gain."
        )
    return Verdict(headline, findings)


def leading_pair(comparison: Comparison) -> Pair | None:
    """Against the baseline: the featured model, the largest confirmed gain, or the lowest Y."""
    if comparison.controlled_nothing:
        return None
    return min(
        comparison.against_baseline,
        key=lambda pair: (
            pair.model != comparison.featured,
            pair.outcome is not Outcome.CONFIRMED,
            pair.overall[Y.key].mean,
        ),
        default=None,
    )


def find_cautions(results: Sequence[Mapping[str, Any]], conditions: Conditions) -> tuple[str, ...]:
    counts = {key: sum(result.get(key, 0) for result in results) for key in FAULTS}
    cautions = [f"{FAULTS[key]}: {count:,} in all." for key, count in counts.items() if count]
    if any(result.get("trial") for result in results):
        cautions.append(TRIAL)
    if all(result.get("riders") == 0 for result in results):
        cautions.append(NO_RIDERS)
    if not conditions.drained:
        cautions.append(NOT_DRAINED)
    return tuple(cautions)


def model_name(model: str) -> str:
    return "no control" if model == NO_CONTROL else model


def _trade(pair: Pair) -> str:
    wait, ride = (
        f"{abs(change_s):,.0f} s {'less' if change_s <= -0.5 else 'more'}"
        for change_s in (pair.overall[WAIT.key].mean, pair.overall[RIDE.key].mean)
    )
    return f"With {model_name(pair.model)}, the average rider waited {wait} and rode {ride}."


def _finding(pair: Pair) -> str:
    change = pair.overall[Y.key]
    model, against = model_name(pair.model), model_name(pair.against)
    if not any(pair.y_s_by_block):
        return f"Weighted time was the same with {model} as with {against}."
    interval = Y.show_interval(change)
    size = (
        f"Weighted time was {abs(pair.y_share):.1%} {'lower' if change.mean < 0 else 'higher'} "
        f"with {model} than with {against}: {Y.show(change.mean, '+')} s a journey"
        + (f" ({CONFIDENCE:.0%} interval {interval} s)." if interval else ".")
    )
    return size if pair.outcome is Outcome.TOO_FEW_BLOCKS else f"{size} {_evidence(pair)}"


def _evidence(pair: Pair) -> str:
    y, completion = pair.y_test, pair.completion_test
    won = f"It was lower on {y.wins} of {y.blocks} simulated days"
    if pair.outcome is Outcome.CONFIRMED:
        return f"{won} (p = {y.p:.2g}) and completion held up, so the gain is confirmed."
    if pair.outcome is Outcome.WORSE:
        lost = sum(change_s > 0 for change_s in pair.y_s_by_block)
        return f"It was higher on {lost} of {y.blocks} simulated days, too many to be chance."
    if not y.passed:
        return f"{won} (p = {y.p:.2g}), too few to confirm a gain."
    if not completion.passed:
        return (
            f"{won}, but completion fell by {100 * COMPLETION_MARGIN:g} points or more on "
            f"{completion.blocks - completion.wins}, so no gain is confirmed."
        )
    return (
        f"{won}, but the means of weighted time and completion do not point the right way at every "
        "demand level, so no gain is confirmed."
    )


def print_comparison(comparison: Comparison) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    for columns in filter(None, (list(COLUMNS), comparison.service_columns)):
        means = terminal_table(["Model"], [column.brief for column in columns])
        for model, figures in comparison.means.items():
            means.add_row(printable(model), *(each.show(figures[each.key]) for each in columns))
        console.print("", means, sep="\n")
    console.print()
    console.print("Y is weighted time: waiting times its weight, plus riding.", style="dim")

    if len(comparison.blocks) > 1 and comparison.pairs and not comparison.controlled_nothing:
        headers = ["ΔY %", "ΔY s", f"{CONFIDENCE:.0%} interval", "Won", "Test"]
        changes = terminal_table(["Model", "Against"], headers)
        for pair in comparison.against_baseline + comparison.against_best_rule:
            changes.add_row(
                printable(pair.model),
                printable(pair.against),
                f"{100 * pair.y_share:+z.1f}",
                Y.show(pair.overall[Y.key].mean, "+"),
                Y.show_interval(pair.overall[Y.key]),
                f"{pair.y_test.wins}/{pair.y_test.blocks}",
                OUTCOMES[pair.outcome],
            )
        console.print("", changes, sep="\n")
    console.print()

    verdict = give_verdict(comparison)
    console.print(printable(f"{verdict.headline}."), style="bold")
    for finding in verdict.findings:
        console.print(printable(finding))
    for caution in comparison.cautions:
        console.print(caution, style="yellow")


def terminal_table(names: list[str], figures: list[str]) -> Table:
    return Table(
        *(Column(name, overflow="fold") for name in names),
        *(Column(figure, justify="right", no_wrap=True) for figure in figures),
        box=box.SIMPLE,
        padding=(0, 0, 0, 1),
        pad_edge=False,
        show_edge=False,
    )
