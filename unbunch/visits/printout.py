"""Shows a replay's summary in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from unbunch.visits.summary import BUNCHED, GAPPED, Summary

CAVEAT = (
    "A replay shows advice, not benefit: the recorded buses never followed it.\n"
    "To measure benefit, run a simulation."
)


def print_summary(summary: Summary, console: Console) -> None:
    total = summary.outcomes.total()
    outcomes = _table(["Status", "Reason"], ["Events", "Share"])
    for (status, reason), count in sorted(summary.outcomes.items()):
        outcomes.add_row(status, reason, f"{count:,}", f"{count / total:.1%}")
    console.print(outcomes)
    for reason, detail in summary.first_rejections.items():
        console.print(f"First {reason}: {detail!r}", markup=False)
    if summary.advised_share is not None:
        console.print(
            f"Mid-route events advised: {summary.advised_share:.1%} "
            f"({summary.mid_route_advised:,} of {summary.mid_route:,})"
        )

    advice = _table(["Buses", "Forward headway"], ["Events", "Mean proposal", "Mean hold"])
    for name, headway, totals in (
        ("bunched", f"under {BUNCHED:.0%} of target", summary.bunched),
        ("gapped", f"over {GAPPED:.0%} of target", summary.gapped),
    ):
        means = (totals.mean_proposal_s, totals.mean_hold_s)
        shown = ("-" if mean_s is None else f"{mean_s:.1f} s" for mean_s in means)
        advice.add_row(name, headway, f"{totals.events:,}", *shown)
    console.print(advice)
    console.print(CAVEAT)


def _table(words: list[str], figures: list[str]) -> Table:
    return Table(*words, *(Column(name, justify="right") for name in figures), box=box.SIMPLE)
