"""Gives each bus a name of its own, where a feed gives several the same id or label, or none.

A shared name gets the first of these that tells its buses apart: their label or licence plate,
their trip, or the entity's id. All of them get it, so that replicas agree on who is who.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf

from unbunch.control.state import MAX_VEHICLES
from unbunch.network.calendar import gtfs_time
from unbunch.positions.matching import AT_STOP_M, LEAP_M, TOP_SPEED_MPS, Sighting, apart_m
from unbunch.positions.messages import MAX_ID_LENGTH

PLAIN, BY_LABEL, BY_TRIP, BY_ENTITY = range(4)
REMEMBER_S = 900.0
"""A name stays shared for this long after two buses last showed it."""
SAME_TIME_S = 10.0
"""With no coordinates, two trips and stops that are named within this time are two buses'."""


@dataclass(slots=True)
class _Name:
    """What is known of one of the feed's names."""

    detail: int = PLAIN
    shared_s: float = -inf
    leapt_s: float = -inf
    """When it last moved to another trip, further off than a bus could have driven."""
    latest: list[Sighting] = field(default_factory=list)
    """Of each of its buses, in order of time."""
    former_ids: dict[str, str] = field(default_factory=dict)
    renamed_s: float = -inf


class VehicleNames:
    def __init__(self) -> None:
        self._names: dict[str, _Name] = {}

    def assign(self, sightings: list[Sighting], now_s: float) -> list[Sighting]:
        """They are in order of time, and stay so for each bus."""
        groups = defaultdict[str, list[Sighting]](list)
        for seen in sightings:
            if seen.report.anonymous and (trip := _trip_of(seen)):
                seen = _renamed(seen, trip[:MAX_ID_LENGTH])
            groups[seen.report.vehicle_id].append(seen)
        self._names = {
            id_: name
            for id_, name in self._names.items()
            if abs(now_s - name.latest[-1].report.time_s) <= REMEMBER_S
        }
        named = []
        for id_, group in groups.items():
            name = self._names.get(id_) or _Name()
            named += _tell_apart(name, group, now_s)
            if len(self._names) < MAX_VEHICLES:
                self._names[id_] = name
        return named


def _tell_apart(name: _Name, group: list[Sighting], now_s: float) -> list[Sighting]:
    detail = name.detail
    if detail and len(_by_id(group, detail)) > 1:
        name.shared_s = now_s
    elif now_s - name.shared_s > REMEMBER_S:
        detail = PLAIN
    while (leaps_s := _leaps_s(name, group, detail)) is None and detail < BY_ENTITY:
        detail, name.shared_s = detail + 1, now_s
    if detail != name.detail:
        name.former_ids, name.renamed_s = _former_ids(name, group, detail), now_s
        name.detail, name.leapt_s = detail, -inf
    elif leaps_s:
        name.leapt_s = leaps_s[-1]
    if name.former_ids and now_s - name.renamed_s > REMEMBER_S:
        name.former_ids = {}
    if not detail and not name.former_ids:
        name.latest = group[-1:]
        return group
    buses = _by_id(group, detail)
    name.latest = sorted((each[-1] for each in buses.values()), key=lambda s: s.report.time_s)
    return [_renamed(s, id_, name.former_ids.get(id_)) for id_, own in buses.items() for s in own]


def _leaps_s(name: _Name, group: list[Sighting], detail: int) -> list[float] | None:
    """When a name leapt to another trip. None: with this much detail it is still two buses'.

    One leap may be a bad fix at a change of trip, so it takes a second to show that.
    """
    leaps_s = []
    before = _by_id(name.latest, detail)
    for id_, own in _by_id(group, detail).items():
        if any(_listed_apart(*pair) for pair in pairwise(own)):
            return None
        for a, b in pairwise(before.get(id_, [])[-1:] + own):
            if leaps(a, b):
                leaps_s.append(b.report.time_s)
    again = leaps_s and abs(leaps_s[0] - name.leapt_s) <= REMEMBER_S
    return None if again or len(leaps_s) > 1 else leaps_s


def leaps(a: Sighting, b: Sighting) -> bool:
    """Whether a name has moved to another trip, further off than a bus could have driven."""
    other = a.run != b.run or a.report.label != b.report.label
    return other and _out_of_reach(a, b, LEAP_M)


def _listed_apart(a: Sighting, b: Sighting) -> bool:
    """Two entities of one message. Feeds also list one bus twice, for its last trip or next."""
    one, other = a.report, b.report
    if one.entity_id is None or (one.entity_id == other.entity_id and a.run == b.run):
        return False
    if one.point and other.point:
        return _out_of_reach(a, b, AT_STOP_M)
    elsewhere = (one.stop_id, one.stop_sequence) != (other.stop_id, other.stop_sequence)
    return a.run != b.run and elsewhere and abs(one.time_s - other.time_s) <= SAME_TIME_S


def _out_of_reach(a: Sighting, b: Sighting, spare_m: float) -> bool:
    reach_m = TOP_SPEED_MPS * abs(a.report.time_s - b.report.time_s) + spare_m
    return _distance_m(a, b) > reach_m


def _distance_m(a: Sighting, b: Sighting) -> float:
    return apart_m(a.report.point, b.report.point) if a.report.point and b.report.point else 0.0


def _former_ids(name: _Name, group: list[Sighting], detail: int) -> dict[str, str]:
    """By new id. An old id goes to the bus that is on its trip, or else is nearest."""
    former_ids, heirs = {}, _by_id(group, name.detail)
    for old_id, (*_, last) in _by_id(name.latest, name.detail).items():
        fits = [
            (seen.run != last.run, _distance_m(seen, last), _id_of(seen, detail))
            for seen in heirs.get(old_id, [])
            if not _out_of_reach(seen, last, LEAP_M)
        ]
        if fits and (new_id := min(fits)[2]) != old_id:
            former_ids[new_id] = old_id
    return former_ids


def _by_id(group: list[Sighting], detail: int) -> dict[str, list[Sighting]]:
    if not detail:
        return {group[0].report.vehicle_id: group} if group else {}
    buses = defaultdict(list)
    for seen in group:
        buses[_id_of(seen, detail)].append(seen)
    return buses


def _id_of(seen: Sighting, detail: int) -> str:
    report = seen.report
    trip = _trip_of(seen) if detail >= BY_TRIP else None
    by_entity = detail >= (BY_ENTITY if trip else BY_TRIP)
    parts = (
        report.label if detail else None,
        None if report.anonymous else trip,
        report.entity_id if by_entity else None,
    )
    if not (details := ", ".join(filter(None, parts))):
        return report.vehicle_id
    return f"{report.vehicle_id[: MAX_ID_LENGTH // 4]} ({details})"[:MAX_ID_LENGTH]


def _trip_of(seen: Sighting) -> str | None:
    """None where nothing tells the run from the bus's next."""
    report, run, _ = seen
    if run.start_s is not None:
        return " ".join(filter(None, ("trip", run.start_time, run.trip_id)))
    start_time = None if report.start_s is None else gtfs_time(report.start_s)
    if report.extra and (start_time or report.trip_id):
        return " ".join(filter(None, ("extra trip", start_time, report.trip_id)))
    return None


def _renamed(seen: Sighting, id_: str, former_id: str | None = None) -> Sighting:
    return seen._replace(report=replace(seen.report, vehicle_id=id_, former_id=former_id))
