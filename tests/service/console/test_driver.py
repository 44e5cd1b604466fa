"""The driver's page, in Chromium."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from operator import add

import pytest
from playwright.sync_api import expect

from tests.reports import STEADY
from tests.service.calls import command, post
from tests.service.console.screens import KEYS, all_keys, button, card, give_key, says
from tests.service.line import SEVEN, bunched_pair, event, line
from tests.service.test_terminals import REPORTS, bodies, cancel_u1
from tests.unbunch.control.test_connections import DUE_OUT, MID_ROUTE, feeder, onward
from tests.unbunch.control.test_terminals import BLOCKS, EVEN
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.dispatch.limits_file import STREET


def test_the_countdown_follows_the_server_on_a_phone_with_a_wrong_clock(phone, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 360
    hold_s = post(service.http, bunched_pair())[1]["hold_s"]
    phone.clock.install(time=datetime(2031, 1, 1, tzinfo=UTC))
    real_time.now += hold_s - 20
    phone.goto(f"{service.url}/driver")
    phone.get_by_label("Which bus").fill("bus1")
    phone.keyboard.press("Enter")
    says(phone, "Hold", "0:20")
    expect(phone.locator("#note")).to_have_text(
        f"Leave at 07:{6 + hold_s // 60:02.0f}:{int(hold_s % 60):02}"
    )
    assert phone.evaluate("document.documentElement.scrollWidth") == 360

    phone.clock.set_system_time(datetime(2001, 1, 1, tzinfo=UTC))
    real_time.now += 15
    says(phone, "Hold", "0:05")
    real_time.now += 5
    says(phone, "Go")


def test_it_stops_counting_when_unreachable_paused_or_stale(phone, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 360
    post(service.http, bunched_pair())
    phone.goto(f"{service.url}/driver?vehicle=bus1")
    expect(phone.locator("#order")).to_have_text("Hold")
    service.stop()
    says(phone, "No connection")
    service.restart()
    service.http.post("/v1/commands", json={"type": "pause"})
    says(phone, "No hold")
    expect(phone.locator("#note")).to_contain_text("Holding is paused")
    real_time.now += 100
    says(phone, "Data is stale")
    expect(phone.locator("#note")).to_contain_text("100 s ago")


def test_on_the_events_clock_only_events_move_the_countdown(phone, serve):
    service = serve(clock="events")
    hold_s = post(service.http, [event(0, late_s=260), event(1), event(2, 0, -240)])[1]["hold_s"]
    phone.clock.install()
    phone.goto(f"{service.url}/driver?vehicle=bus1")
    expect(phone.locator("#clock")).to_have_text("07:06:00")
    phone.clock.fast_forward(5_000)
    whole_s = math.ceil(hold_s)
    says(phone, "Hold", f"{whole_s // 60}:{whole_s % 60:02}")
    post(service.http, [event(0, 2, 250), event(3, 0, -530)])
    says(phone, "Hold", f"0:{whole_s - 10:02}")
    phone.clock.fast_forward(100_000)
    says(phone, "Data is stale")


def test_advice_for_the_next_stop_is_provisional_and_not_counted_down(phone, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 360
    hold_s = post(service.http, [event(0, late_s=260), event(1, type="departure")])[1]["hold_s"]
    phone.goto(f"{service.url}/driver?vehicle=bus1")
    says(phone, f"Expect to hold {hold_s:.0f} s")
    expect(phone.locator("#note")).to_contain_text("Provisional")
    expect(phone.locator("#stop")).to_have_text("Stop 2")


def test_an_early_bus_waits_for_the_timetable_but_not_for_a_guess_at_boarding(
    phone, serve, real_time
):
    service = serve()
    real_time.now = SEVEN - 70
    phone.goto(f"{service.url}/driver?vehicle=bus0")
    says(phone, "Bus not found")
    post(service.http, [event(0, 0, -70, type="arrival")])
    says(phone, "Layover", "1:10")
    real_time.now = SEVEN + 200
    [decision] = post(service.http, [event(0, 1, 140, type="arrival")])
    assert datetime.fromisoformat(decision["depart_at"]).timestamp() > real_time.now
    says(phone, "No hold")


def test_a_layover_is_counted_down_on_a_paused_route(phone, serve, real_time):
    service = serve()
    real_time.now = SEVEN - 960
    command(service.http, "pause")
    assert post(service.http, [event(0, 0, -960, type="arrival")])[0]["status"] == "skipped"
    phone.goto(f"{service.url}/driver?vehicle=bus0")
    says(phone, "Layover", "16:00")
    expect(phone.locator("#note")).to_have_text("Leave at 07:00:00")
    phone.goto(f"{service.url}/console")
    expect(phone.locator(".card")).to_contain_text("Layover 16:00")


@pytest.mark.parametrize("control_stops", [None, frozenset(["S3"])])
def test_a_timetabled_wait_is_counted_down_at_any_stop(phone, serve, real_time, control_stops):
    network = line()
    (timing,) = network.timings
    later = [600.0 * (stop >= 1) for stop in range(len(timing.departure_s))]
    timing = replace(
        timing,
        arrival_s=tuple(map(add, timing.arrival_s, [0.0, *later])),
        departure_s=tuple(map(add, timing.departure_s, later)),
    )
    limits = OperatingRules({"R": RouteRules(control_stops=control_stops)})
    service = serve(replace(network, timings=(timing,)), limits=limits)
    real_time.now = SEVEN + 60
    post(service.http, [event(0, 1, load=100)])
    phone.goto(f"{service.url}/driver?vehicle=bus0")
    says(phone, "Timetabled wait", "10:00")
    phone.goto(f"{service.url}/console")
    expect(phone.locator(".card")).to_contain_text("Timetabled wait 10:00")


def test_both_drivers_are_told_of_a_wait_for_a_late_feeder(page, phone, serve, real_time):
    service = serve(MID_ROUTE)

    def report(sent):
        real_time.now = sent.time
        names = "type", "time", "vehicle_id", "trip_id", "stop_id"
        post(service.http, [{name: getattr(sent, name) for name in names}])

    report(feeder(3, 140))
    report(onward(DUE_OUT - 60, "departure", stop="S7"))
    phone.goto(f"{service.url}/driver?vehicle=t")
    says(phone, "Expect to wait")
    report(onward(DUE_OUT - 20))
    report(feeder(5, 140))
    expect(phone.locator("#order")).to_have_text("Wait for connection")
    expect(phone.locator("#note")).to_have_text("Leave at 08:07:55")
    expect(phone.locator("#orders")).to_have_text(
        "Wait at Stop 5 for riders from Route F, in at 08:07."
    )
    page.goto(f"{service.url}/driver?vehicle=f")
    expect(page.locator("#orders")).to_have_text(
        "Route R waits at Stop 5 for this bus's riders until 08:07:55."
    )


def test_a_hold_ends_when_its_leader_is_taken_out(phone, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 360
    post(service.http, bunched_pair())
    phone.goto(f"{service.url}/driver?vehicle=bus1")
    expect(phone.locator("#order")).to_have_text("Hold")
    command(service.http, "remove_vehicle", vehicle_id="bus0")
    says(phone, "No hold")


def test_a_guard_is_named_even_if_the_page_does_not_know_it(phone, serve, real_time):
    service = serve(model=STEADY)
    real_time.now = SEVEN + 360
    post(service.http, [event(0, late_s=260), event(1, load=100)])

    def changed(**fields):
        def answer(route):
            body = route.fetch().json()
            route.fulfill(
                json=body | {"leader_assumed": True, "decision": body["decision"] | fields}
            )

        phone.route("**/v1/vehicle?*", answer)

    phone.goto(f"{service.url}/console")
    expect(phone.locator(".card", has_text="bus1")).to_contain_text("No hold, as the bus is full")
    phone.goto(f"{service.url}/driver?vehicle=bus1")
    expect(phone.locator("#note")).to_contain_text("No hold, as the bus is full")
    changed(reason="icy_road")
    expect(phone.locator("#note")).to_contain_text('changed by the rule "icy road"')
    expect(phone.locator("#gaps")).to_contain_text("(assumed from the timetable)")
    phone.unroute_all(behavior="ignoreErrors")


def test_the_console_says_when_a_neighbour_is_assumed(page, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 1860
    assert post(service.http, [event(6)])[0]["leader_assumed"]
    page.goto(f"{service.url}/console")
    expect(page.locator(".card")).to_contain_text("ahead (assumed from the timetable)")


def test_it_gives_the_time_of_an_early_departure_before_and_at_the_terminal(phone, serve):
    service = serve(BLOCKS, "events", EVEN, limits=STREET)
    cancel_u1(service.http)
    post(service.http, bodies(REPORTS[:3]))
    phone.goto(f"{service.url}/driver?vehicle=b2")
    says(phone, "Next trip")
    expect(phone.locator("#note")).to_have_text("Leave early, at 08:23:00. This may change")
    post(service.http, bodies(REPORTS[3:4]))
    expect(phone.locator("#order")).to_have_text("Layover")
    post(service.http, bodies(REPORTS[4:5]))
    expect(phone.locator("#order")).to_have_text("Layover")
    expect(phone.locator("#note")).to_have_text("Leave early, at 08:23:00")
    expect(phone.locator("#timetable")).to_have_text("2 min early. The timetable says 08:25:00")
    command(service.http, "cancel_trip", trip_id="U2")
    says(phone, "Contact control")


def test_after_a_resume_it_no_longer_says_paused(phone, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 60
    command(service.http, "pause")
    post(service.http, [event(0, 0, 60, type="departure")])
    phone.goto(f"{service.url}/driver?vehicle=bus0")
    expect(phone.locator("#note")).to_contain_text("Holding is paused")
    command(service.http, "resume")
    expect(phone.locator("#note")).to_contain_text("Advice resumes with the next report")


def test_a_bus_that_is_out_or_cancelled_is_told_to_contact_control(phone, bunched, real_time):
    service = bunched()
    command(service.http, "remove_vehicle", vehicle_id="never heard")
    phone.goto(f"{service.url}/driver?vehicle=never heard")
    says(phone, "Contact control")
    phone.goto(f"{service.url}/driver?vehicle=bus1")
    command(service.http, "cancel_trip", trip_id="T1")
    expect(phone.locator("#note")).to_have_text("This trip is cancelled.")
    real_time.now += 600
    command(service.http, "remove_vehicle", vehicle_id="bus1")
    expect(phone.locator("#note")).to_have_text("This bus is out of service.")
    with phone.expect_event("requestfailed"):
        service.stop()
    says(phone, "Contact control")
    expect(phone.locator("#parts")).to_contain_text("No connection to the service")


def test_a_mistyped_number_leads_to_the_bus_that_was_meant(phone, bunched):
    phone.goto(f"{bunched().url}/driver?vehicle=us1")
    says(phone, "Bus not found")
    phone.get_by_role("link", name="Is it bus1?").click()
    expect(phone.locator("#order")).to_have_text("Hold")


def test_one_tap_tells_the_console_that_the_driver_has_seen_the_hold(page, phone, bunched):
    service = bunched(access=all_keys())
    phone.goto(f"{service.url}/driver?vehicle=%231")
    give_key(phone, KEYS["driver"])
    button(phone, "Got it").click()
    expect(button(phone, "Control knows")).to_be_disabled()
    page.goto(f"{service.url}/console")
    expect(page.get_by_role("dialog")).to_contain_text("That key may not view buses")
    give_key(page, KEYS["viewer"])
    expect(card(page, "bus1")).to_contain_text("✓ Seen")
    expect(card(page, "bus0")).not_to_contain_text("Seen")


def test_on_its_side_a_phone_shows_the_stop_and_a_layover_names_no_guard(phone, serve, real_time):
    service, real_time.now = serve(model=STEADY), SEVEN - 70
    post(service.http, [event(0, 0, -70, load=100)])
    phone.set_viewport_size({"width": 740, "height": 320})
    phone.goto(f"{service.url}/driver?vehicle=bus0")
    says(phone, "Layover", "1:10")
    expect(phone.locator("#note")).to_have_text("Leave at 07:00:00")
    for part in ("#countdown", "#stop", "#acknowledge"):
        expect(phone.locator(part)).to_be_in_viewport(ratio=1)


def test_it_sounds_and_vibrates_once_at_go_if_it_is_asked_to(phone, bunched, real_time):
    service = bunched()
    phone.add_init_script(
        """window.signals = { notes: 0, buzzes: 0 };
        const { start } = OscillatorNode.prototype, vibrate = navigator.vibrate.bind(navigator);
        OscillatorNode.prototype.start = function (at) { signals.notes++; start.call(this, at); };
        navigator.vibrate = (pattern) => (signals.buzzes += vibrate(pattern));"""
    )
    phone.goto(f"{service.url}/driver?vehicle=bus1")
    button(phone, "Sound at Go: off").click()
    phone.reload()
    expect(button(phone, "Sound at Go: tap to allow")).to_be_visible()
    phone.get_by_role("timer").click()
    expect(button(phone, "Sound at Go: on")).to_be_visible()
    assert phone.evaluate("signals") == {"notes": 0, "buzzes": 0}
    real_time.now += service.hold_s + 1
    says(phone, "Go")
    real_time.now += 100
    says(phone, "Data is stale")
    assert phone.evaluate("signals") == {"notes": 3, "buzzes": 1}
