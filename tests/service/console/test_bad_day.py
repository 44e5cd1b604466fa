"""A bad day in SUMO against the live service, with the commands given on the console."""

from statistics import mean

import pytest
from playwright.sync_api import expect

from tests.networks import EIGHT
from tests.service.console.bad_day import CLOSED, DETOUR_S, NETWORK, Day, write_street
from tests.service.console.screens import button, confirm
from unbunch import Command, Controller
from unbunch.client import ServiceClient
from unbunch.dispatch.limits_file import STREET


def advised_at_closed_stops(day):
    return [
        told
        for event, told in day.answers
        if told.status == "advised" and told.stop_id in CLOSED
        if DETOUR_S.start < event.time - EIGHT < DETOUR_S.stop
    ]


def most_missed_gap_s(day):
    """By how much a gap behind was short of the real one, with no incident since to excuse it."""
    ready = [(event, told) for event, told in day.answers if event.type == "ready"]
    missed_s = []
    for n, (event, told) in enumerate(ready):
        place = event.trip_id[0], event.stop_id
        next_s = next(
            (e.time for e, _ in ready[n + 1 :] if (e.trip_id[0], e.stop_id) == place), None
        )
        if next_s is None or told.backward_headway_s is None:
            continue
        if not any(event.time < EIGHT + at_s < next_s for at_s in day.incidents_s):
            missed_s.append(next_s - told.depart_at + told.hold_s - told.backward_headway_s)
    return max(missed_s)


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


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_street(tmp_path_factory.mktemp("street"))


def test_commands_keep_the_default_models_advice_right(page, serve, real_time, config):
    service, real_time.now = serve(NETWORK, model="general", limits=STREET), EIGHT
    page.goto(f"{service.url}/console?route=R")

    def advise(events):
        real_time.now = events[0].time
        return client.handle(events)

    with ServiceClient(service.url) as client:
        told = Day(advise, lambda incident: at_the_console(page, incident)).play(config)
    # The same detour, spare bus and short turn, by radio.
    untold = Day(Controller(NETWORK, limits=STREET).handle).play(config)

    assert advised_at_closed_stops(told) == []
    assert advised_at_closed_stops(untold)
    assert most_missed_gap_s(told) < min(200, most_missed_gap_s(untold) - 60)
    # U1 leaves after the breakdown, and before there is a spare for U2. U3 is 10 minutes behind.
    assert gap_behind_u1_s(told) > 450 > gap_behind_u1_s(untold)
    advice = (each for _, first in told.answers for each in (first, *(first.revised or ())))
    waited = {each.vehicle_id for each in advice if each.adjusted_by == "connection"}
    assert (waited, told.stranded) == ({"b7"}, 0)


def test_under_the_welfare_rule_recovering_with_commands_saves_riders_time(config):
    """By 2% on this one day. Under `general`, it costs them 3%."""
    commands = {
        "detour": Command("close_stops", stop_ids=CLOSED, until=EIGHT + DETOUR_S.stop),
        "breakdown": Command("remove_vehicle", vehicle_id="b2"),
        "spare": Command("assign_vehicle", vehicle_id="spare", trip_id="U2"),
        "short turn": Command("short_turn", vehicle_id="b4", stop_id="S4"),
    }
    commanded, left = (Controller(NETWORK, "welfare", limits=STREET) for _ in range(2))
    told = Day(commanded.handle, lambda name: commanded.command(commands[name])).play(config)
    idle = Day(left.handle, recovering=False).play(config)
    assert mean(told.journeys_s) < mean(idle.journeys_s)
