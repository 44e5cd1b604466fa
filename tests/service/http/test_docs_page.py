"""`/docs` in real Chromium, on a closed network."""

import httpx2
from playwright.sync_api import expect

from tests.browser import browser, watched_context  # noqa: F401
from tests.service.processes import Service

KEY = "an-integrators-key-of-enough-length"


def test_an_integrators_first_request_gets_a_hold(browser, tmp_path):  # noqa: F811
    (tmp_path / "keys.toml").write_text(f'[[keys]]\nname = "AVL"\nrole = "feed"\nkey = "{KEY}"\n')
    options = "--network=campus-b", "--model=two-way", "--keys=keys.toml"
    with Service(tmp_path, *options) as service, watched_context(browser) as context:
        page = context.new_page()
        page.goto(f"{service.url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill(KEY)
        page.get_by_role("button", name="Apply credentials").click()
        page.locator(".modal-ux").get_by_text("Close").click()
        page.locator('[data-path="/v1/events"]').click()
        with page.expect_response("**/v1/events") as sent:
            page.get_by_role("button", name="Execute").click()
        assert sent.value.json()["decisions"][-1]["hold_s"] > 0
        expect(page.locator(".live-responses-table")).to_contain_text('"advised"')
        # The scripts need no key, and nothing beside them is opened by that.
        beside = httpx2.get(f"{service.url}/docs/files/%2e%2e/core.py", trust_env=False)
        assert beside.status_code == 404
