"""Sets the installs' costs side by side in a Markdown table, with the worst gap first."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from benchmarks.everything.installs import Cost

ABSENT, FAILED = "-", "failed"
HEADER = "Work", "Small", "Large", "CPU", "MB", "×CPU", "×MB", "Gap"


class Sizes(NamedTuple):
    small: Cost | str
    large: Cost | str
    """`ABSENT` too where there is no input to grow."""

    def figures(self) -> list[float | str]:
        """In the order of `HEADER`."""
        small, large = self
        if isinstance(small, str):
            return [small] * 6
        if isinstance(large, str):
            return [small.wall_s, large, small.cpu_s, small.peak_mb, large, large]
        growth = large.cpu_s / small.cpu_s, large.peak_mb / small.peak_mb
        return [small.wall_s, *large, *growth]


def gap(installs: Sequence[Sizes]) -> float:
    """The largest ratio of this install's time or memory to the other's. 0 where there is none."""
    if len(installs) < 2:
        return 0.0
    pairs = zip(*(each.figures()[:4] for each in installs), strict=True)
    ratios = (a / b for a, b in pairs if not isinstance(a, str) and not isinstance(b, str))
    return max(ratios, default=0.0)


def table(results: Mapping[str, Sequence[Sizes]]) -> str:
    """A cell has a figure for each install. Rows with no gap come last, the slowest first."""

    def rank(name: str) -> tuple[float, float]:
        cpu_s = results[name][0].figures()[2]
        return gap(results[name]), float("inf") if isinstance(cpu_s, str) else cpu_s

    rows = [HEADER, *(_row(name, results[name]) for name in sorted(results, key=rank)[::-1])]
    widths = [max(map(len, column)) + 1 for column in zip(*rows, strict=True)]
    lines = ["|" + "|".join(map(str.ljust, row, widths)).rstrip() + "|" for row in rows]
    return "\n".join([lines[0], "|---" + "|--:" * (len(HEADER) - 1) + "|", *lines[1:]])


def _row(name: str, installs: Sequence[Sizes]) -> list[str]:
    unit, factor = ("ms", 1000) if " /" in name else ("s", 1)
    forms: list[tuple[Callable[[float], str], str]] = [
        *[(lambda seconds: _short(seconds * factor), unit)] * 3,
        *[(_short, "")] * 3,
    ]
    columns = zip(*(each.figures() for each in installs), strict=True)
    cells = [
        "/".join(each if isinstance(each, str) else form(each) for each in column)
        + (suffix if any(not isinstance(each, str) for each in column) else "")
        for column, (form, suffix) in zip(columns, forms, strict=True)
    ]
    return [f"`{name}`", *cells, _short(worst) if (worst := gap(installs)) else ABSENT]


def _short(number: float) -> str:
    return f"{number:.{2 if number < 1 else 1 if number < 10 else 0}f}"
