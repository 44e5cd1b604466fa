"""Running the line from the console, in Chromium."""

import re
from contextlib import suppress
from dataclasses import replace

from playwright.sync_api import expect

from service.journal.opening import open_journal
from service.maintenance import maintain_once
from tests.networks import EIGHT, line_network, loop_network
from tests.service.calls import command
from tests.service.console.screens import KEYS, all_keys, button, card, confirm, give_key, standing
from tests.service.line import DAY
from unbunch.dispatch.commands import Command
from unbunch.errors import JournalError


def test_a_route_is_paused_and_shadowed_at_once_and_a_double_click_counts_once(page, bunched):
    service = bunched()
    page.goto(f"{service.url}/console")
    button(page, "Pause this route").press("Enter")
    expect(card(page, "bus1")).to_contain_text("No hold: holding is paused.")
    expect(card(page, "bus1")).not_to_contain_text("Leaves in")
    assert standing(service.http) == [("pause", "R")]
    expect(button(page, "Resume this route")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#route-state")).to_have_text("Advising")

    button(page, "Shadow this route").click()
    button(page, "End shadow on this route").dispatch_event("click", {"detail": 2})
    button(page, "Pause this route").click()
    expect(page.locator("#route-state")).to_have_text("Paused")
    assert standing(service.http) == [("pause", "R"), ("start_shadow", "R")]


def test_a_command_for_all_routes_asks_first(page, bunched):
    service = bunched()
    page.goto(f"{service.url}/console")
    button(page, "Pause all routes").dblclick()
    expect(page.get_by_role("alertdialog")).to_contain_text("Pause all routes?")
    button(page, "No, go back").click()
    button(page, "Shadow all routes").click()
    confirm(page)
    expect(page.locator("#route-state")).to_have_text("Shadow")
    assert standing(service.http) == [("start_shadow", None)]

    button(page, "Pause all routes").click()
    confirm(page)
    expect(page.locator("#alerts")).to_contain_text("paused on all routes")
    expect(button(page, "this route")).to_have_count(0)
    for name in ("Resume all routes", "End: All routes in shadow mode"):
        button(page, name).click()
        confirm(page)
        expect(button(page, name)).to_have_count(0)
    assert standing(service.http) == []


def test_a_removed_bus_stays_in_the_list_with_who_and_when_until_it_is_returned(
    page, bunched, real_time
):
    service = bunched(access=all_keys())
    page.goto(f"{service.url}/console")
    give_key(page, KEYS["dispatcher"])
    button(page, "More about bus bus0").click()
    button(page, "Take out of service").click()
    expect(button(page, "Return to service")).to_be_visible()
    button(page, "Cancel its trip").click()
    confirm(page)
    expect(button(page, "Reinstate its trip")).to_be_visible()
    assert standing(service.http) == [("cancel_trip", "T0"), ("remove_vehicle", "bus0")]
    button(page, "Reinstate its trip").click()
    button(page, "Close").click()
    expect(card(page, "bus0")).to_contain_text("Out of service")

    real_time.now += 24 * 3600
    expect(page.locator(".card")).to_have_count(0)
    expect(page.locator("#commands li")).to_contain_text(
        ["Bus bus0 out of serviceReturn By the dispatcher at 07:06 on 2019-09-03"]
    )
    button(page, "Return: Bus bus0").click()
    expect(page.locator("#commands-title")).to_have_text("Commands in force (0)")
    expect(page.get_by_label("List of commands")).to_be_focused()
    assert standing(service.http) == []


def test_runs_that_have_not_started_are_cancelled_at_the_terminal_or_among_the_trips(
    page, serve, real_time
):
    service, real_time.now = serve(loop_network(frequencies=True)), EIGHT
    page.goto(f"{service.url}/console")
    button(page, "Cancel the 08:05").click()
    confirm(page)
    expect(button(page, "Reinstate the 08:05")).to_be_visible()
    button(page, "Trips").click()
    page.get_by_label("Find a trip").fill("08:55")
    page.locator("#trips").get_by_role("button", name="Cancel the").click()
    confirm(page)
    expect(page.locator("#trip-list")).to_contain_text("Cancelled")
    page.keyboard.press("Escape")
    button(page, "Reinstate: Route R: the 08:05").click()
    expect(page.locator("#commands strong")).to_have_text(["Route R: the 08:55 cancelled"])
    [left] = service.http.get("/v1/commands").json()["standing"]
    assert (left["trip_id"], left["start_time"]) == ("F", "08:55:00")


def test_a_cancellation_by_the_agency_s_feed_is_named_and_can_be_overruled(page, bunched):
    service = bunched()
    service.stop()
    cancellation = Command("cancel_trip", trip_id="T4", service_date=DAY)
    service.holding.command(replace(cancellation, source="trip_updates"), None, "a feed")
    service.restart()
    page.goto(f"{service.url}/console")
    expect(page.locator("#commands")).to_contain_text("By the agency's feed at 07:06")
    button(page, "Reinstate: Route R: the 07:20").click()
    button(page, "Cancel: Route R: the 07:20 kept running, against the agency's feed").click()
    confirm(page)
    expect(page.locator("#commands strong").first).to_have_text("Route R: the 07:20 cancelled")


def test_a_wait_after_a_lost_journal_is_explained_and_ended_by_a_resume(page, bunched, tmp_path):
    service = bunched(journal=open_journal(str(tmp_path / "journal")))
    command(service.http, "remove_vehicle", vehicle_id="bus0")
    for path in tmp_path.glob("journal*"):
        path.unlink()
    with suppress(JournalError):
        service.run(maintain_once(service.holding, 30))
    page.goto(f"{service.url}/console")
    expect(page.locator("#alerts")).to_contain_text("It may have lost a command, since")
    expect(page.locator("#commands")).to_contain_text("By the service")
    button(page, "Resume all routes").click()
    confirm(page)
    expect(page.locator("#alerts")).not_to_contain_text(re.compile("paused|journal"))


def test_a_command_that_gets_no_answer_says_so_until_it_is_seen_to_stand(page, bunched):
    service = bunched()
    page.goto(f"{service.url}/console")
    page.route("**/v1/commands", lambda route: route.abort())
    button(page, "Pause this route").click()
    expect(page.locator("#alerts")).to_contain_text('"Pause this route" got no answer')
    command(service.http, "pause", route_id="R")
    expect(page.locator("#alerts")).not_to_contain_text("no answer", timeout=10_000)


def test_a_trip_past_midnight_is_listed_by_the_clock(page, serve, real_time):
    service, real_time.now = serve(line_network(start_s=24 * 3600.0 + 2400)), EIGHT + 16 * 3600
    page.goto(f"{service.url}/console")
    button(page, "Cancel the 00:40").click()
    confirm(page)
    expect(page.locator("#commands strong")).to_have_text("Route R: the 00:40 cancelled")
