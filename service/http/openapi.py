"""`/openapi.json`, with the POST routes that read and write their own bytes, and `/docs`."""

from datetime import date
from functools import cache, lru_cache
from typing import Any
from weakref import ref

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema
from pydantic_core import to_json

from service.answers import Answers, answer_of
from service.errors import Problems
from service.holding import HoldingService
from service.http.bodies import (
    JSON,
    MAX_BODY_BYTES,
    AcknowledgementBody,
    Body,
    CommandBody,
    EventBatch,
    ObservationBatch,
)
from service.http.examples import make_examples
from unbunch.control.controller import Controller

_REFERENCE = "#/components/schemas/{model}"

SHARED_RESPONSES: dict[int | str, dict[str, Any]] = {
    401: {"model": Problems, "description": "The service has keys, and none was sent"},
    403: {"model": Problems, "description": "The key has another role, or a site sent this"},
    503: {"model": Problems, "description": "Overload, or a failing journal. Nothing changed"},
}
_PATHS: dict[type[Body], str] = {
    EventBatch: "/v1/events",
    ObservationBatch: "/v1/decisions",
    CommandBody: "/v1/commands",
}


def described(body: type[Body]) -> dict[str, Any]:
    """Keyword arguments for the route that takes this body."""
    content = {"schema": {"$ref": _REFERENCE.format(model=body.__name__)}}
    responses: dict[int, dict[str, object]] = {
        413: {"description": f"The body is over {MAX_BODY_BYTES:,} bytes"},
        415: {"model": Problems, "description": "The body is not declared as JSON"},
        422: {"model": Problems, "description": "The body is malformed. Nothing changed"},
    }
    if body is CommandBody:
        responses[409] = {"model": Problems, "description": "A standing command rules it out"}
    elif body is AcknowledgementBody:
        responses[404] = {"model": Problems, "description": "No such vehicle or simulation"}
        responses[409] = {"model": Problems, "description": "That is not the bus's advice"}
    else:
        responses[200] = {"model": Answers}
    if body in (EventBatch, CommandBody):
        responses[429] = {"model": Problems, "description": "Too many simulations"}
    request_body = {"required": True, "content": {JSON: content}}
    return {"responses": responses, "openapi_extra": {"requestBody": request_body}}


def add_docs(app: FastAPI, service: HoldingService) -> None:
    """Serves `/openapi.json` and `/docs`, for an app that was made with `openapi_url=None`."""

    @cache
    def schema() -> dict[str, Any]:
        document = app.openapi()
        bodies: list[type[Body]] = [*_PATHS, AcknowledgementBody]
        _, schemas = models_json_schema(
            [(body, "validation") for body in bodies], ref_template=_REFERENCE
        )
        document["components"]["schemas"].update(schemas["$defs"])
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{}, {"key": []}]
        return document

    # Anyone may ask for the schema, so it is made once for a day and the files that are served.
    # It is keyed by a weak reference, or it would keep a fleet alive that a reload has replaced.
    @lru_cache(1)
    def with_examples(_: "ref[Controller]", today: date) -> bytes:
        document, examples = schema(), make_examples(service.live, today)
        for body, path in _PATHS.items():
            content = document["paths"][path]["post"]["requestBody"]["content"]
            content[JSON]["examples"] = examples.requests[body]
        decisions = [answer_of(each, service.zone) for each in examples.answer]
        responses = document["paths"][_PATHS[EventBatch]]["post"]["responses"]
        responses["200"]["content"][JSON]["example"] = {"dry_run": True, "decisions": decisions}
        return to_json(document)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        today = service.live.schedule.service_date_at(service.real_time())
        return Response(with_examples(ref(service.live), today), media_type=JSON)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        # Relative addresses, as in the console, so that a proxy may add a prefix.
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title=f"{app.title} API",
            swagger_js_url="docs/files/swagger-ui-bundle.js",
            swagger_css_url="docs/files/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        )

    # Swagger UI's own files, which FastAPI's page would fetch from another host.
    app.mount("/docs/files", FastAPIOffline(docs_url=None, redoc_url=None, static_url=""))
