"""A bad day in SUMO against the live service, with the commands given on the console."""

from statistics import mean

from playwright.sync_api import expect

from tests.networks import EIGHT
from tests.service.console.bad_day import CLOSED, DETOUR_S, NETWORK, Day, write_street
from tests.service.console.screens import button, confirm
from unbunch import Controller
from unbunch.client import ServiceClient
from unbunch.dispatch.limits_file import read_limits


def advised_at_closed_stops(day):
    return [
        told
        for event, told in day.answers
        if told.status == "advised" and told.stop_id in CLOSED
        if DETOUR_S.start < event.time - EIGHT < DETOUR_S.stop
    ]


def advised_with_a_follower_that_is_not_there(day):
    """Answers whose gap behind is short of the real one by most of a headway, with no excuse."""
    ready = [(event, told) for event, told in day.answers if event.type == "ready"]
    found = []
    for n, (event, told) in enumerate(ready):
        place = event.trip_id[0], event.stop_id
        next_s = next(
            (e.time for e, _ in ready[n + 1 :] if (e.trip_id[0], e.stop_id) == place), None
        )
        if next_s and told.backward_headway_s is not None:
            surprised = any(event.time < EIGHT + at_s < next_s for at_s in day.incidents_s)
            if (
                not surprised
                and next_s - told.depart_at + told.hold_s > told.backward_headway_s + 200
            ):
                found.append(told)
    return found


def gap_behind_u1_s(day):
    return next(
        told.backward_headway_s
        for event, told in day.answers
        if (event.type, event.trip_id) == ("departure", "U1")
    )


def at_the_console(page, incident):
    match incident:
        case "detour":
            button(page, "Detour").click()
            for stop in CLOSED:
                page.get_by_label(f"({stop}), to Stop 7").check()
            page.get_by_label("Until").fill("08:25")
            confirm(page)
            given = "Stop 2, Stop 3 closed"
        case "breakdown":
            button(page, "More about bus b2").click()
            button(page, "Take out of service").click()
            given = "Bus b2 out of service"
        case "spare":
            page.locator("#uncovered").get_by_role(
                "button", name="Assign a bus to the 08:20"
            ).click()
            page.get_by_label("Vehicle id").fill("spare")
            confirm(page)
            given = "assigned to Bus spare"
        case "short turn":
            button(page, "More about bus b4").click()
            button(page, "Turn short").click()
            page.get_by_label("Last stop").select_option(label="Stop 4")
            confirm(page)
            given = "Bus b4 turns short at Stop 4"
    expect(page.locator("#commands")).to_contain_text(given)
    page.keyboard.press("Escape")


def test_commands_keep_advice_right_and_riders_better_off(page, serve, real_time, tmp_path):
    config, limits = write_street(tmp_path), read_limits("street", NETWORK)
    service, real_time.now = serve(NETWORK, model="welfare", limits=limits), EIGHT
    page.goto(f"{service.url}/console?route=R")

    def advise(events):
        real_time.now = events[0].time
        return client.handle(events)

    with ServiceClient(service.url) as client:
        told = Day(advise, lambda incident: at_the_console(page, incident)).play(config)
    # The same spare bus and short turn, by radio; and a day on which nobody does anything.
    untold, idle = (
        Day(Controller(NETWORK, "welfare", limits=limits).handle, recovering=recovering).play(
            config
        )
        for recovering in (True, False)
    )

    assert advised_at_closed_stops(told) == advised_with_a_follower_that_is_not_there(told) == []
    assert advised_at_closed_stops(untold)
    assert advised_with_a_follower_that_is_not_there(idle)
    # U1 leaves after the breakdown, and before there is a spare for U2. U3 is 10 minutes behind.
    assert gap_behind_u1_s(told) > 550 > gap_behind_u1_s(untold)
    advice = (each for _, first in told.answers for each in (first, *(first.revised or ())))
    waited = {each.vehicle_id for each in advice if each.adjusted_by == "connection"}
    assert (waited, told.stranded) == ({"b7"}, 0)
    assert mean(told.journeys_s) < mean(idle.journeys_s)
