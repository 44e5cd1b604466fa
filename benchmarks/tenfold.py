"""Imports and calibrates real data, and ten times as much, to show how the cost grows.

Usage: python benchmarks/tenfold.py FEED VISITS_FEED VISITS. FEED is only imported. VISITS, with
ISO dates and of one week at most, is calibrated on VISITS_FEED. Both feeds are zips.
"""

import csv
import io
import sys
import zipfile
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from command_cost import Cost, import_cost, python_cost

TIMES = 10
APART_DEGREES = 0.5
IDS = {
    *("route_id", "trip_id", "block_id", "stop_id", "parent_station", "from_stop_id", "to_stop_id"),
    *("trip_id_performed", "trip_id_scheduled", "vehicle_id"),
}
DATES = {"service_date", "actual_arrival_time", "actual_departure_time"}
REPEATED_FILES = {"routes.txt", "stops.txt", "trips.txt", "stop_times.txt", "transfers.txt"}
SHARED_FILES = {"agency.txt", "calendar.txt", "calendar_dates.txt"}

Change = Callable[[str, str, int], str]
"""Gives a column's value in the copy of that number."""


def elsewhere(column: str, value: str, copy: int) -> str:
    """Other routes, in another part of town."""
    if column == "stop_lon":
        return f"{float(value) + copy * APART_DEGREES:.6f}"
    return f"{copy}-{value}" if column in IDS else value


def weeks_later(column: str, value: str, copy: int) -> str:
    """The same trips on other dates. The calendar is made to last."""
    if column in DATES:
        return f"{date.fromisoformat(value[:10]) + timedelta(weeks=copy)}{value[10:]}"
    return f"{int(value[:4]) + 1}1231" if column == "end_date" else value


def copy_table(source: TextIO, target: Path, change: Change, copies: range) -> None:
    with target.open("w", newline="", encoding="utf-8") as file:
        rows, writer = csv.reader(source), csv.writer(file)
        writer.writerow(header := next(rows))
        for copy in copies:
            source.seek(0)
            next(rows)
            for row in rows:
                cells = zip(header, row, strict=True)
                writer.writerow(value and change(column, value, copy) for column, value in cells)


def copy_feed(source: Path, target: Path, change: Change, copies: range) -> Path:
    with (
        TemporaryDirectory() as scratch,
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in (REPEATED_FILES | SHARED_FILES) & set(old.namelist()):
            with io.TextIOWrapper(old.open(name), "utf-8-sig", newline="") as text:
                own = copies if name in REPEATED_FILES else range(1)
                copy_table(text, Path(scratch, name), change, own)
            new.write(Path(scratch, name), name)
    return target


def calibration_cost(feed: Path, visits: Path, change: Change, times: int, scratch: Path) -> Cost:
    feeds = range(times if change is elsewhere else 1)
    network, copied = scratch / "network.json", scratch / "visits.csv"
    import_cost(copy_feed(feed, scratch / "feed.zip", change, feeds), network)
    with visits.open(newline="", encoding="utf-8-sig") as text:
        copy_table(text, copied, change, range(times))
    out = scratch / "fitted.json"
    return python_cost("-m", "unbunch", "network", "calibrate", network, copied, "--out", out)


def print_row(name: str, start_up: Cost, once: Cost, tenfold: Cost) -> None:
    cells = []
    for form, idle, small, large in zip(("{:.1f}", "{:.0f}"), start_up, once, tenfold, strict=True):
        cells.append(" / ".join(map(form.format, (idle, small, large))))
        cells.append(f"{large / small:.1f} ({(large - idle) / (small - idle):.1f})")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(feed: Path, visits_feed: Path, visits: Path, scratch: Path) -> None:
    print("| Work | CPU s: start-up / once / tenfold | Ratio (net) | Peak MB | Ratio (net) |")
    print("|---|--:|--:|--:|--:|")
    costs = [
        import_cost(copy_feed(feed, scratch / "feed.zip", elsewhere, range(n)), scratch / "n.json")
        for n in (1, TIMES)
    ]
    print_row(
        "Import, ten times the routes", python_cost("-c", "import unbunch.cli.network"), *costs
    )

    calibration_cost(visits_feed, visits, elsewhere, 1, scratch)  # It may compile the simulator.
    once = calibration_cost(visits_feed, visits, elsewhere, 1, scratch)
    start_up = python_cost("-c", "import unbunch.cli.network, training.history.cli")
    for more, change in (("routes", elsewhere), ("days", weeks_later)):
        tenfold = calibration_cost(visits_feed, visits, change, TIMES, scratch)
        print_row(f"Calibrate, ten times the {more}", start_up, once, tenfold)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        main(*map(Path, sys.argv[1:]), Path(folder))
