"""A real server on a clock that the tests move, and real Chromium to look at it."""

import socket
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from service.app import create_app
from service.holding import HoldingService
from tests.service.line import line
from unbunch.policies import load_policy

expect.set_options(timeout=20_000)
POLL_SOONER = "{ const wait = setTimeout; window.setTimeout = (then, ms) => wait(then, ms / 5); }"


@contextmanager
def serving(app, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        address = listener.getsockname()
        thread.start()
        try:
            yield address[1]
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(real_time):
    """`serve(...)` gives `url`, a client `http`, and `stop` and `restart` for the same desk."""
    with ExitStack() as stack:

        def serve(network=None, clock="wall", model="welfare", **options):
            network = network or line()
            policy = load_policy(model, network)
            service = HoldingService(network, policy, clock, lambda: real_time.now, **options)
            stack.callback(service.fleet_store.journal.close)
            app = create_app(service)
            running = stack.enter_context(ExitStack())
            port = running.enter_context(serving(app))
            url = f"http://127.0.0.1:{port}"
            return SimpleNamespace(
                url=url,
                holding=service,
                http=stack.enter_context(httpx2.Client(base_url=url, trust_env=False)),
                stop=running.close,
                restart=lambda: running.enter_context(serving(app, port)),
            )

        yield serve


# Not for the session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """It fails its test on any script error, pop-up or breach of the content policy."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.add_init_script(POLL_SOONER)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []
