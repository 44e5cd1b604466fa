"""Times `unbunch network import` on the feeds named, and on made-up feeds of growing size."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIPS_A_ROUTE, STOPS_A_ROUTE = 500, 50
ROUTE_COUNTS = (10, 40)


def measure(feed: Path, scratch: Path) -> str:
    """Wall time and peak memory of the whole command, start-up included."""
    command = [sys.executable, "-m", "unbunch", "network", "import", str(feed)]
    began_s = time.perf_counter()
    child = subprocess.Popen([*command, "--out", scratch / "n.json"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{feed} did not import")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{time.perf_counter() - began_s:.1f} s, {peak_mb:.0f} MB"


def write_grid(folder: Path, route_count: int) -> None:
    """Parallel routes of equal size, on which each trip has its own timing."""
    routes, trips, stops = range(route_count), range(TRIPS_A_ROUTE), range(STOPS_A_ROUTE)

    def clock(trip: int, stop: int) -> str:
        time_s = 18_000 + 120 * trip + (60 + trip) * stop
        return f"{time_s // 3600}:{time_s // 60 % 60:02}:{time_s % 60:02}"

    files = {
        "agency": ("agency_timezone", ["UTC"]),
        "calendar_dates": ("service_id,date,exception_type", ["day,20240506,1"]),
        "routes": ("route_id", map(str, routes)),
        "stops": (
            "stop_id,stop_lat,stop_lon",
            (f"{r}-{s},{41 + r / 1000},{s / 250}" for r in routes for s in stops),
        ),
        "trips": (
            "route_id,service_id,trip_id",
            (f"{r},day,{r}-{t}" for r in routes for t in trips),
        ),
        "stop_times": (
            "trip_id,arrival_time,departure_time,stop_id,stop_sequence",
            (
                f"{r}-{t},{clock(t, s)},{clock(t, s)},{r}-{s},{s + r}"
                for r in routes
                for t in trips
                for s in stops
            ),
        ),
    }
    for name, (header, rows) in files.items():
        with (folder / f"{name}.txt").open("w") as file:
            file.write(f"{header}\n")
            file.writelines(f"{row}\n" for row in rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for feed in sys.argv[1:]:
            print(f"{feed}: {measure(Path(feed), scratch)}")
        for count in ROUTE_COUNTS:
            write_grid(scratch, count)
            stop_times = count * TRIPS_A_ROUTE * STOPS_A_ROUTE
            print(f"made up, {stop_times:,} stop times: {measure(scratch, scratch)}")


if __name__ == "__main__":
    main()
