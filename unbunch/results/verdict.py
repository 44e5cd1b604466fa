"""Puts a comparison into words, claiming no more than its test showed, and prints it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from unbunch.results.columns import COLUMNS, OBJECTIVE
from unbunch.results.comparison import COMPLETION_MARGIN, NO_CONTROL, Comparison, Outcome, Pair
from unbunch.results.statistics import CONFIDENCE, FEWEST_BLOCKS
from unbunch.results.today import TODAY
from unbunch.scenarios.scenario import Conditions
from unbunch.terminal import printable

OUTCOMES = {
    Outcome.CONFIRMED: "Gain confirmed",
    Outcome.NOT_CONFIRMED: "Not confirmed",
    Outcome.WORSE: "Worse",
    Outcome.TOO_FEW_BLOCKS: "Too few days",
}
STANDINGS = OUTCOMES | {
    Outcome.CONFIRMED: "Ahead",
    Outcome.NOT_CONFIRMED: "Too close",
    Outcome.WORSE: "Behind",
}
"""Of one model against another. Only the test against the reference confirms a gain."""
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
NO_RIDERS = "Nobody rode, so the objective is 0 for every model and the test on it says nothing."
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
    """On the leading model against the reference. The other findings only explain it."""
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
    findings = [_finding(pair)]
    if any(pair.objective_by_block) and pair.outcome is not Outcome.TOO_FEW_BLOCKS:
        findings[0] += f" {_evidence(pair)}"
    if rules := comparison.cost_of_rules:
        holding = comparison.pair(pair.model, comparison.baseline)
        findings.append(
            f"By themselves the operating rules change it by {rules.objective_share:+z.1%}, and "
            f"holding then changes it by {holding.objective_share:+z.1%}."
        )
    if (compared := len(comparison.against_baseline)) > 1 and not comparison.featured:
        findings.append(f"Of the {compared} models, {model} did best.")
    if learned := [standing(other) for other in comparison.against_best_rule]:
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
    """Against the reference: the featured model, the largest confirmed gain, or the largest."""
    if comparison.controlled_nothing:
        return None
    return min(
        comparison.against_reference,
        key=lambda pair: (
            pair.model != comparison.featured,
            pair.outcome is not Outcome.CONFIRMED,
            pair.objective_share,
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
    return {NO_CONTROL: "no control", TODAY: "today's service"}.get(model, model)


def standing(pair: Pair) -> str:
    """Of one model against another, in figures and with no verdict."""
    test = pair.objective_test
    won = f" It was lower on {test.wins} of {test.blocks} simulated days."
    return _finding(pair) + won * (test.blocks > 1 and any(pair.objective_by_block))


def _finding(pair: Pair) -> str:
    change = pair.overall[OBJECTIVE.key]
    model, against = model_name(pair.model), model_name(pair.against)
    if not any(pair.objective_by_block):
        return f"The objective was the same with {model} as with {against}."
    interval = OBJECTIVE.show_interval(change)
    return (
        f"The objective was {abs(pair.objective_share):.1%} "
        f"{'lower' if change.mean < 0 else 'higher'} with {model} than with {against}: "
        f"{OBJECTIVE.show(change.mean, '+')} s a journey"
        + (f" ({CONFIDENCE:.0%} interval {interval} s)." if interval else ".")
    )


def _evidence(pair: Pair) -> str:
    test, completion = pair.objective_test, pair.completion_test
    won = f"It was lower on {test.wins} of {test.blocks} simulated days"
    if pair.outcome is Outcome.CONFIRMED:
        return f"{won} (p = {test.p:.2g}) and completion held up, so the gain is confirmed."
    if pair.outcome is Outcome.WORSE:
        lost = sum(change_s > 0 for change_s in pair.objective_by_block)
        return f"It was higher on {lost} of {test.blocks} simulated days, too many to be chance."
    if not test.passed:
        return f"{won} (p = {test.p:.2g}), too few to confirm a gain."
    if not completion.passed:
        return (
            f"{won}, but completion fell by {100 * COMPLETION_MARGIN:g} points or more on "
            f"{completion.blocks - completion.wins}, so no gain is confirmed."
        )
    return (
        f"{won}, but the means of the objective and completion do not point the right way at "
        "every demand level, so no gain is confirmed."
    )


def print_comparison(comparison: Comparison) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    service = [OBJECTIVE, *comparison.service_columns]
    # So that each table fits 80 columns beside a model's name.
    parts = [service] if len(service) <= 7 else [service[:5], service[5:]]
    for columns in (list(COLUMNS), *parts):
        means = terminal_table(["Model"], [column.brief for column in columns])
        for model, figures in comparison.means.items():
            means.add_row(printable(model), *(each.show(figures[each.key]) for each in columns))
        console.print("", means, sep="\n")
    console.print()
    console.print("Y is weighted time: waiting times its weight, plus riding.", style="dim")
    console.print("The objective adds the costs of lateness and instructions.", style="dim")

    if len(comparison.blocks) > 1 and comparison.pairs and not comparison.controlled_nothing:
        headers = ["ΔY\n%", "Objective\nΔ %", f"{CONFIDENCE:.0%} interval\ns", "Won", "Test"]
        changes = terminal_table(["Model", "Against"], headers)
        for pair in comparison.against_reference + comparison.against_best_rule:
            words = OUTCOMES if pair.against == comparison.reference else STANDINGS
            changes.add_row(
                printable(pair.model),
                printable(pair.against),
                f"{100 * pair.y_share:+z.1f}",
                f"{100 * pair.objective_share:+z.1f}",
                OBJECTIVE.show_interval(pair.overall[OBJECTIVE.key]),
                f"{pair.objective_test.wins}/{pair.objective_test.blocks}",
                words[pair.outcome],
            )
        console.print("", changes, sep="\n")
    console.print()

    verdict = give_verdict(comparison)
    console.print(printable(f"{verdict.headline}."), style="bold")
    for finding in verdict.findings:
        console.print(printable(finding))
    for caution in comparison.cautions:
        console.print(printable(caution), style="yellow")


def terminal_table(names: list[str], figures: list[str]) -> Table:
    return Table(
        *(Column(name, overflow="fold") for name in names),
        *(Column(figure, justify="right", no_wrap=True) for figure in figures),
        box=box.SIMPLE,
        padding=(0, 0, 0, 1),
        pad_edge=False,
        show_edge=False,
    )
