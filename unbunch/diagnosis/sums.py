"""Boils a route's visits down to the small tables that its diagnosis needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from unbunch.diagnosis.absences import Evidence
from unbunch.diagnosis.headways import Thresholds, to_cells, to_runs, with_terms
from unbunch.diagnosis.periods import LAST_HOUR
from unbunch.diagnosis.running import to_stretches

OFTEN_RECORDED = 0.3
"""A stop with a record on a smaller share of its visits is between timepoints, or closed."""
_WAITS = ("arrivals", "waited_s", "due_arrivals", "due_waited_s")


@dataclass(frozen=True)
class Sums:
    """Each table has a column `line`. Those of different dates can be stacked."""

    cells: pl.DataFrame
    runs: pl.DataFrame
    stretches: pl.DataFrame
    links: pl.DataFrame
    """By `pattern`, the `start` and end `position` of a link, and the whole seconds `taken_s`."""
    frequencies: pl.DataFrame
    """The `riders` on the measured visits, by `mean_headway_s`."""
    what_ifs: pl.DataFrame
    """The terms of the waits in each `case`."""

    def with_periods(self, periods: pl.DataFrame) -> "Sums":
        """With the columns of `period_table`."""

        def joined(table: pl.DataFrame) -> pl.DataFrame:
            # A bus that is due at midnight may leave before it.
            within = table.with_columns(within=pl.col("hour").clip(0, LAST_HOUR - 1))
            return within.join(periods.rename({"hour": "within"}), ["service_date", "within"])

        runs = self.runs.with_columns(hour=(pl.col("start_s") // 3600).cast(pl.Int64))
        return replace(
            self, cells=joined(self.cells), runs=joined(runs), stretches=joined(self.stretches)
        )


def sum_up(service: pl.DataFrame, thresholds: Thresholds) -> Sums:
    """`service` is from `with_terms`."""
    measured = service.select("line", "riders", "headways", "mean_headway_s").filter("headways")
    by_headway = measured.group_by("line", pl.col("mean_headway_s").round(1))
    return Sums(
        cells=to_cells(service),
        runs=to_runs(service),
        stretches=to_stretches(service),
        links=_links(service),
        frequencies=by_headway.agg(pl.sum("riders")),
        what_ifs=pl.concat(_what_ifs(service, thresholds)),
    )


def by_line(parts: Sequence[Sums]) -> Iterator[Sums]:
    tables = {name: pl.concat(getattr(part, name) for part in parts) for name in vars(parts[0])}
    for line in tables["cells"]["line"].unique().sort():
        yield Sums(**{name: table.filter(line=line) for name, table in tables.items()})


def _what_ifs(service: pl.DataFrame, thresholds: Thresholds) -> Iterator[pl.DataFrame]:
    """Had no visit been missed; had all absent trips been; had each bus kept its starting delay."""
    absent = ~pl.col("has_record") & ~pl.col("closed") & (pl.col("evidence") != Evidence.OUTSIDE)
    start_late_s = (pl.col("time_s") - pl.col("scheduled_s")).first().over("run")
    cases: dict[str, dict[str, pl.Expr]] = {
        "no_gaps": {"missed": pl.lit(False)},
        "all_ran": {"missed": pl.col("missed") & pl.col("cancelled")},
        "all_missed": {"missed": pl.col("missed") | absent},
        "dispatch": {
            "time_s": pl.col("scheduled_s") + start_late_s,
            "known": pl.col("known") & pl.col("known").first().over("run"),
            "missed": pl.lit(False),
        },
    }
    for case, changes in cases.items():
        changed = service.with_columns(**changes)
        if not changed.select(*changes).equals(service.select(*changes)):
            changed = with_terms(changed, thresholds)
        yield changed.group_by("line").agg(pl.sum(*_WAITS), case=pl.lit(case))


def _links(service: pl.DataFrame) -> pl.DataFrame:
    """With the squared differences between one bus's time and the bus ahead's."""
    share = pl.col("recorded").filter("in_hours").mean().over("platform").fill_null(0.0)
    visits = service.filter(pl.col("platform").is_not_null()).select(
        "line", "pattern", "position", "service_date", "run", "recorded", "time_s", share=share
    )
    taken_s = pl.when("recorded").then("time_s").diff()
    return (
        visits.filter(pl.col("share") >= OFTEN_RECORDED * pl.max("share").over("line"))
        .with_columns(
            start=pl.col("position").shift(),
            taken_s=pl.when(pl.col("run").diff() == 0).then(taken_s),
        )
        .filter(pl.col("taken_s") >= 0)
        .sort(pl.col("time_s") - pl.col("taken_s"), "run")
        .with_columns(change_s=pl.col("taken_s").diff().over("service_date", "pattern", "position"))
        .group_by("line", "pattern", "start", "position", pl.col("taken_s").round())
        .agg(buses=pl.len(), changes=pl.count("change_s"), squares=(pl.col("change_s") ** 2).sum())
    )
