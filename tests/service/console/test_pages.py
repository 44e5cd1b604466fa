"""The ways to each page, and every page and role on both screens, in Chromium and under axe."""

from io import BytesIO

import pytest
import zxingcpp
from PIL import Image
from playwright.sync_api import expect

from tests.browser import DESK, PHONE, serious_faults
from tests.service.console.screens import KEYS, all_keys, bearer, button, card, give_key

BROWSER = {"Accept": "text/html,*/*"}


def is_sound(page):
    assert serious_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


@pytest.mark.parametrize(("screen", "colours"), [(PHONE, "dark"), (DESK, "light")])
def test_every_page_and_role_is_accessible_and_fits(page, bunched, screen, colours):
    service = bunched(access=all_keys())
    cancel = {"type": "cancel_trip", "trip_id": "T3"}
    service.http.post("/v1/commands", json=cancel, headers=bearer("dispatcher"))
    page.set_viewport_size(screen)
    page.emulate_media(color_scheme=colours)
    page.goto(f"{service.url}/no/such/page")
    expect(page.get_by_role("heading", level=1)).to_have_text("There is no page at this address")
    is_sound(page)
    page.get_by_label("Which bus").fill("bus1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    is_sound(page)
    give_key(page, KEYS["viewer"])
    expect(page.locator("#order")).to_have_text("Hold")
    is_sound(page)

    page.goto(service.url)
    expect(page.get_by_role("link")).to_have_text(["Driver's page", "Dispatcher's console", "API"])
    page.get_by_role("link", name="console").click()
    expect(card(page, "bus1")).to_be_visible()
    is_sound(page)
    button(page, "Sign out").click()
    give_key(page, KEYS["dispatcher"])
    expect(button(page, "Pause this route")).to_be_visible()
    is_sound(page)
    for opener, words in [
        ("More about bus bus1", "Take out of service"),
        ("Trips", "Under way"),
        ("Pause all routes", "No bus on any route"),
    ]:
        button(page, opener).click()
        expect(page.locator("dialog[open]")).to_contain_text(words)
        is_sound(page)
        page.keyboard.press("Escape")


def test_a_bus_s_qr_code_reads_as_the_link_to_its_page(page, bunched):
    service = bunched()
    page.emulate_media(color_scheme="dark")
    page.goto(f"{service.url}/console")
    button(page, "More about bus bus1").click()
    picture = Image.open(BytesIO(page.get_by_role("img", name="QR code").screenshot()))
    address = f"{service.url}/driver?vehicle=bus1"
    assert zxingcpp.read_barcode(picture).text == address
    expect(page.get_by_role("link", name=address)).to_have_attribute("href", "driver?vehicle=bus1")


@pytest.mark.parametrize("access", [None, all_keys()])
def test_a_browser_is_led_from_a_mistyped_address_and_a_program_gets_json(start, access):
    http = start(access=access)
    for typed, meant in {
        "/Driver": "./driver",
        "/driver/": "./../driver",
        "/driver/12 34?simulation_id=s": "./../driver?vehicle=12+34&simulation_id=s",
        "/console/?route=R": "./../console?route=R",
    }.items():
        assert http.get(typed, headers=BROWSER, follow_redirects=False).headers["location"] == meant
    lost = http.get("/a/drivr", headers=BROWSER)
    assert (lost.status_code, 'href="./../driver"' in lost.text) == (404, True)
    assert "detail" in http.get("/a/drivr").json()
    assert "detail" in http.get("/v1/advice?vehicle_id=nope", headers=BROWSER).json()


def test_the_start_page_keeps_to_a_simulation_whose_name_stays_text(http):
    text = http.get("/", params={"simulation_id": '"><b>&'}).text
    assert "console?simulation_id=%22%3E%3Cb%3E%26" in text
    assert "<b>" not in text
