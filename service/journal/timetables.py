"""Keeps in a journal each timetable that it ran under, so that its entries can still be read."""

import zlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from contextlib import closing
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from service.journal.entries import BatchEntry
from service.journal.opening import chosen_fleet, open_journal
from service.journal.store import Journal, checked_header, entries_after, entries_backwards
from unbunch.control.schedule import DAY_CHANGES_S
from unbunch.errors import JournalError, NetworkError
from unbunch.network.calendar import ONE_DAY, effective_date, joined
from unbunch.network.model import Network, Span
from unbunch.network.store import network_from, network_json
from unbunch.network.versions import Version, combine, on_routes, until_it_begins

HEADER_KEY = "timetables"


class Served(NamedTuple):
    fingerprint: str
    """Of the fleets that had it, and the name under which it is stored."""
    after: int
    """The number of the last entry before it."""


def served_in(header: Mapping[str, str]) -> list[Served]:
    """Oldest first."""
    try:
        return msgspec.json.decode(header.get(HEADER_KEY, "[]"), type=list[Served])
    except ValueError:
        return []


def packed(network: Network) -> bytes:
    return zlib.compress(network_json(network), 1)


def record(journal: Journal, new: Served, body: bytes) -> None:
    """It drops those whose entries have all been pruned."""
    served = [*served_in(journal.header()), new]
    first = min((entry_id.number for entry_id, _ in journal.read(0, 1)), default=0)
    kept = [each for each, later in pairwise(served) if not first > later.after > 0] + [new]
    journal.save_timetable(new.fingerprint, body)
    journal.write_header({HEADER_KEY: msgspec.json.encode(kept).decode()})
    for name in {each.fingerprint for each in served} - {each.fingerprint for each in kept}:
        journal.drop_timetable(name)


def continued(journal: Journal, loaded: Network, now_s: float | None) -> Network:
    """For a start with next week's timetable: the journal's last one serves until that begins.

    With no `now_s`, the clock is that of the live fleet's last event.
    """
    if not (served := served_in(journal.header())):
        return loaded
    if now_s is None:
        batches = (
            entry for _, entry in entries_backwards(journal) if isinstance(entry, BatchEntry)
        )
        now_s = next((None if each.simulation_id else each.now_s for each in batches), None)
    if now_s is None or effective_date(loaded) < (today := _service_date(now_s, loaded.timezone)):
        return loaded
    last = _stored(journal, served[-1])
    return until_it_begins(last, loaded, today) if last and last != loaded else loaded


def journal_network(journal: Journal, given: Network | None, simulation_id: str | None) -> Network:
    """One network, in which each date has the timetable that most of its events came under.

    `given` stands for a timetable that was not stored, and for one that has the same trips on its
    routes. Only those routes are kept.
    """
    served, versions = served_in(journal.header()), list[Version]()
    for place, spans in _dates_served(journal, served, simulation_id).items():
        stored = _stored(journal, served[place - 1]) if place else None
        if not (network := stored or given):
            raise JournalError(
                f"the journal {journal.name} lacks a timetable that it ran under: "
                "give one to `unbunch visits`"
            )
        if given:
            network = on_routes(network, {route.id for route in given.routes})
            network = given if not network.trips or _trips(network) == _trips(given) else network
        if versions and _trips(network) == _trips(versions[-1].network):
            spans += versions.pop().spans
        versions.append(Version(network, joined(spans)))
    return combine(versions) if len(versions) > 1 else versions[0].network


def stored_network(state: str, given: Network | None, simulation_id: str | None) -> Network:
    """For the reader of recorded service too, which finds this by its entry point."""
    with closing(open_journal(state, writing=False)) as journal:
        checked_header(journal)
        return journal_network(journal, given, chosen_fleet(journal, simulation_id))


def _dates_served(
    journal: Journal, served: list[Served], simulation_id: str | None
) -> dict[int, list[Span]]:
    """By place in `served`, from 1: 0 is whatever came before. Together they cover all dates."""
    timezone, afters = journal.header().get("timezone", "UTC"), [each.after for each in served]
    sizes = defaultdict[date, Counter[int]](Counter)
    for entry_id, entry in entries_after(journal):
        if isinstance(entry, BatchEntry) and entry.simulation_id == simulation_id and entry.now_s:
            place = bisect_left(afters, entry_id.number)
            sizes[_service_date(entry.now_s, timezone)][place] += len(entry.events)
    days, spans = sorted(sizes), defaultdict[int, list[Span]](list)
    places = [sizes[day].most_common(1)[0][0] for day in days] or [len(served)]
    firsts, lasts = [date.min, *days[1:]], [*(day - ONE_DAY for day in days[1:]), date.max]
    for place, first, last in zip(places, firsts, lasts, strict=True):
        spans[place].append((first, last))
    return spans


def _trips(network: Network) -> set[Hashable]:
    timings, calendars = network.timings, network.calendars
    return {
        (trip.id, trip.start_s, trip.frequencies, timings[trip.timing], calendars[trip.calendar])
        for trip in network.trips
    }


def _service_date(time_s: float, timezone: str) -> date:
    return datetime.fromtimestamp(time_s - DAY_CHANGES_S, ZoneInfo(timezone)).date()


def _stored(journal: Journal, served: Served) -> Network | None:
    """None if it is missing or damaged."""
    try:
        return network_from(zlib.decompress(journal.timetable(served.fingerprint)), "")
    except (zlib.error, NetworkError):
        return None
