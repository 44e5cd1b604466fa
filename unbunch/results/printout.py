"""Shows a comparison in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from unbunch.results.columns import COLUMNS, Y
from unbunch.results.comparison import Comparison
from unbunch.results.statistics import CONFIDENCE
from unbunch.results.verdict import OUTCOMES, give_verdict
from unbunch.terminal import printable


def print_comparison(comparison: Comparison) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    means = _table(["Model"], [column.brief for column in COLUMNS])
    for model, figures in comparison.means.items():
        means.add_row(printable(model), *(column.show(figures[column.key]) for column in COLUMNS))
    console.print("", means, "", sep="\n")
    console.print("Y is weighted time: waiting times its weight, plus riding.", style="dim")

    if len(comparison.blocks) > 1 and comparison.pairs:
        headers = ["ΔY %", "ΔY s", f"{CONFIDENCE:.0%} interval", "Won", "Test"]
        changes = _table(["Model", "Against"], headers)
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


def _table(names: list[str], figures: list[str]) -> Table:
    return Table(
        *(Column(name, overflow="fold") for name in names),
        *(Column(figure, justify="right", no_wrap=True) for figure in figures),
        box=box.SIMPLE,
        padding=(0, 0, 0, 1),
        pad_edge=False,
        show_edge=False,
    )
