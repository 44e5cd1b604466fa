"""A made-up network of any size, and the events that its buses report.

A route has 20 buses, which run both ways every 6 minutes from 05:00 to 21:00, past 40 stops that
are 75 s apart. Routes come in pairs, which share their middle ten stops.
"""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import polars as pl

from unbunch.network.calendar import day_start_s
from unbunch.network.model import Calendar, Demand, Network, Pattern, Route, Stop, Timing, Trip

BUSES_A_ROUTE = 20
STOPS = 40
SHARED = range(15, 25)
LINK_S, LINK_M = 75.0, 400.0
HEADWAY_S = 360.0
STARTS_S = np.arange(5 * 3600.0, 21 * 3600.0, HEADWAY_S)
FIRST_DAY = date(2026, 3, 3)
ZONE = "America/Chicago"
DISPATCH_SD_S, LINK_SD_S = 60.0, 15.0


def fleet_network(buses: int) -> Network:
    routes = range(buses // BUSES_A_ROUTE)
    stops: dict[str, int] = {}
    patterns, trips = [], []
    for route in routes:
        for direction in (0, 1):
            ids = [
                f"{route - route % 2 if at in SHARED else route}-{direction}-{at}"
                for at in range(STOPS)
            ]
            trips += [
                Trip(f"{route}-{direction}-{turn}", len(patterns), 0, 0, start_s, f"{route}-{bus}")
                for turn, start_s in enumerate(STARTS_S.tolist())
                for bus in [_bus(turn, direction)]
            ]
            patterns.append(
                Pattern(
                    route,
                    direction,
                    tuple(stops.setdefault(id_, len(stops)) for id_ in ids),
                    tuple(LINK_M * at for at in range(STOPS)),
                    (True,) * STOPS,
                    (True,) * STOPS,
                    Demand((50.0,), (1.0,) * STOPS, (1.0,) * STOPS),
                )
            )
    times_s = tuple(LINK_S * at for at in range(STOPS))
    return Network(
        f"{buses} buses",
        ZONE,
        tuple(Stop(id_, f"Stop {id_}", 41.0 + 1e-5 * n, -87.0) for id_, n in stops.items()),
        tuple(Route(str(route), f"Route {route}") for route in routes),
        tuple(patterns),
        (Timing(times_s, times_s, tuple(range(1, STOPS + 1))),),
        (Calendar("daily", tuple(range(7)), FIRST_DAY, date(2036, 1, 1)),),
        tuple(trips),
    )


def day_events(buses: int, day: int = 0, hours: float = 16.0) -> pl.Series:
    """Each bus's `ready` at each stop, as JSON and in order of time, until `hours` are up."""
    starts_s = STARTS_S[: round(hours * 3600 / HEADWAY_S)]
    shape = buses // BUSES_A_ROUTE, 2, len(starts_s), STOPS
    route, direction, turn, position = np.indices(shape, np.int32).reshape(4, -1)
    random = np.random.default_rng(day)
    late_s = abs(random.normal(0, DISPATCH_SD_S, (*shape[:3], 1)))
    late_s = late_s + random.normal(0, LINK_SD_S, shape).cumsum(axis=3)
    time_s = STARTS_S[turn] + LINK_S * position + late_s.ravel()
    columns = {"route": route, "direction": direction, "turn": turn, "bus": _bus(turn, direction)}
    load = random.poisson(1 + 25 * np.sin(np.pi * position / STOPS))
    origin_s = day_start_s(FIRST_DAY + timedelta(day), ZONE)
    event = pl.struct(
        type=pl.lit("ready"),
        time=pl.from_epoch((origin_s + pl.col("time_s")).cast(pl.Int64)).dt.strftime("%FT%TZ"),
        vehicle_id=pl.format("{}-{}", "route", "bus"),
        trip_id=pl.format("{}-{}-{}", "route", "direction", "turn"),
        stop_sequence="stop_sequence",
        load="load",
    )
    return (
        pl.DataFrame(columns | {"time_s": time_s, "stop_sequence": position + 1, "load": load})
        .filter(pl.col("time_s") <= starts_s[-1])
        .sort("time_s")
        .select(event.struct.json_encode())
        .to_series()
    )


def batches(events: pl.Series, size: int) -> Iterator[str]:
    """As request bodies."""
    for first in range(0, len(events), size):
        yield f'{{"events":[{",".join(events.slice(first, size))}]}}'


def _bus(turn: int, direction: int) -> int:
    """A bus starts back half a cycle after it started out."""
    return (turn + direction * BUSES_A_ROUTE // 2) % BUSES_A_ROUTE
