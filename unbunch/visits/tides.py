"""Writes matched visits as TIDES: one `stop_visits` table, or a package with `trips_performed`."""

import json
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from unbunch.delimited import FORMULA_START
from unbunch.files import replacing, write_atomically
from unbunch.network.calendar import day_start_s
from unbunch.network.model import Network
from unbunch.visits.records import StoredRecords

SPECIFICATION = "https://raw.githubusercontent.com/TIDES-transit/TIDES/main/spec"
_RUN = ("service_date", "run_id")


def write_table(records: StoredRecords, network: Network, path: Path) -> None:
    """`trip_id_scheduled` is added if any trip was run twice, and the advice if there is any."""
    columns = _stop_visits(timezone := network.timezone)
    runs = (part.select(*_RUN, "trip_id").unique().collect() for part in records.parts)
    if any(own.select("service_date", "trip_id").is_duplicated().any() for own in runs):
        columns["trip_id_scheduled"] = pl.col("trip_id")
    if records.scan().select(pl.col("advised_hold_s").count()).collect().item():
        columns |= {
            "ready_time": _time("ready", timezone),
            "advised_hold_s": pl.col("advised_hold_s").round(3),
            "advised_departure_time": _time("advised_departure", timezone),
            "advice_issued": pl.col("issued"),
            "advice_provisional": pl.col("provisional"),
            "interpolated_over_s": pl.col("interpolated_over_s").round(3),
        }
    if records.scan().select(pl.col("acknowledged").any()).collect().item():
        columns["advice_acknowledged"] = pl.col("acknowledged")
    batches = map(_with_performed_ids, records.batches())
    _write_parts((visits.lazy().select(**columns) for visits in batches), path)


def write_package(records: StoredRecords, network: Network, folder: Path) -> None:
    """With no column that TIDES lacks."""
    names = "service_date", "trip_id_performed", "vehicle_id", "route_id", "direction_id"
    trips, timezone = list[pl.DataFrame](), network.timezone
    by_frequency = [index for index, trip in enumerate(network.trips) if trip.frequencies]
    own_start = pl.col("start_s").is_not_null() & ~pl.col("trip").is_in(by_frequency)
    added = pl.when(pl.col("extra") | own_start)
    facts = {
        "trip_id_scheduled": pl.col("trip_id"),
        "trip_type": pl.lit("In service"),
        "schedule_relationship": added.then(pl.lit("Added")).otherwise(pl.lit("Scheduled")),
    }

    def stop_visits(visits: pl.DataFrame) -> pl.LazyFrame:
        trips.append(visits.filter(order=1).select(*names, **facts))
        return visits.lazy().select(**_stop_visits(timezone))

    batches = map(_with_performed_ids, records.batches())
    _write_parts(map(stop_visits, batches), folder / "stop_visits.csv")
    performed = pl.concat(trips)
    if len(records.cancelled):
        cancelled = _cancelled(records.cancelled, timezone)
        made = performed.select("service_date", "trip_id_performed")
        performed = pl.concat(
            [performed, cancelled.join(made, made.columns, "anti")], how="diagonal"
        )
    write_csv(performed.lazy(), folder / "trips_performed.csv")
    write_atomically(folder / "datapackage.json", json.dumps(_descriptor(network), indent=2))


def _descriptor(network: Network) -> dict[str, object]:
    resources = [
        {
            "name": table,
            "tides-table": table,
            "path": f"{table}.csv",
            "profile": "tabular-data-resource",
            "schema": f"{SPECIFICATION}/{table}.schema.json",
        }
        for table in ("stop_visits", "trips_performed")
    ]
    return {
        "name": "unbunch-visits",
        "title": f"Stop visits of {network.name}",
        "profile": f"{SPECIFICATION}/tides-datapackage-profile.json",
        "resources": resources,
    }


def _cancelled(runs: pl.DataFrame, timezone: str) -> pl.DataFrame:
    origins_s = {day: day_start_s(day, timezone) for day in runs["service_date"].unique()}
    runs = runs.with_columns(
        due=pl.col("service_date").replace_strict(origins_s) + pl.col("start_s")
    )
    start = pl.col("start_s").cast(pl.Int64)
    return runs.select(
        "service_date",
        trip_id_performed=pl.concat_str("trip_id", start, separator="_", ignore_nulls=True),
        trip_id_scheduled="trip_id",
        schedule_trip_start=_time("due", timezone),
        schedule_relationship=pl.lit("Canceled"),
    )


def _with_performed_ids(visits: pl.DataFrame) -> pl.DataFrame:
    """The GTFS id serves where a trip was run once."""
    runs = visits.select(pl.struct(_RUN).rle()).to_series().struct["len"]
    firsts = visits[runs.cum_sum() - runs].select(*_RUN, "trip_id")
    once = ~firsts.select("service_date", "trip_id").is_duplicated()
    performed = firsts["trip_id"].zip_with(once, firsts["run_id"])
    run = pl.int_range(len(runs), eager=True).repeat_by(runs).explode()
    order = pl.int_range(pl.len()) - (runs.cum_sum() - runs)[run] + 1
    return visits.with_columns(trip_id_performed=performed[run], order=order)


def _stop_visits(timezone: str) -> dict[str, pl.Expr]:
    def count(column: str) -> pl.Expr:
        counted = (pl.col(column) >= 0) & ~(pl.col("averaged") & (column != "departure_load"))
        return pl.when(counted).then(column).round().cast(pl.Int64, strict=False)

    return {
        "service_date": pl.col("service_date"),
        "trip_id_performed": pl.col("trip_id_performed"),
        "trip_stop_sequence": pl.col("order"),
        "scheduled_stop_sequence": pl.col("stop_sequence"),
        "vehicle_id": pl.col("vehicle_id"),
        "stop_id": pl.col("stop_id"),
        "schedule_departure_time": _time("scheduled", timezone),
        "actual_arrival_time": _time("arrival", timezone),
        "actual_departure_time": _time("departure", timezone),
        "dwell": pl.col("dwell_s").round().cast(pl.Int64),
        "boarding_1": count("boardings") - count("rear_boardings").fill_null(0),
        "alighting_1": count("alightings") - count("rear_alightings").fill_null(0),
        "departure_load": count("departure_load"),
        "boarding_2": count("rear_boardings"),
        "alighting_2": count("rear_alightings"),
    }


def _time(column: str, timezone: str) -> pl.Expr:
    moment = (pl.col(column).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms", "UTC"))
    return moment.dt.convert_time_zone(timezone).dt.strftime("%Y-%m-%dT%H:%M:%S%:z")


def write_csv(table: pl.LazyFrame, path: Path) -> None:
    """Text that a spreadsheet would run is written after an apostrophe."""
    _write_parts([table], path)


def _write_parts(parts: Iterable[pl.LazyFrame], path: Path) -> None:
    as_text = pl.col(pl.String).str.replace(f"^({FORMULA_START})", "'$1")
    with replacing(path) as file:
        for index, part in enumerate(parts):
            part.with_columns(as_text).collect().write_csv(file, include_header=not index)
