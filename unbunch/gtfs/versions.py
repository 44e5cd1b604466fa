"""Imports several versions of a feed as one network, and names what is in doubt between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs.importer import import_gtfs_with_notes
from unbunch.gtfs.notes import Note
from unbunch.gtfs.transfers import MAX_WALK_M
from unbunch.network.calendar import overlaps, service_span
from unbunch.network.checks import check_network
from unbunch.network.distances import between_m
from unbunch.network.model import Network, Span, Timing
from unbunch.network.store import read_network
from unbunch.network.versions import Version, combine, dates_in_force


class Imported(NamedTuple):
    network: Network
    notes: list[Note]
    dates: list[tuple[Path, list[Span]]]
    """Of several versions, those that each was given."""


def import_gtfs(
    path: str | Path | Sequence[str | Path],
    routes: Sequence[str] = (),
    strict: bool = True,
    duties: str | Path | None = None,
) -> Network:
    """The network of a GTFS zip or folder, or of a list of its versions.

    It has the named routes, or else all bus routes. A fault in what is being imported is a
    `FeedError`. Without `strict`, it only leaves out the trips that it touches. `duties` is a
    folder with TODS `run_events.txt`, where the feed has none of its own.
    """
    paths = [Path(each) for each in ([path] if isinstance(path, str | PathLike) else path)]
    named = [routes] if isinstance(routes, str) else routes
    return import_versions(paths, named, strict, Path(duties) if duties else None).network


def import_versions(
    paths: Sequence[Path], routes: Sequence[str], strict: bool, duties: Path | None
) -> Imported:
    """A version may be a network file. `duties` goes with the last, and a route with any."""
    if not paths:
        raise FeedError("no feed is given")
    if len(paths) == 1:
        return Imported(*import_gtfs_with_notes(paths[0], routes, strict, duties), [])
    networks, notes, timings = list[Network](), list[Note](), dict[Timing, Timing]()
    unknown = set(routes)
    for n, path in enumerate(paths, 1):
        absent: list[str] = []
        network, own = _version(path, routes, strict, duties if n == len(paths) else None, absent)
        unknown.intersection_update(absent)
        notes += (replace(note, what=f"{path}: {note.what}") for note in own)
        # Timings are most of a network's memory, and most are in every version.
        shared = tuple(timings.setdefault(timing, timing) for timing in network.timings)
        networks.append(replace(network, timings=shared))
    if unknown:
        raise FeedError(f"no version of the feed has a route {min(unknown)!r}")
    versions = list(map(Version, networks, dates_in_force(networks)))
    try:
        check_network(combined := combine(versions))
    except NetworkError as error:
        raise FeedError(f"the feeds do not make one network: {error}") from None
    dates = []
    for path, version in zip(paths, versions, strict=True):
        dates.append((path, overlaps(version.spans, [service_span(version.network)])))
        notes += _doubts(path, version, combined)
    return Imported(combined, notes, dates)


def _version(
    path: Path, routes: Sequence[str], strict: bool, duties: Path | None, absent: list[str]
) -> tuple[Network, list[Note]]:
    if path.suffix.lower() == ".json":
        if duties:
            raise FeedError(f"--duties goes with the last feed named, and {path} is a network")
        absent += routes
        return read_network(path), []
    try:
        return import_gtfs_with_notes(path, routes, strict, duties, absent)
    except FeedError as error:
        raise FeedError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _doubts(path: Path, version: Version, combined: Network) -> Iterator[Note]:
    if not version.spans:
        what = f"{path} is used on no date, since another begins with it and covers them all"
        yield Note(f"{what}: give each its feed_start_date in feed_info.txt", 1, str(path), None)
        return
    kept = {stop.id: stop for stop in combined.stops}
    moved = [
        stop.id
        for stop in (version.network.stops if combined.located else ())
        if between_m(stop, kept[stop.id]) > MAX_WALK_M
    ]
    if moved:
        what = f"{path}: stops put where a later version has them, over {MAX_WALK_M:.0f} m away"
        yield Note(what, len(moved), str(path), None, moved)
