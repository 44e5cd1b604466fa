"""The commands of a disrupted day, given on the console and seen by the driver, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser import serious_faults
from tests.networks import EIGHT, two_way_network
from tests.service.calls import post
from tests.service.console.screens import button, card, confirm, says, standing

NOTE = '<img src=x onerror="alert(1)"> & "main" burst'


@pytest.fixture
def street(serve, real_time, page):
    """It is 08:08. b0 has left Stop 7 and b1 stands at Stop 3, both on time."""
    service = serve(two_way_network(), model="none")
    for type_, at_s, trip, stop in (
        ("departure", 180, 0, 3),
        ("departure", 420, 0, 7),
        ("ready", 480, 1, 3),
    ):
        real_time.now = EIGHT + at_s
        run = {"vehicle_id": f"b{trip}", "trip_id": f"T{trip}", "stop_id": f"S{stop}"}
        post(service.http, [{"type": type_, "time": real_time.now, **run}])
    page.goto(f"{service.url}/console")
    return service


def test_a_detour_with_a_note_and_an_end_is_shown_to_all_and_ends_by_itself(
    page, phone, street, real_time
):
    phone.goto(f"{street.url}/driver?vehicle=b1")
    button(page, "Detour").click()
    for stop in (5, 6):
        page.get_by_label(f"Stop {stop} (S{stop}), to Stop 10").check()
    page.get_by_label("Note (optional)").fill(NOTE)
    page.get_by_label("Until").fill("08:20")
    assert serious_faults(page) == []
    confirm(page)
    expect(page.locator("#commands li")).to_contain_text("Route R: Stop 5, Stop 6 closed")
    expect(page.locator("#commands .origin")).to_contain_text("at 08:08, until 08:20")
    expect(page.locator("#commands .note")).to_have_text(NOTE)
    expect(page.locator("circle.closed")).to_have_count(4)
    expect(phone.locator("#orders")).to_have_text("Closed: Stop 5, Stop 6.")
    assert "burst" not in phone.content()

    button(page, "Change the note").click()
    page.get_by_label("Until").fill("08:10")
    confirm(page)
    expect(page.locator("#commands .origin")).to_contain_text("until 08:10")
    expect(page.locator("#commands .note")).to_have_text(NOTE)
    real_time.now = EIGHT + 600
    expect(page.locator("#commands li")).to_have_count(0)
    expect(phone.locator("#orders")).to_have_text("")


def test_a_hold_and_a_short_turn_show_their_gaps_first_and_reach_the_driver(page, phone, street):
    phone.goto(f"{street.url}/driver?vehicle=b1")
    button(page, "More about bus b1").click()
    page.get_by_role("button", name="Hold", exact=True).click()
    page.get_by_label("Minutes").fill("1.5")
    expect(page.locator("#preview li")).to_have_text(
        ["At Stop 3: gaps of 6:30 and 3:30, in place of gaps of 5:00 and 5:00. The plan is 5:00."]
    )
    assert standing(street.http) == []
    confirm(page)
    expect(phone.locator("#note")).to_have_text("Leave at 08:09:30. Control asks for this")
    expect(card(page, "b1")).to_contain_text("Hold 90 s, by a dispatcher's order")
    page.locator("#bus").get_by_role("button", name="Release").click()
    says(phone, "No hold")

    button(page, "Turn short").click()
    page.get_by_label("Last stop").select_option(label="Stop 6")
    expect(page.locator("#preview li").first).to_contain_text("At Stop 7: a gap of 10:00, in place")
    confirm(page)
    expect(phone.locator("#orders")).to_have_text("Turn short at Stop 6.")
    button(page, "Pause its advice").click()
    expect(phone.locator("#note")).to_contain_text("Holding is paused")
    page.keyboard.press("Escape")
    button(page, "End: Bus b1 turns short at Stop 6").click()
    button(page, "Pause buses to Stop 0").click()
    button(page, "Resume: Bus b1 paused").click()
    expect(page.locator("#commands strong")).to_have_text(["Route R paused in direction 1"])


def test_a_command_given_while_another_awaits_its_answer_is_sent_after_it(page, street):
    held = []
    page.route("**/v1/commands", lambda route: route.continue_() if held else held.append(route))
    button(page, "Pause buses to Stop 0").click()
    button(page, "Pause buses to Stop 0").click()
    button(page, "Shadow this route").click()
    assert standing(street.http) == []
    held[0].continue_()
    expect(page.locator("#commands strong")).to_have_count(2)
    assert sorted(type_ for type_, *_ in standing(street.http)) == ["pause", "start_shadow"]


def test_the_trips_of_a_bus_that_is_out_are_listed_until_a_spare_is_assigned(page, street):
    button(page, "More about bus b1").click()
    button(page, "Take out of service").click()
    page.keyboard.press("Escape")
    expect(page.locator("#uncovered .time")).to_have_text(["08:05", "08:20"])
    assert serious_faults(page) == []
    page.locator("#uncovered").get_by_role("button", name="Assign a bus to the 08:20").click()
    page.get_by_label("Vehicle id").fill("b1")
    expect(page.locator("#preview")).to_contain_text("would be refused: this vehicle is out of")
    page.get_by_label("Vehicle id").fill("spare")
    expect(page.locator("#preview")).to_contain_text("5:00 and 5:00, in place of a gap of 10:00")
    page.keyboard.press("Enter")
    expect(page.locator("#uncovered .time")).to_have_text(["08:05"])
    button(page, "Unassign: Route R: the 08:20 assigned to Bus spare").click()
    expect(page.locator("#no-bus-title")).to_have_text("Trips with no bus (2)")
