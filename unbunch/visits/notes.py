"""What a reading of recorded service used, what it dropped and why."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import polars as pl

Kind = Literal["stop visits", "vehicle positions", "journal"]
ROUNDED = (
    "Every time is rounded to the minute. That makes headways and run times look more uneven "
    "than they are, and hides dwells: export the times with their seconds."
)
UNNAMED = (
    "Most runs have neither a trip id nor a vehicle id, so a very late bus can pass for the next "
    "trip. Excess wait and lateness then come out too low, excess wait by about a sixth on "
    "Chicago's records: export either id."
)
FEWEST_ROUNDED = 10
"""With fewer times than this, all may be on the minute by chance."""


@dataclass
class Notes:
    name: str
    """The file's, for messages."""
    kind: Kind = "stop visits"
    read: int = 0
    """Visits in the file, or derived from it."""
    used: int = 0
    dates: list[date] = field(default_factory=list)
    """The service dates of the visits used."""
    dropped: Counter[str] = field(default_factory=Counter)
    """Visits, by cause."""
    remarks: list[str] = field(default_factory=list)
    """Sentences on what was assumed, repaired or ignored."""
    faults: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By what could not be read: how many times, and the first in words."""
    resolution_s: float = 1.0
    """How far a time may be out: the interval between positions, or 60 for whole minutes."""

    def keep(self, visits: pl.DataFrame, good: pl.Expr | pl.Series, cause: str) -> pl.DataFrame:
        """The `good` visits. The others are counted as dropped."""
        kept = visits.filter(good)
        if len(kept) < len(visits):
            self.dropped[cause] += len(visits) - len(kept)
        return kept

    def remark(self, sentence: str) -> None:
        if sentence not in self.remarks:
            self.remarks.append(sentence)

    def check_rounding(self, times_s: pl.Series) -> None:
        if len(times_s) >= FEWEST_ROUNDED and (times_s % 60 == 0).all():
            self.resolution_s = max(self.resolution_s, 60.0)
            self.remark(ROUNDED)

    def fault(self, subject: str, count: int, example: str) -> None:
        earlier, first = self.faults.get(subject, (0, example))
        self.faults[subject] = earlier + count, first

    @property
    def causes(self) -> str:
        counts = (f"{count:,} ({cause})" for cause, count in self.dropped.most_common())
        return ", ".join(counts) or "none"

    def lines(self) -> list[str]:
        """In words. They quote the user's text, so escape them for a page or a terminal."""
        span = " to ".join(map(str, sorted({*self.dates[:1], *self.dates[-1:]})))
        days = f"{len(self.dates):,} service date{'s' * (len(self.dates) != 1)}"
        return [
            f"Read {self.read:,} visits from {self.name} ({self.kind}), and used {self.used:,} "
            f"on {days}: {span}",
            f"Visits dropped: {self.causes}",
            *self.details(),
        ]

    def details(self) -> list[str]:
        unreadable = (
            f"Unreadable {subject}: {count:,}. The first is {example}."
            for subject, (count, example) in self.faults.items()
        )
        return [*unreadable, *self.remarks]
