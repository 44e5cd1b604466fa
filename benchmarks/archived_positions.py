"""Times `unbunch visits` on Washington's vehicle positions, repeated on day after day.

The second run finds every day remembered. FOLDER holds `gtfs.zip` and `vehicle_positions.csv`.
"""

import csv
import json
from datetime import date, datetime, time, timedelta
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from zoneinfo import ZoneInfo

import typer

from benchmarks.command_cost import import_cost, python_cost

RECORDED = date(2026, 2, 16)
ZONE = ZoneInfo("America/New_York")
STOP_COLUMNS = ("vehicle.current_stop_sequence", "vehicle.current_status", "vehicle.stop_id")


def write_network(feed: Path, path: Path) -> None:
    """Every trip runs on every day."""
    import_cost(feed, path)
    network = json.loads(path.read_text())
    for calendar in network["calendars"]:
        calendar.update(weekdays=list(range(7)), start="2026-01-01", end="2035-12-31", removed=[])
    path.write_text(json.dumps(network))


def write_positions(source: Path, path: Path, positions: int, coordinates_only: bool) -> None:
    with source.open(newline="") as file:
        recorded = list(csv.DictReader(file))

    def on(day: date) -> list[dict[str, object]]:
        noon_s = [datetime.combine(each, time(12), ZONE).timestamp() for each in (RECORDED, day)]
        shift_s, start_date = round(noon_s[1] - noon_s[0]), f"{day:%Y%m%d}"
        return [
            row
            | {"vehicle.trip.start_date": start_date}
            | {"vehicle.timestamp": int(row["vehicle.timestamp"]) + shift_s}
            for row in recorded
        ]

    columns = [name for name in recorded[0] if not (coordinates_only and name in STOP_COLUMNS)]
    rows = (row for days in count() for row in on(RECORDED + timedelta(days)))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(islice(rows, positions))


def main(folder: Path, positions: list[int], coordinates_only: bool = False) -> None:
    print("| Positions | Run | Time | CPU time | Peak memory of a process |\n|---|---|---|---|---|")
    with TemporaryDirectory() as name:
        network, archive, out = (Path(name, each) for each in ("n.json", "in.csv", "out.csv"))
        write_network(folder / "gtfs.zip", network)
        for size in positions:
            write_positions(folder / "vehicle_positions.csv", archive, size, coordinates_only)
            command = "visits", network, archive, "--out", out, "--cache", Path(name, str(size))
            for run in "first", "again":
                started_s = perf_counter()
                cost = python_cost("-m", "unbunch", *command)
                times = f"{perf_counter() - started_s:.1f} s | {cost.cpu_s:.1f} s"
                print(f"| {size:,} | {run} | {times} | {cost.peak_mb:.0f} MB |", flush=True)


if __name__ == "__main__":
    typer.run(main)
