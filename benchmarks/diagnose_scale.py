"""Times `unbunch diagnose` on more and more days of made-up stop visits, and gives its memory.

Time should grow in proportion to the days, and memory should not. `--keep` keeps the last report.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import typer

from unbunch.network.calendar import day_start_s
from unbunch.network.model import Calendar
from unbunch.network.store import load_network, save_network
from unbunch.scenarios.scenario import Scenario, prepare_scenario

FIRST = date(2026, 1, 5)
START_SD_S, LINK_SD_S, LOST_A_LINK_S = 60.0, 25.0, 7.0


def write_visits(scenario: Scenario, days: int, folder: Path) -> int:
    """A Parquet file a day. Each bus starts a little off time, and loses time on its way."""
    network, timetable, layout = scenario.network, scenario.timetable, scenario.network_index.layout
    run, random = timetable.run, np.random.default_rng(0)
    visits = pl.DataFrame(
        {
            "trip_id_performed": [network.trips[trip].id for trip in timetable.trip[run]],
            "stop_id": [network.stops[stop].id for stop in layout.stop[timetable.pattern_stop]],
            "scheduled_stop_sequence": [n for each in timetable.timing for n in each.stop_sequence],
        }
    )
    folder.mkdir()
    for day in (FIRST + timedelta(n) for n in range(days)):
        lost_s = np.cumsum(random.normal(LOST_A_LINK_S, LINK_SD_S, len(run)))
        first_s = lost_s[timetable.first_visit[:-1]]
        late_s = lost_s + (random.normal(0.0, START_SD_S, len(first_s)) - first_s)[run]
        left_s = day_start_s(day, network.timezone) + timetable.departure_s + late_s
        own = visits.with_columns(service_date=day, actual_departure_time=left_s.round())
        own.write_parquet(folder / f"{day}.parquet")
    return days * len(run)


def main(network: str = "city", days: str = "28,112,364", keep: Path | None = None) -> None:
    scenario = prepare_scenario(load_network(network))
    daily = Calendar("daily", tuple(range(7)), FIRST, FIRST + timedelta(3650))
    trips = (scenario.network.trips[trip] for trip in np.unique(scenario.timetable.trip))
    trips = tuple(replace(trip, calendar=0) for trip in trips)
    print("| Days | Visits | CPU (s) | Peak memory (MB) |\n|---|---|---|---|")
    for count in map(int, days.split(",")):
        with TemporaryDirectory() as scratch:
            saved, records, out = (
                Path(scratch) / name for name in ("network.json", "stops", "out")
            )
            save_network(replace(scenario.network, calendars=(daily,), trips=trips), saved)
            visits = write_visits(scenario, count, records)
            command = [sys.executable, "-m", "unbunch", "diagnose", saved, records, "--out", out]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, used = os.wait4(process.pid, 0)
            if status:
                raise typer.Exit(1)
            cpu_s, peak_mb = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
            print(f"| {count} | {visits:,} | {cpu_s:.0f} | {peak_mb:,.0f} |", flush=True)
            if keep:
                shutil.copytree(out, keep, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
