"""The kinds of value that a request may hold, and the words that refuse the rest."""

from datetime import date, datetime
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

MAX_ID_LENGTH = 256
MAX_TIME_S = 1e11
"""The year 5138. Any time after 1973, written in milliseconds, is larger."""
YEARS = range(1970, 5138)
DAY_S = 86_400


def _posix_seconds(value: object) -> float:
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            raise ValueError(
                "not an ISO 8601 time such as 2019-09-03T07:15:04-05:00; "
                "POSIX seconds go as a number, without quotes"
            ) from None
        if moment.tzinfo is None:
            raise ValueError("the time has no UTC offset: add one, such as -05:00 or Z")
        seconds = moment.timestamp()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        if MAX_TIME_S <= value < float("inf"):
            raise ValueError("the time looks like milliseconds: send POSIX seconds")
        seconds = value
    else:
        raise ValueError("expected ISO 8601 with an offset, or POSIX seconds")
    if not 0 <= seconds < MAX_TIME_S:
        raise ValueError(f"expected a finite time in the years {YEARS[0]} to {YEARS[-1]}")
    return float(seconds)


def _service_date(value: object) -> date:
    # pydantic's own date would also take a timestamp, and not the YYYYMMDD of GTFS.
    try:
        day = date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("expected a date as YYYY-MM-DD or YYYYMMDD") from None
    if day.year not in YEARS:
        raise ValueError(f"expected a date in the years {YEARS[0]} to {YEARS[-1]}")
    return day


def _id_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _optional_id_text(value: object) -> object:
    return None if value == "" else _id_text(value)


_Text = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
_AnyText = Annotated[str, Field(max_length=MAX_ID_LENGTH)]

Id = Annotated[_Text, BeforeValidator(_id_text, json_schema_input_type=_Text | int)]
OptionalId = Annotated[
    _Text | None, BeforeValidator(_optional_id_text, json_schema_input_type=_AnyText | int | None)
]
Time = Annotated[
    float,
    PlainValidator(_posix_seconds),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "string", "format": "date-time"},
                {"type": "number", "minimum": 0, "exclusiveMaximum": MAX_TIME_S},
            ]
        }
    ),
]
ServiceDate = Annotated[
    date, PlainValidator(_service_date), WithJsonSchema({"type": "string", "format": "date"})
]
StartTime = Annotated[str, Field(pattern=r"^[0-9]{1,3}:[0-5][0-9]:[0-5][0-9]$")]
Direction = Annotated[int, Field(ge=0, le=1)]
StopSequence = Annotated[int, Field(ge=0, lt=2**32)]
Headway = Annotated[float, Field(ge=0, le=DAY_S)]
Target = Annotated[float, Field(ge=1, le=DAY_S)]
Lateness = Annotated[float, Field(ge=-DAY_S, le=DAY_S)]
Rate = Annotated[float, Field(ge=0, le=100)]
Riders = Annotated[float, Field(ge=0, le=10_000_000)]
