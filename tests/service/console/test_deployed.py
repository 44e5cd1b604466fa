"""The pages as they are deployed: two real services on the wall clock and one Redis, fed by
GTFS-Realtime, behind nginx with TLS."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.deploy.proxy import Proxy
from tests.networks import EIGHT, line_network
from tests.service.console.screens import KEYS, button, card, confirm, give_key, says
from tests.service.processes import Redis, Service
from tests.service.realtime.feed import bus, cancel, feed_server, message
from unbunch.network.model import Calendar
from unbunch.network.store import save_network

NEXT_ON_THE_STREAM = """async (key) => {
    const answer = await fetch("v1/advice/stream", { headers: { Authorization: `Bearer ${key}` } });
    const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
    await reader.read();
    window.next = reader.read().then(({ value }) => value);
}"""


@pytest.fixture(scope="module")
def deployed(tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("deployed")
    first_s = time.time() - 420
    day = datetime.fromtimestamp(first_s, UTC).date()
    network = line_network(start_s=int(first_s % 86_400), calendars=(Calendar("d", added=(day,)),))
    save_network(network, folder / "network.json")
    tables = (f'[[keys]]\nname="{role}"\nrole="{role}"\nkey="{KEYS[role]}"\n' for role in KEYS)
    (folder / "keys.toml").write_text("".join(tables))
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        feed = stack.enter_context(feed_server())
        feed.body = message(time.time() - EIGHT - 80)
        redis = stack.enter_context(Redis(folder, program("redis-server")))
        options = "--network=network.json", "--model=welfare", "--keys=keys.toml"
        options += f"--state={redis.url}", "--gtfs-rt-interval=0.1"
        replicas = Service(folder, *options, f"--gtfs-rt={feed.url}"), Service(folder, *options)
        urls = [replica.url for replica in pool.map(stack.enter_context, replicas)]
        proxy = stack.enter_context(Proxy(folder, program, *urls))
        yield SimpleNamespace(feed=feed, urls=urls, proxy=proxy)


def send_a_bunch(feed, *others):
    """Up to now, bus b comes to each stop 30 s after bus late."""
    now_s = int(time.time() - EIGHT)
    feed.queue = [
        message(at_s, bus(at_s, "late", at=n + 1), bus(at_s, "b", "T1", at=n), *others)
        for n in range(3)
        for at_s in [now_s - 60 + 30 * n]
    ]


def test_the_feed_reaches_the_pages_and_a_command_through_one_replica_shows_in_the_other(
    context, page, phone, deployed
):
    other = context.new_page()
    for each, address in [
        (page, f"{deployed.urls[0]}/console"),
        (other, f"{deployed.urls[1]}/console"),
    ]:
        each.goto(address)
        give_key(each, KEYS["dispatcher"])
        expect(each.locator("#route-name")).to_have_text("Route R")
    phone.goto(f"{deployed.urls[1]}/driver?vehicle=b")
    send_a_bunch(deployed.feed, cancel(trip_id="T9"))
    expect(phone.locator("#order")).to_have_text(re.compile("^(Hold|Go)$"))
    expect(card(other, "b")).to_contain_text(re.compile(r"Hold (of )?\d+ s"))
    expect(other.locator("#commands")).to_contain_text("By the agency's feed")
    expect(other.locator("#clock")).not_to_have_text(other.locator("#clock").text_content())

    button(page, "More about bus b").click()
    button(page, "Take out of service").click()
    says(phone, "Contact control")
    expect(other.locator("#commands")).to_contain_text("By dispatcher at")
    button(other, "Return: Bus b").click()
    expect(button(page, "Take out of service")).to_be_visible()


def test_behind_tls_commands_and_the_stream_pass_and_the_screen_stays_on(
    context, page, phone, deployed
):
    url = deployed.proxy.url
    cdp = context.new_cdp_session(phone)
    browser_context_id = cdp.send("Target.getTargetInfo")["targetInfo"]["browserContextId"]
    # A headless browser has nobody to ask, and would refuse.
    granted = {"permissions": ["wakeLockScreen"], "browserContextId": browser_context_id}
    context.browser.new_browser_cdp_session().send("Browser.grantPermissions", granted)
    phone.add_init_script(
        """const request = navigator.wakeLock.request.bind(navigator.wakeLock);
        navigator.wakeLock.request = (type) => (window.lock = request(type));"""
    )
    phone.goto(f"{url}/Driver/b")
    assert phone.url == f"{url}/driver?vehicle=b"
    assert phone.evaluate("lock.then(({ type, released }) => [type, released])") == [
        "screen",
        False,
    ]
    expect(phone.locator("#may-sleep")).to_be_hidden()

    page.goto(f"{url}/console")
    give_key(page, KEYS["dispatcher"])
    page.evaluate(NEXT_ON_THE_STREAM, KEYS["viewer"])
    button(page, "Pause all routes").click()
    confirm(page)
    expect(page.locator("#route-state")).to_have_text("Paused")
    assert 'event: command\ndata: {"type":"pause"' in page.evaluate("next")
    button(page, "Resume all routes").click()
    confirm(page)
    expect(button(page, "Pause all routes")).to_be_visible()
