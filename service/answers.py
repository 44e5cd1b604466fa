"""Decisions and times as callers get them: in answers, streams and exports."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import starmap
from operator import attrgetter
from typing import Any, NotRequired, cast
from zoneinfo import ZoneInfo

import msgspec
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from unbunch.control.decisions import Decision
from unbunch.dispatch.commands import Command, CommandType, FeedName


@with_config(ConfigDict(use_attribute_docstrings=True))
class Answer(TypedDict):
    """One decision. The driver follows `depart_at`. Unless advised, `hold_s` is 0.

    A skipped decision has a `depart_at` while a layover or any other wait lasts.
    """

    status: str
    """`advised`, `skipped` or `rejected`."""
    reason: str
    """What settled the advice, such as `policy` or `full_bus`, or why there is none.
    New values may be added in any release, so clients must accept unknown ones."""
    vehicle_id: str | None
    route_id: str | None
    stop_id: str | None
    stop_sequence: int | None
    provisional: bool
    hold_s: float
    depart_at: str | None
    proposal_s: float | None
    calibrated_s: float | None
    reserve: bool
    forward_headway_s: float | None
    backward_headway_s: float | None
    forward_target_s: float | None
    backward_target_s: float | None
    model: str
    detail: str | None
    adjusted_by: str | None
    """The guard, limit or wait that changed the advice, such as `full_bus` or `layover`.
    New values may be added in any release, so clients must accept unknown ones."""
    leader_assumed: bool
    """The forward headway allows for a scheduled trip that has not been heard from."""
    follower_assumed: bool
    """The same, of the backward headway."""
    next_trip_id: str | None
    """Set when the advice, with its route and stop, is for the start of the bus's next trip."""
    revised: "list[Answer] | None"
    """New advice for other buses, whose gaps or wait for a feeder this event changed."""


class Answers(TypedDict):
    """One decision for each item of the request, in order."""

    decisions: list[Answer]
    dry_run: NotRequired[bool]
    """An empty fleet answered, so this is no advice for a driver."""


@with_config(ConfigDict(use_attribute_docstrings=True))
class GivenCommand(TypedDict):
    """A command as it was obeyed, with the date of its trip filled in."""

    type: CommandType
    route_id: str | None
    trip_id: str | None
    service_date: date | None
    start_time: str | None
    vehicle_id: str | None
    source: FeedName | None
    """The agency's feed that cancels the trip or skips its stops. Null: a dispatcher."""
    overrules: FeedName | None
    """The feed that has cancelled the trip which a dispatcher reinstates."""
    direction_id: int | None
    stop_id: str | None
    stop_ids: Sequence[str] | None
    hold_s: float | None
    note: str | None
    until: str | None


class Standing(TypedDict):
    """The commands that are in force."""

    standing: list[GivenCommand]
    dry_run: NotRequired[bool]
    """An empty fleet obeyed, so none of these is in force."""


# `repeat` stays behind, so that a retry gets the very same body.
_FIELDS = list(Answer.__annotations__)
_values = attrgetter(*_FIELDS)
_Wire: Any = msgspec.defstruct("Wire", _FIELDS, gc=False)
"""An Answer that is quick to make."""


def local_time(time_s: float, zone: ZoneInfo) -> str:
    """ISO 8601, with milliseconds only where the second is not whole."""
    second, milliseconds = divmod(round(time_s * 1000), 1000)
    clock, offset = _whole_second(second, zone)
    return f"{clock}.{milliseconds:03}{offset}" if milliseconds else clock + offset


def encode(decisions: Sequence[Decision], zone: ZoneInfo, dry_run: bool = False) -> bytes:
    answers = {"decisions": _on_the_wire(decisions, zone)}
    return msgspec.json.encode({"dry_run": True, **answers} if dry_run else answers)


def answer_of(decision: Decision, zone: ZoneInfo) -> Answer:
    return cast(Answer, msgspec.structs.asdict(_on_the_wire([decision], zone)[0]))


def command_of(command: Command, zone: ZoneInfo) -> GivenCommand:
    given = {name: getattr(command, name) for name in GivenCommand.__annotations__}
    until = None if command.until is None else local_time(command.until, zone)
    return cast(GivenCommand, given | {"until": until})


def _on_the_wire(decisions: Sequence[Decision], zone: ZoneInfo) -> list[Any]:
    answers = list(starmap(_Wire, map(_values, decisions)))
    for answer in answers:
        if answer.depart_at is not None:
            answer.depart_at = local_time(answer.depart_at, zone)
        if answer.revised:
            answer.revised = [answer_of(each, zone) for each in answer.revised]
    return answers


@lru_cache(1024)
def _whole_second(second: int, zone: ZoneInfo) -> tuple[str, str]:
    text = datetime.fromtimestamp(second, zone).isoformat()
    return text[:19], text[19:]
