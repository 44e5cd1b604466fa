"""The OpenAPI description of the POST routes, which read and write their own bytes."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from service.answers import Answer, Answers
from service.errors import Problems
from service.http.bodies import MAX_BODY_BYTES, Body, CommandBody, EventBatch, ObservationBatch
from unbunch.control.decisions import Reason, Status

_REFERENCE = "#/components/schemas/{model}"

SHARED_RESPONSES: dict[int | str, dict[str, Any]] = {
    401: {"model": Problems, "description": "The service has keys, and none was sent"},
    403: {"model": Problems, "description": "The key has another role, or a site sent this"},
    503: {"model": Problems, "description": "Overload, or a failing journal. Nothing changed"},
}

_EVENT = {
    "type": "ready",
    "time": "2019-09-03T07:15:04-05:00",
    "vehicle_id": "1234",
    "trip_id": "911853020",
    "stop_id": "417",
    "stop_sequence": 30,
    "load": 41,
}
_BARE_EVENT = {
    "type": "arrival",
    "time": 1567512904,
    "vehicle_id": "1234",
    "route_id": "20",
    "stop_id": "417",
}
_OBSERVATION = {
    "forward_headway_s": 95,
    "backward_headway_s": 410,
    "forward_target_s": 270,
    "backward_target_s": 270,
    "load": 41,
    "capacity": 70,
    "arrival_rate": 0.02,
    "day_fraction": 0.3,
}
_EXAMPLES: dict[type[Body], dict[str, object]] = {
    EventBatch: {
        "A bus is ready to leave": {"events": [_EVENT]},
        "Only route and stop are known": {"events": [_BARE_EVENT]},
    },
    ObservationBatch: {"A bus close behind its leader": {"observations": [_OBSERVATION]}},
    CommandBody: {
        "Pause a route": {"type": "pause", "route_id": "20"},
        "Resume everything": {"type": "resume"},
        "Cancel a trip": {"type": "cancel_trip", "trip_id": "911853020"},
        "Take a vehicle out": {"type": "remove_vehicle", "vehicle_id": "1234"},
    },
}
_ANSWER = Answer(
    status=Status.ADVISED,
    reason=Reason.POLICY,
    vehicle_id="1234",
    route_id="20",
    stop_id="417",
    stop_sequence=30,
    provisional=False,
    hold_s=24.0,
    depart_at="2019-09-03T07:15:28-05:00",
    proposal_s=31.2,
    calibrated_s=24.0,
    reserve=False,
    forward_headway_s=95.0,
    backward_headway_s=410.0,
    forward_target_s=270.0,
    backward_target_s=270.0,
    model="general@3f2a9c1",
    detail=None,
    adjusted_by=None,
    leader_assumed=False,
    follower_assumed=False,
    next_trip_id=None,
    revised=None,
)


def described(body: type[Body]) -> dict[str, Any]:
    """Keyword arguments for the route that takes this body."""
    content = {
        "schema": {"$ref": _REFERENCE.format(model=body.__name__)},
        "examples": {name: {"value": value} for name, value in _EXAMPLES[body].items()},
    }
    responses: dict[int, dict[str, object]] = {
        413: {"description": f"The body is over {MAX_BODY_BYTES:,} bytes"},
        415: {"model": Problems, "description": "The body is not declared as JSON"},
        422: {"model": Problems, "description": "The body is malformed. Nothing changed"},
    }
    if body is CommandBody:
        responses[409] = {"model": Problems, "description": "A standing command rules it out"}
    else:
        example = {"application/json": {"example": {"decisions": [_ANSWER]}}}
        responses[200] = {"model": Answers, "content": example}
    if body is not ObservationBatch:
        responses[429] = {"model": Problems, "description": "Too many simulations"}
    request_body = {"required": True, "content": {"application/json": content}}
    return {"responses": responses, "openapi_extra": {"requestBody": request_body}}


class DescribedApp(FastAPI):
    """Adds the schemas that `described` refers to."""

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        _, schemas = models_json_schema(
            [(body, "validation") for body in _EXAMPLES], ref_template=_REFERENCE
        )
        document["components"]["schemas"].update(schemas["$defs"])
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{}, {"key": []}]
        return document
