"""The dispatcher's page, in Chromium."""

from dataclasses import replace
from datetime import date

from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from tests.browser import DESK
from tests.networks import EIGHT, corridor_network, separate_network, two_way_network
from tests.reports import STEADY
from tests.service.calls import command, post
from tests.service.console.conftest import serving
from tests.service.console.screens import button, card, standing
from tests.service.line import SEVEN, bunched_pair, event, line
from tests.service.test_terminals import REPORTS, bodies, cancel_u1
from tests.unbunch.control.test_terminals import BLOCKS, EVEN, at
from unbunch.control.decisions import WHY_SKIPPED, Reason, Status
from unbunch.dispatch.limits_file import STREET
from unbunch.network.model import Duty, Route
from unbunch.pilot.plan import DatePair, Group, PilotPlan

SCRIPT = "<script>alert(1)</script>"


def test_a_bunch_is_shown_with_the_same_gap_on_its_card_and_in_its_panel(page, bunched):
    service = bunched()
    page.goto(f"{service.url}/console")
    follower, hold = card(page, "bus1"), f"{service.hold_s:.0f} s"
    for words in ("Bunched 0:40, plan 5:00", "Leaves in", "at Stop 1", f"Hold {hold}"):
        expect(follower).to_contain_text(words)
    expect(follower).not_to_contain_text("ahead")
    expect(page.locator("#clock")).to_have_text("07:06:00")
    expect(page.locator("#routes")).to_contain_text("2 buses · 1 bunched")
    expect(page.locator(".trail")).to_have_count(2)
    expect(page.locator(".bus.bunched .ring")).to_have_count(1)
    follower.click()
    expect(page.locator("#bus-facts")).to_contain_text("Bunched 0:40, plan 5:00, behind bus0")
    expect(page.locator("#bus-facts")).to_contain_text("Gaps0:40 ahead")


def test_a_countdown_that_is_longer_than_its_hold_is_explained(page, phone, serve, real_time):
    service = serve(model=STEADY)
    real_time.now = SEVEN - 70
    post(service.http, [event(0, 0, -70, type="arrival")])
    page.goto(f"{service.url}/console")
    expect(card(page, "bus0")).to_contain_text("Leaves in 1:50")
    expect(card(page, "bus0")).to_contain_text("Hold 40 s after 1:10 of layover")
    phone.goto(f"{service.url}/driver?vehicle=bus0")
    expect(phone.locator("#parts")).to_have_text("1:10 of layover, then a hold of 40 s")
    expect(phone.locator("#timetable")).to_have_text("40 s late. The timetable says 07:00:00")
    real_time.now = SEVEN + 41
    expect(card(page, "bus0")).to_contain_text("Hold of 40 s is over")


def test_the_guard_that_left_no_hold_is_named_during_a_layover(page, serve, real_time):
    service = serve(model=STEADY)
    real_time.now = SEVEN - 70
    assert post(service.http, [event(0, 0, -70, load=100)])[0]["reason"] == "full_bus"
    page.goto(f"{service.url}/console")
    expect(card(page, "bus0")).to_contain_text("No hold, as the bus is full")


def test_a_silent_bus_no_longer_holds_next(page, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 360
    post(service.http, [event(0, late_s=260), event(1, type="departure")])
    page.goto(f"{service.url}/console")
    expect(card(page, "bus1")).to_contain_text("Holds next")
    real_time.now += 17 * 60
    expect(card(page, "bus1")).to_contain_text("Silent for 17 min")
    expect(card(page, "bus1")).not_to_contain_text("Hold")
    expect(page.locator("#route-state")).to_have_text("No reports")
    expect(page.locator("#route-notices")).to_contain_text("Not held")


def test_a_terminal_shows_its_departures_with_the_advice_and_the_break(page, serve):
    service = serve(BLOCKS, "events", f"{EVEN},late_start_weight=0", limits=STREET)
    cancel_u1(service.http)
    post(service.http, bodies(REPORTS[:4]))
    page.goto(f"{service.url}/console")
    rows = page.locator(".terminal", has_text="Next from Stop 10").locator(".departure")
    expect(rows.filter(has_text="08:20", has_not_text="b2")).to_contain_text("Cancelled")
    for words in ("08:25", "Leave 08:23:00, 2 min early", "In since 08:20", "Break until 08:23:00"):
        expect(rows.filter(has_text="b2")).to_contain_text(words)


def test_the_search_finds_buses_and_says_when_there_is_no_such_thing(page, serve):
    service = serve(separate_network(routes=3), "events")
    post(service.http, [event(time=EIGHT + 60, vehicle_id="X1234", trip_id="R2-0", stop_id="S21")])
    page.goto(f"{service.url}/console?route=R9")
    expect(page.get_by_role("main")).to_contain_text('There is no route "R9"')
    page.get_by_label("Find a route").fill("999")
    expect(page.locator("#find-note")).to_have_text('No route or bus matches "999".')
    page.get_by_label("Find a route").fill("x123")
    page.keyboard.press("Enter")  # Before the service has answered.
    expect(page.locator("#found-buses")).to_contain_text("Bus X1234")
    expect(page.locator("#bus-facts")).to_contain_text("At Stop 21")
    expect(page.locator("#route-name")).to_have_text("Route R2")


def test_a_busy_route_fits_a_desk_screen_with_its_names_whole(page, serve):
    network = two_way_network(stops=70, trips=32, layover_s=60.0)
    names = [f"Washington & Clark/Dearborn {n}" for n in range(70)]
    names[0] = "Madison Street at Austin Boulevard, westbound terminal, stand number 3"
    stops = tuple(replace(stop, name=names[n]) for n, stop in enumerate(network.stops))
    service = serve(replace(network, stops=stops), "events", "none")
    reports = [at(f"T{n}", 140 - 5 * n, 8400, "departure") for n in range(15, 29)]
    reports += [at(f"U{n}", 70 - 5 * n, 8400, "departure") for n in range(1, 15)]
    post(service.http, bodies(reports))
    page.set_viewport_size(DESK)
    page.goto(f"{service.url}/console")
    expect(page.locator(".card")).to_have_count(28)
    scrolled = "(all) => all.filter((e) => e.scrollHeight > e.clientHeight + 1).length"
    assert page.locator("html, #directions").evaluate_all(scrolled) == 0
    clipped = "(all) => all.filter((e) => e.scrollWidth > e.clientWidth + 1).length"
    assert page.locator(".card, .card *, .terminal").evaluate_all(clipped) == 0
    labels = page.locator(".frame text")
    assert {names[0], names[69]} <= set(labels.all_text_contents())
    left_px = page.locator(".direction").first.bounding_box()["x"]
    assert min(labels.evaluate_all("(all) => all.map((e) => e.getClientRects()[0].x)")) >= left_px


def test_shadow_mode_marks_only_the_holds_that_it_kept_back(page, serve, real_time):
    service, real_time.now = serve(model=STEADY), SEVEN + 60
    post(service.http, [event(0)])
    command(service.http, "start_shadow")
    page.goto(f"{service.url}/console")
    expect(card(page, "bus0")).to_contain_text("Shadow mode has ended the hold that was issued")
    real_time.now = SEVEN + 160
    post(service.http, [event(0, 2, 40)])
    holds = ["07:02 · bus0 · 40 s, not issued", "07:01 · bus0 · 40 s"]
    expect(page.locator("#holds strong")).to_have_text(holds)
    command(service.http, "end_shadow")
    real_time.now = SEVEN + 220
    post(service.http, [event(0, 3, 40)])
    expect(page.locator("#holds strong")).to_have_text(["07:03 · bus0 · 40 s", *holds])


def test_a_coming_relief_and_a_shared_street_are_shown(page, serve):
    network = corridor_network(stops=8)
    trips = tuple(
        replace(trip, block_id=trip.id, duty=Duty(reliefs=(5,))) for trip in network.trips
    )
    service = serve(replace(network, trips=trips), "events", "none")
    other = event(9, 3, trip_id="Q0", time=EIGHT + 590)
    post(service.http, [other, event(1, 3, time=EIGHT + 600)])
    page.goto(f"{service.url}/console?route=R")
    expect(card(page, "bus1")).to_contain_text("Relief at Stop 5, due 08:10, expected 08:11")
    streets = page.get_by_label("Shared streets")
    expect(streets).to_contain_text("Shared with Route Q, from Stop 0 to Stop 7")
    expect(streets).to_contain_text("Route R bus bus1 is 0:10 behind Route Q bus bus9, plan 2:30")
    page.locator(".other").dispatch_event("click")
    expect(page.locator("#bus-facts")).to_contain_text("Route Q, the 08:02")


def test_the_first_tab_offers_to_skip_to_the_route(page, bunched):
    page.goto(f"{bunched().url}/console")
    expect(page.locator(".card")).to_have_count(2)
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(button(page, "Pause this route")).to_be_focused()


def test_focus_is_never_under_the_header(page, bunched):
    service = bunched()
    command(service.http, "pause")
    page.set_viewport_size({"width": 1000, "height": 520})
    page.goto(f"{service.url}/console")
    page.get_by_role("button", name="Cancel the").last.focus()
    in_sight = """() => {
        const { x, y, width } = document.activeElement.getBoundingClientRect();
        return document.activeElement.contains(document.elementFromPoint(x + width / 2, y + 5));
    }"""
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(in_sight)


def test_names_stay_text_and_nothing_is_asked_of_another_origin(page, serve, real_time):
    network = line()
    stops = tuple(replace(stop, name=SCRIPT) for stop in network.stops)
    service = serve(replace(network, stops=stops, routes=(Route("R&<b>/", SCRIPT),), name=SCRIPT))
    vehicle_id = '<img src=x onerror="alert(2)">&#'
    real_time.now = SEVEN + 360
    post(service.http, [event(0, late_s=260), event(1, vehicle_id=vehicle_id)])
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    page.goto(f"{service.url}/console")
    expect(card(page, vehicle_id)).to_contain_text(f"at {SCRIPT}")
    expect(page.locator("#route-name")).to_have_text(f"Route {SCRIPT}")
    expect(page.locator(".frame text").first).to_have_text(SCRIPT)
    expect(page.locator("body script, body img")).to_have_count(0)
    card(page, vehicle_id).get_by_role("button").click()
    expect(page.locator("#bus-facts")).to_contain_text(SCRIPT)
    expect(page.locator("body script, body img")).to_have_count(0)
    page.locator("#driver-link").click()
    expect(page.locator("#stop")).to_have_text(SCRIPT)
    expect(page.locator("#vehicle")).to_have_text(f"Bus {vehicle_id}")
    expect(page.locator("body script, body img")).to_have_count(0)
    assert {url[: len(service.url) + 1] for url in asked} == {f"{service.url}/"}


def test_routes_are_found_and_commanded_within_a_simulation(page, serve):
    service = serve(separate_network(routes=3), "events")
    report = event(time=EIGHT + 60, trip_id="R1-0", stop_id="S11")
    post(service.http, [report], simulation_id="a b&c")
    page.goto(f"{service.url}/console")
    page.get_by_role("link", name="Watch the simulation a b&c").click()
    expect(page.locator("#route-name")).to_have_text("Route R1")
    follower = event(1, time=EIGHT + 70, trip_id="R1-1", stop_id="S11")
    post(service.http, [follower], simulation_id="a b&c")
    page.get_by_label("Most bunches").check()
    expect(page.locator("#routes .name")).to_have_text(["Route R1", "Route R0", "Route R2"])
    page.get_by_label("Find a route").fill("r2")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#route-name")).to_have_text("Route R2")
    button(page, "Pause this route").click()
    expect(page.locator("#route-state")).to_have_text("Paused")
    assert standing(service.http) == []
    page.go_back()
    page.get_by_role("link", name="bus0").click()
    expect(page.locator("#stop")).to_have_text("Stop 11")


def test_it_says_when_the_feed_or_the_connection_is_lost_and_recovers(page, serve, real_time):
    service = serve()
    page.goto(f"{service.url}/console")
    health = page.locator("#health")
    expect(health).to_contain_text("No feed")
    real_time.now = SEVEN + 60
    post(service.http, [event()])
    expect(health).to_contain_text("Live")

    service.stop()
    expect(page.locator("#alerts")).to_contain_text("lost. This is the picture at 07:01:00")
    real_time.now += 100
    service.restart()
    expect(health).to_contain_text("Feed silent")
    expect(page.locator("#alerts")).not_to_contain_text("lost")


def test_every_reason_that_a_bus_can_be_given_has_words_of_its_own(page, serve, http):
    service = serve(clock="events", shadow=True)
    shadowed = post(service.http, bunched_pair())[1]
    hold_s = post(http, bunched_pair())[1]["hold_s"]
    page.goto(f"{service.url}/console")
    expect(card(page, "bus1")).to_contain_text(f"would hold {hold_s:.0f} s")
    expect(page.locator("#route-state")).to_have_text("Shadow")

    reasons = list(Reason)[: list(Reason).index(Reason.UNKNOWN_TRIP)]
    first_skipped = reasons.index(Reason.LAST_STOP)
    decisions = [
        shadowed
        | {"reason": reason, "detail": WHY_SKIPPED.get(reason), "hold_s": 10}
        | {"status": Status.ADVISED if index < first_skipped else Status.SKIPPED}
        for index, reason in enumerate(reasons)
    ]
    script = (
        "(all) => import('/console/words.js').then((w) => all.map((one) => w.adviceWords(one)))"
    )
    sentences = page.evaluate(script, [{"decision": d, "standing": True} for d in decisions])
    assert len(set(sentences)) == len(reasons)
    assert not any("_" in sentence for sentence in sentences)


def test_a_page_of_another_origin_cannot_send_a_command(page, serve):
    service = serve()
    attempts = """async (url) => {
        const body = JSON.stringify({type: "pause"}), json = {"Content-Type": "application/json"};
        await Promise.allSettled([
            fetch(url, {method: "POST", body, headers: json}),
            fetch(url, {method: "POST", body, headers: json, mode: "no-cors"}),
            fetch(url, {method: "POST", body: new Blob([body]), mode: "no-cors"}),
        ]);
    }"""
    target = f"{service.url}/v1/commands"
    form = f"""<form method="post" enctype="text/plain" action="{target}">
        <input name='{{"type": "pause", "route_id": "R", "simulation_id": "' value='"}}'>
        <button>Send</button></form>"""
    with serving(HTMLResponse(form)) as port:
        page.goto(f"http://127.0.0.1:{port}")
        page.evaluate(attempts, target)
        with page.expect_response(target) as sent:
            button(page, "Send").click()
    assert sent.value.status in (403, 415)
    assert standing(service.http) == []

    page.goto(f"{service.url}/console")
    page.evaluate(attempts, target)
    assert standing(service.http) == [("pause", None)]


def test_a_pilot_and_each_route_s_arm_are_shown_and_a_pause_wins(page, serve, real_time):
    today, other = date(2026, 6, 2), date(2026, 6, 9)
    groups = Group(("R0",), (DatePair(today, other),)), Group(("R1",), (DatePair(other, today),))
    plan, service = PilotPlan("test", 1, groups), serve(separate_network(routes=3))
    service.holding.change_pilot(plan)
    real_time.now = EIGHT
    page.goto(f"{service.url}/console")
    notice = f"Pilot {plan.id}, from 2026-06-02 to 2026-06-09: day 1 of 2"
    expect(page.locator("#alerts")).to_contain_text(notice)
    states = ["Pilot: advised day", "Pilot: shadow day", "Shadow"]
    expect(page.locator("#routes .state")).to_have_text(states)
    button(page, "Pause this route").click()
    expect(page.locator("#route-state")).to_have_text("Paused")
    expect(page.locator("#route-notices")).to_contain_text("today is an advised day")
