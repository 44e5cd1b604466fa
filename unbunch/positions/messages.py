"""Parses a GTFS-Realtime message, and the fields that all its kinds of entity share.

A junk value is read as absent.
"""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.transit import gtfs_realtime_pb2 as pb

from unbunch.control.state import LATEST_S
from unbunch.errors import FeedError

MAX_ENTITIES = 100_000
MAX_ID_LENGTH = 256

NOT_RUNNING = (pb.TripDescriptor.CANCELED, pb.TripDescriptor.DELETED)
EXTRA = (pb.TripDescriptor.ADDED, pb.TripDescriptor.NEW, pb.TripDescriptor.DUPLICATED)

_START_TIME = re.compile(r"([0-9]{1,2}):([0-5][0-9]):([0-5][0-9])")
_START_DATE = re.compile(r"2[0-9]{7}")


class TripName(NamedTuple):
    trip_id: str | None
    route_id: str | None
    direction_id: int | None
    start_s: int | None
    """The run's `start_time`, in seconds of the service day."""
    start_date: date | None


def parse_message(content: bytes) -> pb.FeedMessage:
    """Raises FeedError. No bytes at all give a message with no header."""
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
    return message


def trip_name(trip: pb.TripDescriptor) -> TripName:
    """A trip on a detour is named by `modified_trip`, which leaves the other fields empty."""
    detour = trip.modified_trip
    return TripName(
        read_id(trip.trip_id or detour.affected_trip_id),
        read_id(trip.route_id),
        trip.direction_id if trip.HasField("direction_id") and trip.direction_id < 2 else None,
        read_start_s(trip.start_time or detour.start_time),
        read_date(trip.start_date or detour.start_date),
    )


def read_id(given: str | bytes) -> str | None:
    """protobuf gives bytes for text that is not UTF-8."""
    return given if isinstance(given, str) and 0 < len(given) <= MAX_ID_LENGTH else None


def read_time_s(given: int) -> float | None:
    time_s = float(given) if given < LATEST_S else given / 1000
    return time_s if 0 < time_s < LATEST_S else None


def read_start_s(given: str | bytes) -> int | None:
    if parts := _START_TIME.fullmatch(read_id(given) or ""):
        hours, minutes, seconds = map(int, parts.groups())
        return 3600 * hours + 60 * minutes + seconds
    return None


def read_date(given: str | bytes) -> date | None:
    with suppress(ValueError):
        text = read_id(given) or ""
        return date.fromisoformat(text) if _START_DATE.fullmatch(text) else None
    return None
