"""Writes matched visits as TIDES: one `stop_visits` table, or a package with `trips_performed`."""

from pathlib import Path

import polars as pl

from unbunch.delimited import FORMULA_START
from unbunch.files import replacing

_RUN = ("service_date", "run_id")


def write_table(visits: pl.DataFrame, timezone: str, path: Path) -> None:
    """`trip_id_scheduled` is added if any trip was run twice, and the advice if there is any."""
    visits = _with_performed_ids(visits)
    columns = _stop_visits(timezone)
    if not visits["trip_id_performed"].equals(visits["trip_id"]):
        columns["trip_id_scheduled"] = pl.col("trip_id")
    if visits["advised_hold_s"].count():
        columns |= {
            "ready_time": _time("ready", timezone),
            "advised_hold_s": pl.col("advised_hold_s").round(3),
            "advised_departure_time": _time("advised_departure", timezone),
            "advice_issued": pl.col("issued"),
            "advice_provisional": pl.col("provisional"),
            "interpolated_over_s": pl.col("interpolated_over_s").round(3),
        }
    write_csv(visits.lazy().select(**columns), path)


def write_package(visits: pl.DataFrame, timezone: str, folder: Path) -> None:
    """With no column that TIDES lacks."""
    visits = _with_performed_ids(visits)
    write_csv(visits.lazy().select(**_stop_visits(timezone)), folder / "stop_visits.csv")
    names = "service_date", "trip_id_performed", "vehicle_id", "route_id", "direction_id"
    trips = visits.lazy().filter(pl.col("order") == 1).select(*names, trip_id_scheduled="trip_id")
    write_csv(trips, folder / "trips_performed.csv")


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
        "boarding_1": count("boardings"),
        "alighting_1": count("alightings"),
        "departure_load": count("departure_load"),
    }


def _time(column: str, timezone: str) -> pl.Expr:
    moment = (pl.col(column).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms", "UTC"))
    return moment.dt.convert_time_zone(timezone).dt.strftime("%Y-%m-%dT%H:%M:%S%:z")


def write_csv(table: pl.LazyFrame, path: Path) -> None:
    """Text that a spreadsheet would run is written after an apostrophe."""
    table = table.with_columns(pl.col(pl.String).str.replace(f"^({FORMULA_START})", "'$1"))
    with replacing(path) as file:
        table.sink_csv(file)
