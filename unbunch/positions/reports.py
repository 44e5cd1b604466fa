"""Reads a VehiclePositions message into plain reports. A junk value is read as absent."""

import heapq
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.transit import gtfs_realtime_pb2 as pb

from unbunch.control.state import LATEST_S
from unbunch.errors import FeedError

MAX_ENTITIES = 100_000
MAX_ID_LENGTH = 256

Outcome = Literal["used", "repeated", "not_in_network", "unplaced", "bad_time", "unusable"]
"""What became of a report."""

_START_TIME = re.compile(r"([0-9]{1,2}):([0-5][0-9]):([0-5][0-9])")
_START_DATE = re.compile(r"2[0-9]{7}")
_NOT_RUNNING = (pb.TripDescriptor.CANCELED, pb.TripDescriptor.DELETED)


@dataclass(frozen=True, slots=True)
class Report:
    """Where one vehicle was. `occupancy_status` is a category, so it gives no load."""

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


@dataclass(frozen=True, slots=True)
class FeedSnapshot:
    time_s: float | None
    reports: list[Report]
    left_out: Counter[Outcome]


def read_feed(content: bytes, now_s: float | None = None) -> FeedSnapshot:
    """`now_s` stands in where the feed gives no time at all. Raises FeedError."""
    message = pb.FeedMessage()
    try:
        message.ParseFromString(content)
        if content and not message.HasField("header"):
            raise DecodeError
    except DecodeError:
        text = content[:64].lstrip().startswith((b"<", b"{", b"["))
        seems = ", and looks like HTML or JSON" if text else ""
        raise FeedError(f"it is not GTFS-Realtime protobuf{seems}") from None
    if len(message.entity) > MAX_ENTITIES:
        raise FeedError(f"it has more than the limit of {MAX_ENTITIES:,} entities")

    entities = [each for each in message.entity if each.HasField("vehicle") and not each.is_deleted]
    feed_s = _time_s(message.header.timestamp)
    if feed_s is None:
        # The second newest, so that one bus with a wrong clock does not date the feed.
        times_s = (_time_s(entity.vehicle.timestamp) for entity in entities)
        feed_s = min(heapq.nlargest(2, filter(None, times_s)), default=now_s)
    snapshot = FeedSnapshot(feed_s, [], Counter())
    for entity in entities:
        time_s = _time_s(entity.vehicle.timestamp) if entity.vehicle.timestamp else feed_s
        if time_s is None:
            snapshot.left_out["bad_time"] += 1
        elif report := _report(entity, time_s):
            snapshot.reports.append(report)
        else:
            snapshot.left_out["unusable"] += 1
    return snapshot


def _report(entity: pb.FeedEntity, time_s: float) -> Report | None:
    bus = entity.vehicle
    trip, position = bus.trip, bus.position
    name = _id(bus.vehicle.id) or _id(bus.vehicle.label)
    vehicle_id = name or _id(entity.id)
    if vehicle_id is None or trip.schedule_relationship in _NOT_RUNNING:
        return None
    return checked_report(
        vehicle_id,
        time_s,
        _id(trip.trip_id),
        _id(trip.route_id),
        trip.direction_id if trip.HasField("direction_id") else None,
        _start_s(_id(trip.start_time) or ""),
        _start_date(_id(trip.start_date) or ""),
        _id(bus.stop_id),
        bus.current_stop_sequence if bus.HasField("current_stop_sequence") else None,
        bus.current_status == pb.VehiclePosition.STOPPED_AT,
        position.latitude,
        position.longitude,
        position.bearing,
        position.speed if position.HasField("speed") else None,
        anonymous=name is None,
    )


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
) -> Report:
    """From the fields of a live feed or of an archive. A position of 0, 0 is none."""
    has_fix = abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0)
    return Report(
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
    )


def _id(given: str | bytes) -> str | None:
    """protobuf gives bytes for text that is not UTF-8."""
    return given if isinstance(given, str) and 0 < len(given) <= MAX_ID_LENGTH else None


def _time_s(given: int) -> float | None:
    time_s = float(given) if given < LATEST_S else given / 1000
    return time_s if 0 < time_s < LATEST_S else None


def _start_s(given: str) -> int | None:
    if parts := _START_TIME.fullmatch(given):
        hours, minutes, seconds = map(int, parts.groups())
        return 3600 * hours + 60 * minutes + seconds
    return None


def _start_date(given: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(given) if _START_DATE.fullmatch(given) else None
    return None
