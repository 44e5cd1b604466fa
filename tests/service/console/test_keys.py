"""Keys in several open pages, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.console.screens import KEYS, all_keys, button, card, give_key, key


@pytest.fixture
def access():
    return all_keys()


@pytest.fixture
def signed_in(context, page, phone, bunched, access):
    """Two consoles and a driver's page, of which only the first was given the dispatcher's key."""
    service, second = bunched(access=access), context.new_page()
    for each, path in [(second, "console"), (phone, "driver?vehicle=bus1"), (page, "console")]:
        each.goto(f"{service.url}/{path}")
        expect(each.get_by_role("dialog")).to_be_visible()
    give_key(page, KEYS["dispatcher"])
    service.pages = page, second, phone
    are_live(service)
    return service


def are_live(service):
    for each in service.pages:
        expect(each.locator("body")).to_contain_text("Stop 1")
        expect(each.get_by_role("dialog")).to_have_count(0)


def are_cleared(service):
    for each in service.pages:
        expect(each.get_by_role("dialog")).to_contain_text("This service needs a key")
        for words in ("Stop 1", "Route R", "07:06"):
            expect(each.locator("body")).not_to_contain_text(words)


def test_signing_out_clears_every_page_while_the_service_is_down(signed_in):
    page, second, _ = signed_in.pages
    button(second, "More about bus bus1").click()
    expect(second.locator("#bus-facts")).to_contain_text("Stop 1")
    signed_in.stop()
    button(page, "Sign out (dispatcher)").click()
    are_cleared(signed_in)
    second.keyboard.press("Escape")
    give_key(second, KEYS["viewer"])
    expect(second.get_by_role("alert")).to_contain_text("could not be checked")
    signed_in.restart()
    are_live(signed_in)


def test_a_revoked_key_clears_every_page_until_it_is_valid_again(signed_in, access):
    _, second, _ = signed_in.pages
    second.route("**/v1/**", lambda route: route.abort())  # It can learn only from the others.
    access.keys = [key("feed")]
    are_cleared(signed_in)
    second.unroute_all(behavior="ignoreErrors")
    access.keys = [key("dispatcher")]
    are_live(signed_in)


def test_buttons_follow_a_change_of_role(page, bunched, access):
    page.goto(f"{bunched(access=access).url}/console")
    give_key(page, KEYS["feed"])
    expect(page.get_by_role("alert")).to_have_text("That key may not view buses.")
    give_key(page, KEYS["viewer"])
    expect(card(page, "bus1")).to_be_visible()
    commands = page.get_by_role("button").filter(has_text=re.compile("Pause|Shadow|Cancel"))
    expect(commands).to_have_count(0)
    access.keys = [key("viewer", "dispatcher")]
    expect(button(page, "Pause all routes")).to_be_visible()
    access.keys = [key("viewer")]
    expect(commands).to_have_count(0)
    expect(button(page, "Sign out (viewer)")).to_be_visible()


def test_a_driver_sees_the_key_typed_and_can_change_or_remove_one_that_works(
    phone, bunched, access
):
    asked = []
    phone.on("request", lambda request: asked.append(request.url))
    phone.goto(f"{bunched(access=access).url}/driver?vehicle=bus1")
    typed = phone.get_by_role("dialog").get_by_label("API key")
    expect(typed).to_have_attribute("type", "text")
    give_key(phone, f" {KEYS['viewer']} ")
    expect(phone.locator("#order")).to_have_text("Hold")

    button(phone, "Key").click()
    give_key(phone, "a-slip-0123456789abcdef")
    expect(phone.get_by_role("alert")).to_have_text("That key is not known.")
    expect(typed).to_have_value("a-slip-0123456789abcdef")
    assert phone.evaluate("localStorage['unbunch-key']") == KEYS["viewer"]
    give_key(phone, KEYS["dispatcher"])
    expect(phone.get_by_role("dialog")).to_have_count(0)
    assert phone.evaluate("localStorage['unbunch-key']") == KEYS["dispatcher"]

    button(phone, "Key").click()
    button(phone, "Sign out").click()
    expect(phone.locator("#order")).to_have_text("Key needed")
    assert phone.evaluate("localStorage.length") == 0
    assert not any("0123456789abcdef" in address for address in asked)
