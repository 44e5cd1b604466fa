"""A bus that turns at a terminal, in Chromium, as stop events and as a polled feed tell of it.

Times are seconds after 08:00. Bus bn goes out as Tn at 300 n, and is due at S10 600 s later. It is
due back out as Un 300 s after that, and its driver's break is 180 s.
"""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from service.realtime.poller import Poller
from service.realtime.source import open_client
from tests.networks import EIGHT
from tests.reports import STEADY
from tests.service.calls import command, post
from tests.service.console.screens import button, card, confirm, says, standing
from tests.service.realtime.feed import bus, feed_server, message
from tests.service.test_terminals import bodies
from tests.unbunch.control.test_terminals import BLOCKS, at
from unbunch.dispatch.limits_file import STREET


@pytest.fixture(params=["events", "feed"])
def line(request, serve, real_time):
    """`leaves` and `reaches` tell the service of a bus, and move its clock."""
    real_time.now = EIGHT
    service = serve(BLOCKS, model=STEADY, limits=STREET)

    def tell(trip, position, time_s, kind):
        real_time.now = EIGHT + time_s
        if request.param == "events":
            return post(service.http, bodies([at(trip, position, time_s, kind)]))
        name, x = f"b{trip[1:]}", position if trip[0] == "T" else 10 - position
        reports = [bus(time_s, name, trip, at=position, x=x)]
        if kind == "departure":
            reports = [bus(time_s - 1, name, trip, at=position, x=x)]
            reports += [bus(time_s, name, trip, to=position + 1, x=x)]
        for report in reports:
            feed.body = message(time_s, report)
            service.run(poll())
        return None

    async def poll():
        async with open_client() as client:
            await poller.poll(client)

    with feed_server() as feed:
        poller = Poller(service.holding, feed.url)
        yield SimpleNamespace(
            url=service.url,
            http=service.http,
            leaves=lambda *where: tell(*where, "departure"),
            reaches=lambda *where: tell(*where, "arrival"),
        )


def row(page, time):
    terminal = page.locator(".terminal", has_text="Next from Stop 10")
    return terminal.locator(".departure", has=page.locator(".time", has_text=time))


def test_a_bus_that_lays_over_on_its_old_trip_is_shown_on_its_next(page, phone, line, real_time):
    line.leaves("T0", 9, 540)
    line.reaches("T0", 10, 600)
    real_time.now = EIGHT + 880
    page.goto(f"{line.url}/console")
    phone.goto(f"{line.url}/driver?vehicle=b0")
    # It is due out at 900, and is told to hold for 40 s.
    expect(page.locator(".direction").last.locator(".card")).to_contain_text("Leaves in 1:00")
    expect(row(page, "08:15")).to_contain_text("Leave 08:15:40")
    expect(row(page, "08:15")).to_contain_text("In since 08:10. Break taken")
    says(phone, "Hold", "1:00")
    card(page, "b0").get_by_role("button").click()
    for words in (
        "the 08:15 from Stop 10 to Stop 0 (U0)",
        "Hold 40 s after 0:20 of layover",
        "Gaps",
    ):
        expect(page.locator("#bus-facts")).to_contain_text(words)

    real_time.now = EIGHT + 984
    says(phone, "Go")
    expect(phone.locator("#timetable")).to_contain_text("1 min 24 s late")
    button(page, "Cancel its trip").click()
    question = "Cancel the 08:15 from Stop 10 to Stop 0 (trip U0)?"
    expect(page.get_by_role("alertdialog")).to_contain_text(question)
    confirm(page)
    says(phone, "Contact control")
    assert standing(line.http) == [("cancel_trip", "U0")]
    button(page, "Reinstate its trip").click()
    says(phone, "Go")
    expect(page.locator("#bus-facts")).to_contain_text("Hold of 40 s is over")


def test_a_bus_that_is_late_on_its_last_link_is_still_to_come_and_then_silent(
    page, line, real_time
):
    line.reaches("T0", 10, 600)
    line.leaves("T1", 9, 840)
    line.leaves("U0", 0, 940)
    real_time.now = EIGHT + 1070
    page.goto(f"{line.url}/console")
    # It was due in at 900, so that its break would have ended at 1,080.
    expect(row(page, "08:20")).to_contain_text(
        re.compile(r"Due in at 08:1[78]\. Break until 08:2[01]")
    )
    expect(row(page, "08:20")).not_to_contain_text("early")
    real_time.now = EIGHT + 1150
    expect(card(page, "b1")).to_contain_text("Silent for 5 min")
    expect(row(page, "08:20")).to_contain_text("Its bus is silent")
    line.reaches("T1", 10, 1160)
    expect(row(page, "08:20")).to_contain_text("In since 08:19. Break until 08:22:20")
    expect(row(page, "08:20")).to_contain_text("Leave 08:23:00")


def test_departures_are_listed_as_they_will_leave(page, line):
    """b0 is 12 minutes late, so the 08:20 leaves before the 08:15."""
    line.reaches("T1", 10, 900)
    line.leaves("T0", 3, 905)
    page.goto(f"{line.url}/console")
    times = page.locator(".terminal", has_text="Next from Stop 10").locator(".time")
    expect(times).to_have_text(["08:20", "08:25", "08:15", "08:30", "08:35"])
    command(line.http, "remove_vehicle", vehicle_id="b0")
    button(page, "Trips").click()
    expect(page.locator("#trip-list li", has_text="Trip T0")).to_contain_text("out of service")


def test_a_card_and_its_panel_give_one_gap_and_name_the_trip_of_any_other(page, line):
    line.leaves("T0", 8, 480)
    line.leaves("U0", 0, 1100)
    line.reaches("T1", 8, 1140)
    page.goto(f"{line.url}/console")
    expect(card(page, "b1")).to_contain_text(re.compile(r"Gap 11:\d\d, plan 5:00"))
    card(page, "b1").get_by_role("button").click()
    facts = page.locator("#bus-facts")
    expect(facts).to_contain_text(re.compile(r"Gaps11:\d\d ahead, .* at Stop 8"))
    expect(facts).to_contain_text("On its next tripAt Stop 10, the advice expects")


def test_a_bus_that_a_feed_lists_as_coming_to_its_first_stop_is_found_by_its_label(
    phone, serve, real_time
):
    service, real_time.now = serve(BLOCKS, model="none"), EIGHT - 100
    poller = Poller(service.holding, "http://127.0.0.1/")
    listed = bus(-100, to=0, x=0, vehicle={"id": "y7", "label": "1234"})
    service.run(poller.read(message(-100, listed)))
    service.run(poller.deliver(fetched=True))
    phone.goto(f"{service.url}/driver?vehicle=Bus %231234")
    says(phone, "Layover", "1:40")
    expect(phone.locator("#vehicle")).to_have_text("Bus 1234 (y7)")
