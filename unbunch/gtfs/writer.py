"""Writes a network as a GTFS feed: a whole one, or the agency's own with the trips that changed."""

import zipfile
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from unbunch.delimited import Damage, read_table
from unbunch.errors import FeedError
from unbunch.files import replacing
from unbunch.gtfs.feed import DUTIES, all_files
from unbunch.gtfs.feed_tables import Tables, calendar_tables, fixed_tables, trip_tables
from unbunch.gtfs.importer import import_gtfs_with_notes
from unbunch.gtfs.table import among
from unbunch.network.model import Calendar, Network, Trip
from unbunch.network.versions import distinct_ids

_TRIP_COLUMNS = {
    "trips.txt": ["trip_id"],
    "stop_times.txt": ["trip_id"],
    "frequencies.txt": ["trip_id"],
    "transfers.txt": ["from_trip_id", "to_trip_id"],
    "attributions.txt": ["trip_id"],
}
_A_COLUMN = {
    "transfers.txt": "transfer_type",
    "attributions.txt": "organization_name",
    "calendar.txt": "service_id",
    "calendar_dates.txt": "service_id",
}
"""By which a file's header is found, if not `trip_id`."""


def write_gtfs(network: Network, path: str | Path, source: str | Path | None = None) -> None:
    """Writes a zip. Where versions of a feed repeat a trip id, all but the latest get a suffix.

    With `source`, the feed from which the network came, only the trips that differ are rewritten.
    Its `run_events.txt` is then left out, since drivers' runs no longer fit.
    """
    if not network.located:
        raise FeedError("a GTFS feed needs the stops' coordinates, and this network has none")
    ids = distinct_ids(trip.id for trip in network.trips)
    trips = [replace(trip, id=trip_id) for trip, trip_id in zip(network.trips, ids, strict=True)]
    if source is None:
        service_ids = dict(enumerate(calendar.id for calendar in network.calendars))
        tables = fixed_tables(network) | calendar_tables(network.calendars)
        files = _as_files(tables | trip_tables(network, trips, service_ids))
    else:
        files = _patched(network, trips, Path(source))
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in sorted(files.items()):
            # With no date of writing, one network always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _as_files(tables: Tables) -> dict[str, bytes]:
    return {name: table.write_csv().encode() for name, table in tables.items() if len(table)}


def _patched(network: Network, trips: Sequence[Trip], source: Path) -> dict[str, bytes]:
    routes = [route.id for route in network.routes]
    before, _ = import_gtfs_with_notes(source, routes, strict=False)
    was, files = {trip.id: trip for trip in before.trips}, all_files(source)
    changed = [
        trip
        for trip in trips
        if trip.id not in was or _content(network, trip) != _content(before, was[trip.id])
    ]
    gone = was.keys() - {trip.id for trip in trips}
    if not (changed or gone):
        return files
    tables = {name: _read(name, files[name]) for name in {*_TRIP_COLUMNS, *_A_COLUMN} & {*files}}
    if taken := {trip.id for trip in changed} & ({*tables["trips.txt"]["trip_id"]} - was.keys()):
        raise FeedError(f"{source} already has a trip {min(taken)!r}, which the network lacks")
    service_ids, new_calendars = _services(network, changed, before, tables)
    new = trip_tables(network, changed, service_ids) | calendar_tables(new_calendars)
    models = _models(network, changed, before)
    for name in ("trips.txt", "stop_times.txt"):
        new[name] = _with_own_columns(new[name], tables[name], models)

    rewritten = gone | {trip.id for trip in changed}
    for name in tables.keys() | new.keys():
        old = tables.get(name, pl.DataFrame())
        named = [column for column in _TRIP_COLUMNS.get(name, ()) if column in old.columns]
        dropped = (among(column, rewritten if name in new else gone) for column in named)
        kept = old.filter(~pl.any_horizontal(dropped).fill_null(False)) if named else old
        if len(added := new.get(name, pl.DataFrame())) or len(kept) < len(old):
            files[name] = pl.concat([kept, added], how="diagonal").write_csv().encode()
    return {name: content for name, content in files.items() if name != DUTIES}


def _read(name: str, content: bytes) -> pl.DataFrame:
    if not content.strip(b"\xef\xbb\xbf \t\r\n"):
        return pl.DataFrame()
    return read_table(content, name, [_A_COLUMN.get(name, "trip_id")], None, Damage()).drop("row")


def _calls(network: Network, trip: Trip) -> Hashable:
    pattern = network.patterns[trip.pattern]
    stop_ids = tuple(network.stops[stop].id for stop in pattern.stops)
    line = network.routes[pattern.route].id, pattern.direction_id
    return line, stop_ids, pattern.pickup, pattern.drop_off


def _dates(calendar: Calendar) -> Calendar:
    return replace(calendar, id="")


def _content(network: Network, trip: Trip) -> Hashable:
    times = trip.start_s, network.timings[trip.timing], trip.frequencies
    return _calls(network, trip), times, trip.block_id, _dates(network.calendars[trip.calendar])


def _services(
    network: Network, trips: Sequence[Trip], before: Network, tables: Tables
) -> tuple[dict[int, str], list[Calendar]]:
    """The `service_id` of each calendar in use, and the calendars that the feed lacks.

    One whose dates have changed gets a new id, since other routes may use the old one.
    """
    known = {_dates(calendar): calendar.id for calendar in before.calendars}
    taken = {
        service_id
        for table in tables.values()
        if "service_id" in table.columns
        for service_id in table["service_id"].unique()
    }
    ids, new = {}, []
    for index in sorted({trip.calendar for trip in trips}):
        calendar = network.calendars[index]
        if calendar in before.calendars:
            ids[index] = calendar.id
            continue
        if _dates(calendar) not in known:
            *_, name = distinct_ids([*{*taken, *known.values()}, calendar.id])
            known[_dates(calendar)] = name
            new.append(replace(calendar, id=name))
        ids[index] = known[_dates(calendar)]
    return ids, new


def _models(network: Network, trips: Sequence[Trip], before: Network) -> pl.DataFrame:
    """By new trip and stop, the old ones whose other columns they take.

    That is the trip's own old self, or else the nearest in time with the same stops.
    """
    alike: dict[Hashable, list[Trip]] = {}
    for old in before.trips:
        alike.setdefault(_calls(before, old), []).append(old)
    rows = []
    for trip in trips:
        if others := alike.get(_calls(network, trip)):
            ranks = [(old.id != trip.id, abs(old.start_s - trip.start_s)) for old in others]
            model = others[ranks.index(min(ranks))]
            sequences = network.timings[trip.timing], before.timings[model.timing]
            rows.append((trip.id, model.id, *(each.stop_sequence for each in sequences)))
    schema = {"trip_id": pl.String, "model": pl.String}
    lists = dict.fromkeys(("sequence", "model_sequence"), pl.List(pl.Int64))
    return pl.DataFrame(rows, {**schema, **lists}, orient="row")


def _with_own_columns(new: pl.DataFrame, old: pl.DataFrame, models: pl.DataFrame) -> pl.DataFrame:
    """Such as headsigns, shapes and stops on request. Only what a network can change is new."""
    ours = {"trip_id", "service_id", "block_id", "arrival_time", "departure_time", "stop_sequence"}
    keys, model_keys = ["trip_id"], ["model"]
    old = old.with_columns(model="trip_id")
    if "stop_sequence" in new.columns:
        sequence = pl.col("stop_sequence").cast(pl.Float64, strict=False).cast(pl.Int64)
        new, old = new.with_columns(sequence=sequence), old.with_columns(model_sequence=sequence)
        models = models.explode("sequence", "model_sequence")
        keys, model_keys = [*keys, "sequence"], [*model_keys, "model_sequence"]
    theirs = [column for column in old.columns if column not in {*ours, *model_keys}]
    own = models.join(old.unique(model_keys), model_keys).select(*keys, *theirs, modelled=True)
    both = new.join(own, keys, "left", suffix=" old", maintain_order="left")
    shared = [column for column in theirs if column in new.columns]
    return both.with_columns(
        # Times that the feed left blank are written, and so must be marked as not exact.
        pl.coalesce(column, f"{column} old")
        if column == "timepoint"
        else pl.when("modelled").then(f"{column} old").otherwise(column).alias(column)
        for column in shared
    ).drop("modelled", *keys[1:], *(f"{column} old" for column in shared))
