"""Reads a VehiclePositions message into plain reports. A junk value is read as absent."""

import heapq
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Literal

from google.transit import gtfs_realtime_pb2 as pb

from unbunch.core.tracking import MAX_LOAD_RATIO
from unbunch.positions.messages import (
    EXTRA,
    NOT_RUNNING,
    read_id,
    read_time_s,
    trip_name,
)

Outcome = Literal["used", "repeated", "not_in_network", "unplaced", "bad_time", "unusable"]
"""What became of a report."""

DROPPED: dict[str, Outcome] = {
    "no_name": "unusable",
    "trip_cancelled": "unusable",
    "vehicle_limit": "unusable",
    "no_time": "bad_time",
    "too_old": "bad_time",
    "too_new": "bad_time",
    "not_in_network": "not_in_network",
    "out_of_order": "repeated",
    "no_position": "unplaced",
    "off_route": "unplaced",
    "not_under_way": "unplaced",
    "impossible_move": "unplaced",
}
"""Each cause for which a report is dropped, and the outcome that it counts under."""

_FULL = (pb.VehiclePosition.FULL, pb.VehiclePosition.NOT_ACCEPTING_PASSENGERS)
_MAY_BE_EMPTY = (pb.VehiclePosition.EMPTY, pb.VehiclePosition.MANY_SEATS_AVAILABLE)
_RENUMBERED = (pb.TripDescriptor.NEW, pb.TripDescriptor.REPLACEMENT)


# Read-only, but not frozen, which would take five times as long to make.
@dataclass(slots=True, unsafe_hash=True)
class PositionReport:
    """Where one vehicle was."""

    vehicle_id: str
    time_s: float
    trip_id: str | None = None
    route_id: str | None = None
    direction_id: int | None = None
    start_s: int | None = None
    """The run's `start_time`, in seconds of the service day."""
    start_date: date | None = None
    stop_id: str | None = None
    stop_sequence: int | None = None
    stopped: bool = False
    """STOPPED_AT. Otherwise it is on its way to the stop."""
    point: tuple[float, float] | None = None
    """Latitude and longitude."""
    bearing: float | None = None
    speed_mps: float | None = None
    anonymous: bool = False
    """`vehicle_id` is only the entity's id, which may be no more than its place in the feed."""
    extra: bool = False
    """The run is not in the timetable. A `trip_id` that is there names the trip that it copies."""
    load_share: float | None = None
    """Of the bus's capacity."""
    label: str | None = None
    """What else the vehicle is known by, which may tell it from another of the same name."""
    entity_id: str | None = None
    former_id: str | None = None
    """The `vehicle_id` that the tracker knew it by until lately."""


@dataclass(frozen=True, slots=True)
class FeedSnapshot:
    time_s: float | None
    reports: list[PositionReport]
    dropped: Counter[str]
    """By cause."""

    @property
    def left_out(self) -> Counter[Outcome]:
        return outcomes_of(self.dropped)


def outcomes_of(dropped: Counter[str]) -> Counter[Outcome]:
    return Counter(DROPPED[cause] for cause in dropped.elements())


def read_positions(message: pb.FeedMessage, now_s: float | None) -> FeedSnapshot:
    """`now_s` stands in where the feed gives no time at all."""
    entities = [each for each in message.entity if each.HasField("vehicle") and not each.is_deleted]
    feed_s = read_time_s(message.header.timestamp)
    if feed_s is None:
        # The second newest, so that one bus with a wrong clock does not date the feed.
        times_s = (read_time_s(entity.vehicle.timestamp) for entity in entities)
        feed_s = min(heapq.nlargest(2, filter(None, times_s)), default=now_s)
    snapshot = FeedSnapshot(feed_s, [], Counter())
    for entity in entities:
        bus = entity.vehicle
        time_s = read_time_s(bus.timestamp) if bus.timestamp else feed_s
        if time_s is None:
            snapshot.dropped["no_time"] += 1
        elif bus.trip.schedule_relationship in NOT_RUNNING:
            snapshot.dropped["trip_cancelled"] += 1
        elif report := _report(bus, read_id(entity.id), time_s):
            snapshot.reports.append(report)
        else:
            snapshot.dropped["no_name"] += 1
    return snapshot


def _report(bus: pb.VehiclePosition, entity_id: str | None, time_s: float) -> PositionReport | None:
    trip, position, vehicle = bus.trip, bus.position, bus.vehicle
    label, plate = read_id(vehicle.label), read_id(vehicle.license_plate)
    name = read_id(vehicle.id) or label
    if (vehicle_id := name or entity_id or plate) is None:
        return None
    stop_id = read_id(bus.stop_id)
    # Such a trip numbers its stops afresh, so only a stop_id can show that a number is ours.
    renumbered = trip.HasField("modified_trip") or trip.schedule_relationship in _RENUMBERED
    numbered = bus.HasField("current_stop_sequence") and (stop_id is not None or not renumbered)
    return checked_report(
        vehicle_id,
        time_s,
        *trip_name(trip),
        stop_id,
        bus.current_stop_sequence if numbered else None,
        bus.current_status == pb.VehiclePosition.STOPPED_AT,
        position.latitude,
        position.longitude,
        position.bearing,
        position.speed if position.HasField("speed") else None,
        anonymous=name is None,
        extra=trip.schedule_relationship in EXTRA,
        load_share=_load_share(bus),
        label=plate or (label if label != name else None),
        entity_id=entity_id,
    )


def _load_share(bus: pb.VehiclePosition) -> float | None:
    """`occupancy_status` is a category, and only its fullest gives a load."""
    status, share = bus.occupancy_status, bus.occupancy_percentage / 100
    if status in _FULL:
        return share if 1 < share <= MAX_LOAD_RATIO else 1.0
    # Some feeds fill in 0 where they have no count.
    doubtful = share > MAX_LOAD_RATIO or (share == 0 and status not in _MAY_BE_EMPTY)
    return share if bus.HasField("occupancy_percentage") and not doubtful else None


def checked_report(
    vehicle_id: str,
    time_s: float,
    trip_id: str | None,
    route_id: str | None,
    direction_id: int | None,
    start_s: int | None,
    start_date: date | None,
    stop_id: str | None,
    stop_sequence: int | None,
    stopped: bool,
    lat: float,
    lon: float,
    bearing: float | None,
    speed_mps: float | None,
    anonymous: bool,
    extra: bool = False,
    load_share: float | None = None,
    label: str | None = None,
    entity_id: str | None = None,
) -> PositionReport:
    """From the fields of a live feed or of an archive. A position of 0, 0 is none."""
    has_fix = abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0)
    return PositionReport(
        vehicle_id,
        time_s,
        trip_id,
        route_id,
        direction_id if direction_id in (0, 1) else None,
        start_s,
        start_date,
        stop_id,
        stop_sequence,
        stop_sequence is not None and stopped,
        (lat, lon) if has_fix else None,
        # Feeds that know no bearing often send 0.
        bearing if bearing and 0 < bearing <= 360 else None,
        speed_mps if speed_mps is not None and speed_mps >= 0 else None,
        anonymous,
        extra,
        load_share,
        label,
        entity_id,
    )
