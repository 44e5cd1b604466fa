"""Real Chromium for the tests of pages and reports, with other hosts blocked, and axe.

A conftest.py or a test module takes the `browser` fixture by importing it.
"""

import re
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

PHONE = {"width": 360, "height": 740}
DESK = {"width": 1920, "height": 1080}
ONLY_THIS_MACHINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
OWN_ADDRESSES = re.compile(r"(file|data|blob):|https?://(127\.0\.0\.1|localhost):")

expect.set_options(timeout=20_000)


# Not for the session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def browser(program):
    # The shell has no windows to build, and opens a page in under half the time.
    path = shutil.which("chromium-headless-shell") or program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[ONLY_THIS_MACHINE, "--no-proxy-server", "--disable-gpu"]
        )


@contextmanager
def watched_context(browser, viewport=DESK, **options):
    """It fails on a script error, a pop-up, a breach of the content policy, or another host."""
    faults = []
    with browser.new_context(viewport=viewport, **options) as context:
        context.on("weberror", lambda raised: faults.append(raised.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on(
            "console", lambda said: "Security Policy" in said.text and faults.append(said.text)
        )
        context.on(
            "request", lambda asked: OWN_ADDRESSES.match(asked.url) or faults.append(asked.url)
        )
        yield context
    assert faults == []


def serious_faults(page):
    """What axe finds on the page as it stands, of serious or critical impact."""
    # With `preload`, axe fetches the style sheets itself, which a content policy may forbid.
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    return [
        f"{rule['id']}: {node['html']} {node['failureSummary']}"
        for rule in found.response["violations"]
        for node in rule["nodes"]
        if node["impact"] in ("serious", "critical")
    ]
