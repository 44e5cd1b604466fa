"""Puts the routes, the middleware and the background jobs together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response

from service.console.routes import console_router
from service.desk import Desk
from service.http.access import Access, Guarded
from service.http.bodies import MAX_BODY_BYTES
from service.http.express import Express
from service.http.openapi import SHARED_RESPONSES, DescribedApp
from service.http.timing import Timed
from service.refusals import Refusal
from service.routes.advice import advice_router
from service.routes.dispatch import Reload, dispatch_router
from service.routes.feed import Feed, feed_router
from service.routes.status import status_router

Job = Callable[[], Awaitable[object]]
RESTART_S = 5.0

log = logging.getLogger(__name__)


def create_app(
    desk: Desk, access: Access | None = None, jobs: Sequence[Job] = (), reload: Reload | None = None
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(_keep_running(job)) for job in jobs]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        desk.keeper.journal.close()

    app = DescribedApp(
        title="Unbunch",
        summary="Real-time bus holding: a stop event goes in, a hold comes out.",
        version=version("unbunch"),
        max_body_size=MAX_BODY_BYTES,
        redoc_url=None,
        responses=SHARED_RESPONSES,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False},
    )

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> Response:
        return refusal.response()

    feed = Feed(desk)
    app.include_router(feed_router(feed))
    app.include_router(advice_router(desk))
    app.include_router(dispatch_router(desk, reload))
    app.include_router(status_router(desk))
    app.include_router(console_router(desk))
    # Outside FastAPI's own middleware, which `add_middleware` would put first.
    express = Express(app.build_middleware_stack(), [feed.events, feed.decisions])
    app.middleware_stack = Timed(Guarded(express, access or Access()), desk.metrics)
    return app


async def _keep_running(job: Job) -> None:
    while True:
        try:
            await job()
            return
        except Exception:
            log.exception("a background job failed, and will start again")
            await asyncio.sleep(RESTART_S)
