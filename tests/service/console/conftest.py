"""A real server on a clock that the tests move, and real Chromium to look at it."""

import asyncio
import socket
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn

from service.app import create_app
from service.holding import HoldingService
from tests.browser import PHONE, watched_context
from tests.browser import browser as browser
from tests.service.calls import post
from tests.service.console.screens import bearer
from tests.service.line import SEVEN, bunched_pair, line
from unbunch.policies import load_policy

POLL_SOONER_AND_WAIT_LONGER = """{
    const wait = setTimeout, { timeout } = AbortSignal;
    window.setTimeout = (then, ms) => wait(then, ms / 4);
    AbortSignal.timeout = (ms) => timeout.call(AbortSignal, ms * 10);
}"""
LAPTOP = {"width": 1280, "height": 720}


@contextmanager
def serving(app, port=0, loops=None):
    """`loops` is a list that gets the server's event loop."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))
        loop = asyncio.new_event_loop()
        ([] if loops is None else loops).append(loop)
        thread = threading.Thread(target=loop.run_until_complete, args=[server.serve([listener])])
        address = listener.getsockname()
        thread.start()
        try:
            yield address[1]
        finally:
            server.should_exit = True
            thread.join()
            loop.close()


@pytest.fixture
def serve(real_time):
    """`serve(...)` gives `url`, a client `http`, `stop`, `restart`, and `run` on its loop."""
    with ExitStack() as stack:

        def serve(network=None, clock="wall", model="welfare", access=None, **options):
            network = network or line()
            policy = load_policy(model, network)
            service = HoldingService(network, policy, clock, lambda: real_time.now, **options)
            stack.callback(service.fleet_store.journal.close)
            app = create_app(service, access)
            running, loops = stack.enter_context(ExitStack()), []
            port = running.enter_context(serving(app, loops=loops))
            url = f"http://127.0.0.1:{port}"
            return SimpleNamespace(
                url=url,
                holding=service,
                http=stack.enter_context(httpx2.Client(base_url=url, trust_env=False)),
                stop=running.close,
                restart=lambda: running.enter_context(serving(app, port, loops)),
                run=lambda work: asyncio.run_coroutine_threadsafe(work, loops[-1]).result(),
            )

        yield serve


@pytest.fixture
def context(browser):
    """Its pages share their storage, as the tabs of one browser do."""
    with watched_context(browser, LAPTOP, ignore_https_errors=True) as context:
        context.add_init_script(POLL_SOONER_AND_WAIT_LONGER)
        yield context


@pytest.fixture
def page(context):
    return context.new_page()


@pytest.fixture
def phone(context):
    page = context.new_page()
    page.set_viewport_size(PHONE)
    return page


@pytest.fixture
def bunched(serve, real_time):
    """A service on which bus1 is held at Stop 1, at 07:06:00, for `hold_s`."""

    def bunched(**options):
        service = serve(**options)
        real_time.now = SEVEN + 360
        feed = httpx2.Client(base_url=service.url, headers=bearer("feed"), trust_env=False)
        with feed:
            service.hold_s = post(feed, bunched_pair())[1]["hold_s"]
        return service

    return bunched
