"""A town made up from a seed, and the files that its agency would have.

Each route runs both ways every 8 minutes, more slowly in the peaks. Routes come in pairs, which
share the middle third of their stops. Nothing here comes from the code that is measured.
"""

import math
import zipfile
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

ZONE = "America/Chicago"
FIRST_DAY = date(2026, 4, 6)
FIRST_START_S, HEADWAY_S, LAYOVER_S = 6 * 3600, 480, 420
LINK_S, PEAK_SLOWING = (60.0, 100.0), 0.2
LINK_DEGREES, ROUTE_DEGREES, ROAD_DEGREES = 0.005, 0.004, 0.0002
TIMEPOINT_EVERY = 4
START_SD_S, LINK_SD_S, GPS_SD_DEGREES = 50.0, 14.0, 0.00004
BOARDINGS, STOPS_RIDDEN, DOOR_S, BOARD_S = 2.0, 5, 4, 3
REPORT_EVERY_S = 30


@dataclass(frozen=True)
class Town:
    routes: int = 2
    stops: int = 30
    """Of each route, in each direction."""
    hours: float = 16.0
    days: int = 1
    """That are recorded."""
    seed: int = 0

    def calls(self) -> pl.DataFrame:
        """Every trip's call at every stop, in order."""
        shape = self.routes, 2, math.ceil(self.hours * 3600 / HEADWAY_S), self.stops
        route, direction, turn, at = np.indices(shape)
        start_s = FIRST_START_S + HEADWAY_S * turn + 60 * (route % 8)
        peak = np.cos((start_s // 3600 - 8) * 2 * np.pi / 9).clip(0)
        link_s = np.random.default_rng(self.seed).uniform(*LINK_S, (*shape[:2], 1, self.stops))
        due_s = start_s + (link_s * (at > 0) * (1 + PEAK_SLOWING * peak)).cumsum(axis=3).round()
        turns_each_way = math.ceil(((due_s - start_s).max() + LAYOVER_S) / HEADWAY_S)
        along = np.where(direction, self.stops - 1 - at, at)
        street = np.where(along * 3 // self.stops == 1, route - route % 2, route)
        columns = {
            "route_id": route,
            "direction_id": direction,
            "turn": turn,
            "bus": (turn + direction * turns_each_way) % (2 * turns_each_way),
            "street": street,
            "along": along,
            "stop_sequence": at + 1,
            "timepoint": ((at % TIMEPOINT_EVERY == 0) | (at == self.stops - 1)).astype(int),
            "due_s": due_s.astype(int),
            "stop_lat": 41.5 + ROUTE_DEGREES * street + ROAD_DEGREES * direction,
            "stop_lon": -87.9 + LINK_DEGREES * along,
        }
        return pl.DataFrame({name: each.ravel() for name, each in columns.items()}).with_columns(
            trip_id=pl.format("{}-{}-{}", "route_id", "direction_id", "turn"),
            block_id=pl.format("{}-{}", "route_id", "bus"),
            stop_id=pl.format("{}-{}-{}", "street", "direction_id", "along"),
        )

    def driven(self) -> pl.DataFrame:
        """The calls as they were made on each day, with POSIX times."""
        calls, days = self.calls(), []
        shape = len(calls) // self.stops, self.stops
        for number in range(self.days):
            day, random = FIRST_DAY + timedelta(number), np.random.default_rng([self.seed, number])
            midnight_s = int(datetime.combine(day, time(), ZoneInfo(ZONE)).timestamp())
            late_s = random.normal(0, LINK_SD_S, shape).cumsum(axis=1)
            late_s += abs(random.normal(0, START_SD_S, (shape[0], 1)))
            on = random.poisson(BOARDINGS, shape)
            on[:, -1] = 0
            off = np.zeros_like(on)
            off[:, STOPS_RIDDEN:] = on[:, :-STOPS_RIDDEN]
            off[:, -1] += (on - off).sum(axis=1)
            left_s = calls["due_s"] + midnight_s + pl.Series(late_s.ravel().astype(int))
            days.append(
                calls.with_columns(
                    service_date=day,
                    midnight_s=midnight_s,
                    came_s=left_s - DOOR_S - BOARD_S * pl.Series(on.ravel()),
                    left_s=left_s,
                    boarding_1=on.ravel(),
                    alighting_1=off.ravel(),
                    departure_load=(on - off).cumsum(axis=1).ravel(),
                )
            )
        return pl.concat(days)

    def write_feed(self, path: Path) -> None:
        calls, due_s = self.calls(), pl.col("due_s")
        parts = due_s // 3600, due_s // 60 % 60, due_s % 60
        clock = pl.concat_str([part.cast(pl.String).str.zfill(2) for part in parts], separator=":")
        week = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
        span = {"start_date": f"{FIRST_DAY:%Y%m%d}", "end_date": f"{FIRST_DAY.year + 3}1231"}
        agency = {"agency_name": "Town", "agency_url": "https://example.org"}
        tables = {
            "agency": pl.DataFrame(agency | {"agency_timezone": ZONE}),
            "calendar": pl.DataFrame({"service_id": "daily"} | dict.fromkeys(week, 1) | span),
            "routes": calls.select("route_id", route_short_name="route_id", route_type=3),
            "stops": calls.select("stop_id", "stop_lat", "stop_lon", stop_name="stop_id"),
            "trips": calls.select(
                "route_id", "trip_id", "direction_id", "block_id", service_id=pl.lit("daily")
            ),
            "stop_times": calls.select(
                *("trip_id", "stop_id", "stop_sequence", "timepoint"),
                arrival_time=clock,
                departure_time=clock,
            ),
        }
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as feed:
            for name, table in tables.items():
                feed.writestr(f"{name}.txt", table.unique(maintain_order=True).write_csv())

    def write_visits(self, path: Path) -> None:
        """As TIDES `stop_visits`."""
        self.driven().select(
            *("service_date", "route_id", "direction_id", "stop_id"),
            *("boarding_1", "alighting_1", "departure_load"),
            trip_id_performed="trip_id",
            vehicle_id="block_id",
            scheduled_stop_sequence="stop_sequence",
            schedule_departure_time=_local(pl.col("midnight_s") + pl.col("due_s")),
            actual_arrival_time=_local(pl.col("came_s")),
            actual_departure_time=_local(pl.col("left_s")),
        ).write_csv(path)

    def write_positions(self, path: Path) -> None:
        """As TIDES `vehicle_locations`, with coordinates and no stops."""
        left_s, time_s = pl.col("left_s"), pl.col("time_s")
        run = "service_date", "trip_id"
        onward = pl.col("left_s", "stop_lat", "stop_lon").shift(-1).over(run).name.prefix("next_")
        first_s = left_s + -left_s % REPORT_EVERY_S
        reports = (
            self.driven()
            .with_columns(onward)
            .with_columns(time_s=pl.int_ranges(first_s, "next_left_s", REPORT_EVERY_S))
            .explode("time_s", empty_as_null=False)
            .drop_nulls("time_s")
            .sort("time_s", maintain_order=True)
        )
        share = (time_s - left_s) / (pl.col("next_left_s") - left_s)
        errors = np.random.default_rng(self.seed).normal(0, GPS_SD_DEGREES, (2, len(reports)))
        latitude, longitude = (
            pl.col(name) + share * (pl.col(f"next_{name}") - pl.col(name)) + pl.Series(error)
            for name, error in zip(("stop_lat", "stop_lon"), errors, strict=True)
        )
        reports.select(
            "service_date",
            event_timestamp=_local(time_s),
            vehicle_id="block_id",
            trip_id_scheduled="trip_id",
            latitude=latitude,
            longitude=longitude,
        ).write_csv(path, float_precision=6)

    def events(self) -> list[dict[str, object]]:
        """Each bus's `ready` at each stop, in order of time."""
        return (
            self.driven()
            .sort("left_s", maintain_order=True)
            .select(
                *("trip_id", "stop_sequence"),
                type=pl.lit("ready"),
                time="left_s",
                vehicle_id="block_id",
                load="departure_load",
            )
            .to_dicts()
        )


def _local(time_s: pl.Expr) -> pl.Expr:
    return pl.from_epoch(time_s).dt.convert_time_zone(ZONE).dt.strftime("%FT%T%:z")
