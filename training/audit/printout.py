"""Shows an audit in the terminal."""

from collections.abc import Sequence
from dataclasses import asdict

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from training.audit.calibration import Calibration
from training.audit.checks import CONFIDENCE, Check
from unbunch.results.comparison import NO_CONTROL
from unbunch.terminal import printable


def print_audit(calibration: Calibration, checks: Sequence[Check]) -> None:
    console = Console(highlight=False)
    constants = " ".join(f"{name}={value:g}" for name, value in asdict(calibration).items())
    console.print(f"Calibration: {constants}")
    audits = {
        "No control": [check for check in checks if check.model == NO_CONTROL],
        "Holding policies": [check for check in checks if check.model != NO_CONTROL],
    }
    for title, part in audits.items():
        console.print(_table(f"{title}: the fast simulator less SUMO", part))
    for title, part in audits.items():
        within = sum(check.passed for check in part)
        verdict = "passed" if within == len(part) else "FAILED"
        console.print(f"{title}: {verdict}, {within} of {len(part)} intervals within tolerance")


def _table(title: str, checks: Sequence[Check]) -> Table:
    names = ("Measure", f"{CONFIDENCE:.0%} interval", "Tolerance", "")
    columns = (Column(name, no_wrap=True) for name in names)
    table = Table(Column("Model", overflow="fold"), *columns, title=title, box=box.SIMPLE)
    for check in checks:
        form, short = ("+.2%", ".0%") if check.relative else ("+.4f", ".2f")
        table.add_row(
            Text(printable(check.model)),
            check.measure,
            f"{check.low:{form}} to {check.high:{form}}",
            f"±{check.tolerance:{short}}",
            "ok" if check.passed else "[bold red]FAILED",
        )
    return table
