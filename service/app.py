"""Puts the routes, the middleware and the background jobs together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp

from service.console.routes import console_router
from service.console.wrong_address import WrongAddressMiddleware
from service.errors import ApiError
from service.holding import HoldingService
from service.http.bodies import MAX_BODY_BYTES
from service.http.middleware import (
    Access,
    AccessMiddleware,
    CatchUpMiddleware,
    TimingMiddleware,
    ignoring_last_slash,
)
from service.http.openapi import SHARED_RESPONSES, add_docs
from service.http.routes import (
    Reload,
    add_feed_routes,
    advice_router,
    dispatch_router,
    status_router,
)
from service.realtime.routes import trip_updates_router

Job = Callable[[], Awaitable[object]]
RESTART_S = 5.0

log = logging.getLogger(__name__)


def create_app(
    service: HoldingService,
    access: Access | None = None,
    jobs: Sequence[Job] = (),
    reload: Reload | None = None,
) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(_keep_running(job)) for job in jobs]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        service.fleet_store.journal.close()

    app = FastAPI(
        title="Unbunch",
        summary="Real-time bus holding: a stop event goes in, a hold comes out.",
        version=version("unbunch"),
        max_body_size=MAX_BODY_BYTES,
        openapi_url=None,
        redirect_slashes=False,  # The address would lack a proxy's scheme and prefix.
        responses=SHARED_RESPONSES,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False},
    )

    @app.exception_handler(ApiError)
    async def answer_error(_: Request, error: ApiError) -> Response:
        return error.response()

    add_feed_routes(app, service)
    app.include_router(advice_router(service))
    app.include_router(dispatch_router(service, reload))
    app.include_router(trip_updates_router(service))
    app.include_router(status_router(service))
    app.include_router(console_router(service))
    add_docs(app, service)
    # `add_middleware` would put these inside the body limit, which would answer before them.
    guarded = AccessMiddleware(CatchUpMiddleware(app, service), access or Access())
    return TimingMiddleware(ignoring_last_slash(WrongAddressMiddleware(guarded)), service.metrics)


async def _keep_running(job: Job) -> None:
    while True:
        try:
            await job()
            return
        except Exception:
            log.exception("a background job failed, and will start again")
            await asyncio.sleep(RESTART_S)
