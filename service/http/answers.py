"""Decisions as they go on the wire."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic_core import to_json
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from unbunch.control.decisions import Decision, Reason, Status
from unbunch.dispatch.commands import Command


class Answer(TypedDict):
    """One decision. The driver follows `depart_at`. Unless advised, `hold_s` is 0."""

    status: Status
    reason: Reason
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


class Answers(TypedDict):
    """One decision for each item of the request, in order."""

    decisions: list[Answer]


class Standing(TypedDict):
    """The commands that are in force."""

    standing: list[Command]


def local_time(time_s: float, zone: ZoneInfo) -> str:
    """ISO 8601, with milliseconds only where the second is not whole."""
    moment = datetime.fromtimestamp(round(time_s, 3), zone)
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def encode(decisions: Iterable[Decision], zone: ZoneInfo) -> bytes:
    answers: Answers = {"decisions": [answer_of(decision, zone) for decision in decisions]}
    return to_json(answers, inf_nan_mode="null")


def answer_of(decision: Decision, zone: ZoneInfo) -> Answer:
    # `repeat` stays behind, so that a retry gets the very same body.
    return {
        "status": decision.status,
        "reason": decision.reason,
        "vehicle_id": decision.vehicle_id,
        "route_id": decision.route_id,
        "stop_id": decision.stop_id,
        "stop_sequence": decision.stop_sequence,
        "provisional": decision.provisional,
        "hold_s": decision.hold_s,
        "depart_at": None if decision.depart_at is None else local_time(decision.depart_at, zone),
        "proposal_s": decision.proposal_s,
        "calibrated_s": decision.calibrated_s,
        "reserve": decision.reserve,
        "forward_headway_s": decision.forward_headway_s,
        "backward_headway_s": decision.backward_headway_s,
        "forward_target_s": decision.forward_target_s,
        "backward_target_s": decision.backward_target_s,
        "model": decision.model,
        "detail": decision.detail,
    }
