"""The keys that the tests of the pages use, and the parts of a page that they look at."""

from hashlib import sha256

from playwright.sync_api import expect

from service.http.keys import Key
from service.http.middleware import Access

KEYS = {role: f"{role}-0123456789abcdef" for role in ("feed", "driver", "viewer", "dispatcher")}


def key(role, as_role=None):
    return Key(f"the {role}", as_role or role, sha256(KEYS[role].encode()).digest())


def all_keys():
    return Access([key(role) for role in KEYS])


def bearer(role):
    return {"Authorization": f"Bearer {KEYS[role]}"}


def give_key(page, text):
    page.get_by_role("dialog").get_by_label("API key").fill(text)
    page.keyboard.press("Enter")


def card(page, vehicle_id):
    return page.locator(".card", has=page.get_by_role("link", name=vehicle_id, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name)


def confirm(page):
    page.get_by_role("alertdialog").get_by_role("button", name="Yes").click()


def says(phone, order, countdown=""):
    expect(phone.locator("#order")).to_have_text(order)
    expect(phone.get_by_role("timer", include_hidden=True)).to_have_text(countdown)


def standing(http):
    """Each command's type, and the route, trip or bus that it names."""
    commands = http.get("/v1/commands", headers=bearer("viewer")).json()["standing"]
    return [
        (each["type"], each["route_id"] or each["trip_id"] or each["vehicle_id"])
        for each in commands
    ]
