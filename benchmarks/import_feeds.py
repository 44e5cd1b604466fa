"""Times `unbunch network import` on the feeds named, and on made-up feeds of growing size."""

import json
import sys
import tempfile
from pathlib import Path

from command_cost import import_cost

TRIPS_A_ROUTE, STOPS_A_ROUTE = 500, 50
ROUTE_COUNTS = (10, 40)


def print_row(feed: Path, scratch: Path, name: str | None = None) -> None:
    cost = import_cost(feed, out := scratch / "network.json")
    network = json.loads(out.read_bytes())
    calls = sum(len(network["patterns"][trip["pattern"]]["stops"]) for trip in network["trips"])
    print(f"| {name or network['name']} | {calls:,} | {cost.cpu_s:.1f} | {cost.peak_mb:.0f} |")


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
    print("| Feed | Stop times | CPU s | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for feed in sys.argv[1:]:
            print_row(Path(feed), scratch)
        for count in ROUTE_COUNTS:
            write_grid(scratch, count)
            print_row(scratch, scratch, "Made up, no two trips timed alike")


if __name__ == "__main__":
    main()
