"""Writes every table of a diagnosis as CSV, with the names and units of `diagnosis.json`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from unbunch.visits.tides import write_csv

Row = dict[str, Any]

LINE_TABLES = {
    "days": ("days",),
    "weeks": ("weeks",),
    "periods": ("periods",),
    "before_after": ("before_after",),
    "stops": ("stops",),
    "stop_hours": ("stop_hours",),
    "links": ("links",),
    "running_times": ("running_time", "by_period"),
    "timepoint_times": ("running_time", "between_timepoints"),
    "timepoint_times_by_period": ("running_time", "between_timepoints", "by_period"),
}
"""By its file's name: the way from a line to a list of rows."""
TABLES = ("routes", "lines", "corridors", "unmeasured_lines", *LINE_TABLES)
_NAMES = ("route_id", "direction_id", "start", "end", "start_stop_id", "end_stop_id")


def write_tables(folder: Path, document: Mapping[str, Any]) -> None:
    """A table with no row gets no file, and an earlier diagnosis's is removed."""
    for name in TABLES:
        way = ("lines", *LINE_TABLES[name]) if name in LINE_TABLES else (name,)
        # A line at a time, since rows as dictionaries are large.
        parts = [
            pl.DataFrame(rows, infer_schema_length=None)
            for each in document[way[0]]
            if (rows := list(_rows(each, way[1:], {})))
        ]
        if parts:
            table = pl.concat(parts, how="diagonal_relaxed")
            write_csv(table.lazy().with_columns(pl.col(float).round(3)), folder / f"{name}.csv")
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)


def _rows(part: Any, way: tuple[str, ...], names: Row) -> Iterator[Row]:
    """Each row begins with the names of what it belongs to."""
    if isinstance(part, list):
        for each in part:
            yield from _rows(each, way, names)
    elif part and way:
        yield from _rows(part[way[0]], way[1:], names | {n: part[n] for n in _NAMES if n in part})
    elif part:
        yield names | dict(_flat(part))


def _flat(part: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A list of rows is left to its own table, but for the stops to hold at."""
    for name, value in part.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}_")
        elif not isinstance(value, list):
            yield prefix + name, value
        elif prefix == "holding_":
            yield prefix + name, "; ".join(stop["name"] for stop in value)
        elif name.endswith(("_ids", "_names", "_dates")):
            yield prefix + name, "; ".join(map(str, value))
