"""The HTTP routes. All are async, so that the desk is only ever called from the event loop."""

from importlib.metadata import version
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from service.desk import Desk
from service.http.answers import encode
from service.http.bodies import MAX_BODY_BYTES, Body, EventBatch, ObservationBatch
from service.http.openapi import DescribedApp, described
from service.http.timing import Timed
from service.refusals import Problem, Refusal, malformed

JSON = "application/json"

B = TypeVar("B", bound=Body)


def create_app(desk: Desk) -> FastAPI:
    app = DescribedApp(
        title="Unbunch",
        summary="Real-time bus holding: a stop event goes in, a hold comes out.",
        version=version("unbunch"),
        max_body_size=MAX_BODY_BYTES,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False},
    )
    app.add_middleware(Timed, metrics=desk.metrics)

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> Response:
        return JSONResponse(refusal.body, refusal.status, refusal.headers)

    @app.post("/v1/events", **described(EventBatch))
    async def events(request: Request) -> Response:
        """Report buses at stops and get their holds. The service works out the headways."""
        batch = await _read(request, EventBatch)
        decisions = desk.handle(batch.stop_events(), batch.simulation_id)
        return Response(encode(decisions, desk.zone), media_type=JSON)

    @app.post("/v1/decisions", **described(ObservationBatch))
    async def decisions(request: Request) -> Response:
        """Get holds for your own headways. Nothing is remembered."""
        batch = await _read(request, ObservationBatch)
        return Response(encode(desk.decide(batch.situations()), desk.zone), media_type=JSON)

    @app.get("/v1/model")
    async def model() -> dict[str, Any]:
        """The model in use, and the network and clock that it is served with."""
        return desk.live.policy.describe() | {
            "model": desk.live.policy.label,
            "network": desk.live.network.name,
            "timezone": desk.live.network.timezone,
            "clock": desk.clock,
        }

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/readyz")
    async def readiness() -> dict[str, str | list[str]]:
        """The network and the model are loaded."""
        return {"status": "ready", "warnings": desk.warnings()}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(desk.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


async def _read(request: Request, body: type[B]) -> B:
    """Parse and validate in one pass, where FastAPI's own body handling takes two."""
    # A page on another site can make a browser post any other type without asking first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        message = f"send the header Content-Type: {JSON}"
        raise Refusal(415, Problem(loc=["header", "content-type"], msg=message, type="not_json"))
    try:
        return body.model_validate_json(await request.body())
    except ValidationError as error:
        raise malformed(error) from None
    except ClientDisconnect:
        message = "the connection closed before the body was complete"
        raise Refusal(400, Problem(loc=["body"], msg=message, type="incomplete")) from None
