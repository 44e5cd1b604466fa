"""The request bodies of the POST routes: the values that they may hold, and how they are read."""

from datetime import date, datetime
from typing import Annotated, NotRequired, TypeVar

from fastapi import Request
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from pydantic.json_schema import SkipJsonSchema
from starlette.requests import ClientDisconnect
from typing_extensions import TypedDict

from service.errors import ApiError, Problem, malformed
from unbunch.client import MAX_BATCH
from unbunch.control.command_checks import MAX_NOTE_LENGTH
from unbunch.control.events import EventType, Situation, StopEvent
from unbunch.core.tables import LONGEST_HOLD_S
from unbunch.dispatch.commands import Command, CommandType

JSON = "application/json"
MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_ID_LENGTH = 256
MAX_STOPS = 2000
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


# Strict, or `true` would be a load of 1. A misspelt field must not pass for an absent one.
_STRICT = ConfigDict(
    strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
)


class Body(BaseModel):
    model_config = _STRICT


Unset = SkipJsonSchema[None]
"""A field that only the service fills. A client that posts `asdict` of a dataclass sends it."""


# Items are dicts, which validate in half the time of a model.
@with_config(_STRICT)
class Event(TypedDict):
    """A bus at a stop. Name the run by trip or route, and the stop by id, sequence or both."""

    type: EventType
    """`arrival`: has reached the stop. `ready`: boarding is over. `departure`: has left."""
    time: Time
    """ISO 8601 with an offset, or POSIX seconds."""
    vehicle_id: Id
    trip_id: NotRequired[OptionalId]
    route_id: NotRequired[OptionalId]
    direction_id: NotRequired[Direction | None]
    start_time: NotRequired[StartTime | None]
    """H:MM:SS. Tells apart the runs of a `frequencies.txt` trip."""
    stop_id: NotRequired[OptionalId]
    stop_sequence: NotRequired[StopSequence | None]
    """As in the feed's `stop_times.txt`."""
    load: NotRequired[float | None]
    """Riders aboard. An impossible count is treated as unknown."""
    waiting: NotRequired[float | None]
    """Riders waiting at the stop."""
    service_date: NotRequired[ServiceDate | None]
    event_id: NotRequired[OptionalId]
    """An event with an id seen before gets its first answer again."""
    system_waiting: NotRequired[Riders | None]
    """Riders waiting in the whole system. Only H2O+ actors read it."""
    system_aboard: NotRequired[Riders | None]
    interpolated_over_s: NotRequired[Headway | None]
    """For a time that was worked out from positions: how far apart their two reports were."""
    hints: NotRequired[Unset]


class EventBatch(Body):
    events: list[Event] = Field(max_length=MAX_BATCH)
    simulation_id: Id | None = None
    """Gives the request a fleet of its own. Only with `--clock events`."""
    dry_run: bool = False
    """An empty fleet answers, at the time of the latest event, and nothing is kept."""

    def stop_events(self) -> list[StopEvent]:
        return [StopEvent(**event) for event in self.events]


@with_config(_STRICT)
class Observation(TypedDict):
    """A bus ready to leave, described by a caller who has their own headways."""

    forward_headway_s: Headway | None
    """Since the leader left. Null: no such bus."""
    backward_headway_s: Headway | None
    """Until the follower comes. Null: no such bus."""
    forward_target_s: Target
    backward_target_s: Target
    load: float
    capacity: Annotated[float, Field(ge=1, le=10_000)]
    arrival_rate: Rate
    """Riders a second at this stop."""
    day_fraction: Annotated[float, Field(ge=0, le=1)]
    """The elapsed share of the route's service day."""
    route_id: NotRequired[OptionalId]
    direction_id: NotRequired[Direction | None]
    stop_id: NotRequired[OptionalId]
    vehicle_id: NotRequired[OptionalId]
    waiting: NotRequired[Annotated[float, Field(ge=0, le=100_000)] | None]
    lateness_s: NotRequired[Lateness | None]
    """Behind the timetable; negative when early."""
    downstream_rate: NotRequired[Rate | None]
    """Riders a second at the trip's later stops together."""
    useful_forward_s: NotRequired[Headway | None]
    """The gap to any bus ahead that these riders could take, where routes share stops."""
    useful_backward_s: NotRequired[Headway | None]
    dwell_s: NotRequired[Headway | None]
    """The time that boarding and alighting took."""
    system_waiting: NotRequired[Riders | None]
    """Riders waiting in the whole system. Only H2O+ actors read it."""
    system_aboard: NotRequired[Riders | None]


class ObservationBatch(Body):
    observations: list[Observation] = Field(max_length=MAX_BATCH)

    def situations(self) -> list[Situation]:
        return [Situation(**observation) for observation in self.observations]


_NOT_IN_COMMAND = ("simulation_id", "dry_run")


class CommandBody(Body):
    """A dispatcher's command. It takes only the fields that name what it is about."""

    type: CommandType
    route_id: Id | None = None
    """For a pause, shadow mode or closed stops. Without it, every route."""
    direction_id: Direction | None = None
    """With `route_id`, for a pause of one direction."""
    trip_id: Id | None = None
    service_date: ServiceDate | None = None
    """Without it, the trip's next run, or one that was due to end in the last two hours."""
    start_time: StartTime | None = None
    """Needed for a `frequencies.txt` trip."""
    vehicle_id: Id | None = None
    stop_id: Id | None = None
    """Where a short turn ends the vehicle's trip."""
    stop_ids: list[Id] | None = Field(None, max_length=MAX_STOPS)
    """To close or to open."""
    hold_s: float | None = Field(None, gt=0, le=LONGEST_HOLD_S)
    """From now for a vehicle that stands at a stop, and else from when it is ready at its next."""
    note: str | None = Field(None, max_length=MAX_NOTE_LENGTH)
    until: Time | None = None
    """When the command ends by itself. ISO 8601 with an offset, or POSIX seconds."""
    simulation_id: Id | None = None
    dry_run: bool = False
    """An empty fleet obeys, and nothing is kept."""
    source: Unset = None
    overrules: Unset = None
    stop_sequences: Unset = None
    found: Unset = None

    def command(self) -> Command:
        return Command(**{name: value for name, value in self if name not in _NOT_IN_COMMAND})


class AcknowledgementBody(Body):
    """A driver has seen their bus's advice."""

    vehicle_id: Id
    stop_id: OptionalId = None
    depart_at: Time | None = None
    """With `stop_id`, those of the advice on the driver's screen. Without them, the current one."""
    simulation_id: Id | None = None


B = TypeVar("B", bound=Body)


async def read_json(request: Request) -> bytes:
    # A page on another site can make a browser post any other type without asking first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        message = f"send the header Content-Type: {JSON}"
        raise ApiError(415, Problem(loc=["header", "content-type"], msg=message, type="not_json"))
    try:
        return await request.body()
    except ClientDisconnect:
        message = "the connection closed before the body was complete"
        raise ApiError(400, Problem(loc=["body"], msg=message, type="incomplete")) from None


def parse(content: bytes, body: type[B]) -> B:
    """Parse and validate in one pass, where FastAPI's own body handling takes two."""
    try:
        return body.model_validate_json(content)
    except ValidationError as error:
        raise malformed(error) from None
