"""The dispatcher's page, in Chromium."""

from dataclasses import replace
from datetime import date

import httpx2
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from tests.networks import EIGHT, separate_network
from tests.service.calls import post
from tests.service.console.conftest import serving
from tests.service.line import SEVEN, bunched_pair, event, line
from unbunch.control.decisions import Reason, Status
from unbunch.launch import running_service
from unbunch.network.model import Route
from unbunch.network.store import save_network
from unbunch.pilot.plan import Group, Pair, Plan

SCRIPT = "<script>alert(1)</script>"
KEYS = {role: f"{role}-0123456789abcdef" for role in ("feed", "viewer", "dispatcher")}


def card(page, vehicle_id):
    return page.locator(".card", has=page.get_by_role("link", name=vehicle_id, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name)


def standing(http):
    commands = http.get("/v1/commands").json()["standing"]
    return [(command["type"], command.get("route_id")) for command in commands]


def test_a_bunch_is_shown_with_its_hold_and_the_reason_and_can_be_paused(page, serve, real_time):
    service = serve()
    real_time.now = SEVEN + 360
    hold_s = post(service.http, bunched_pair())[1]["hold_s"]
    page.goto(service.url)
    follower = card(page, "bus1")
    for words in ("Bunched", "Leaves in", "at Stop 1", f"Hold {hold_s:.0f} s: short gap of 0:40"):
        expect(follower).to_contain_text(words)
    expect(page.locator("#clock")).to_have_text("07:06:00")
    expect(page.locator("#routes")).to_contain_text("2 buses · 1 bunched")
    expect(page.locator(".trail")).to_have_count(2)
    expect(page.locator(".bus.bunched .ring")).to_have_count(1)

    button(page, "Pause this route").press("Enter")
    expect(follower).to_contain_text("No hold: holding is paused.")
    expect(follower).not_to_contain_text("Leaves in")
    assert standing(service.http) == [("pause", "R")]
    expect(button(page, "Resume this route")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#route-state")).to_have_text("Advising")

    button(page, "Pause all routes").click()
    expect(page.locator("#alerts")).to_contain_text("paused on all routes")
    assert standing(service.http) == [("pause", None)]
    button(page, "Resume all routes").click()
    expect(button(page, "Pause this route")).to_be_visible()
    assert standing(service.http) == []


def test_names_stay_text_and_nothing_is_asked_of_another_origin(page, serve, real_time):
    network = line()
    stops = tuple(replace(stop, name=SCRIPT) for stop in network.stops)
    service = serve(replace(network, stops=stops, routes=(Route("R&<b>/", SCRIPT),), name=SCRIPT))
    vehicle_id = '<img src=x onerror="alert(2)">&#'
    real_time.now = SEVEN + 360
    post(service.http, [event(0, late_s=260), event(1, vehicle_id=vehicle_id)])
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    page.goto(service.url)
    expect(card(page, vehicle_id)).to_contain_text(f"at {SCRIPT}")
    expect(page.locator("#route-name")).to_have_text(f"Route {SCRIPT}")
    expect(page.locator(".frame text").first).to_contain_text(SCRIPT)
    expect(page.locator("body script, body img")).to_have_count(0)
    page.get_by_role("link", name=vehicle_id, exact=True).click()
    expect(page.locator("#stop")).to_have_text(SCRIPT)
    expect(page.locator("#vehicle")).to_have_text(f"Vehicle {vehicle_id}")
    expect(page.locator("body script, body img")).to_have_count(0)
    assert {url[: len(service.url) + 1] for url in asked} == {f"{service.url}/"}


def test_routes_are_found_and_commanded_within_a_simulation(page, serve):
    service = serve(separate_network(routes=3), "events")
    report = event(time=EIGHT + 60, trip_id="R1-0", stop_id="S11")
    post(service.http, [report], simulation_id="a b&c")
    page.goto(f"{service.url}/console?simulation_id=a+b%26c")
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
    page.goto(service.url)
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
    page.goto(service.url)
    expect(card(page, "bus1")).to_contain_text(f"would hold {hold_s:.0f} s")
    expect(page.locator("#route-state")).to_have_text("Shadow")

    reasons = list(Reason)[: list(Reason).index(Reason.UNKNOWN_TRIP)]
    first_skipped = reasons.index(Reason.LAST_STOP)
    decisions = [
        shadowed
        | {"reason": reason, "detail": None, "hold_s": 10}
        | {"status": Status.ADVISED if index < first_skipped else Status.SKIPPED}
        for index, reason in enumerate(reasons)
    ]
    script = "async (all) => all.map((await import('/console/words.js')).explain)"
    sentences = page.evaluate(script, [{"decision": decision} for decision in decisions])
    assert len(set(sentences)) == len(reasons)
    assert not any("_" in sentence for sentence in sentences)


def test_a_key_is_asked_for_and_only_a_dispatcher_gets_buttons(page, tmp_path):
    save_network(line(), tmp_path / "line.json")
    keys = tmp_path / "keys.toml"
    keys.write_text(
        "".join(f'[[keys]]\nname="{role}"\nrole="{role}"\nkey="{KEYS[role]}"\n' for role in KEYS)
    )
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    def give(key):
        page.get_by_role("dialog").get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    with running_service(tmp_path / "line.json", "welfare", options=[f"--keys={keys}"]) as url:
        feed = {"Authorization": f"Bearer {KEYS['feed']}"}
        with httpx2.Client(base_url=url, headers=feed, trust_env=False) as http:
            post(http, bunched_pair())
        page.goto(f"{url}/driver?vehicle=bus1")
        give("a-wrong-0123456789abcdef")
        expect(page.get_by_role("alert")).to_have_text("That key is not known.")
        give(KEYS["viewer"])
        expect(page.locator("#order")).to_have_text("Hold")

        page.goto(url)
        expect(card(page, "bus1")).to_be_visible()
        expect(page.get_by_role("button")).to_have_text(["Sign out (viewer)"])
        with page.expect_event("load"):
            button(page, "Sign out").click()
        give(KEYS["feed"])
        expect(page.get_by_role("alert")).to_have_text("That key may not view buses.")
        give(KEYS["dispatcher"])
        button(page, "Pause all routes").click()
        expect(page.locator("#route-state")).to_have_text("Paused")
        page.close()
    assert not any("0123456789abcdef" in address for address in asked)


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

    page.goto(service.url)
    page.evaluate(attempts, target)
    assert standing(service.http) == [("pause", None)]


def test_a_pilot_and_each_route_s_arm_are_shown_and_a_pause_wins(page, serve, real_time):
    today, other = date(2026, 6, 2), date(2026, 6, 9)
    groups = Group(("R0",), (Pair(today, other),)), Group(("R1",), (Pair(other, today),))
    plan, service = Plan("test", 1, groups), serve(separate_network(routes=3))
    service.holding.change_pilot(plan)
    real_time.now = EIGHT
    page.goto(service.url)
    notice = f"Pilot {plan.id}, from 2026-06-02 to 2026-06-09: day 1 of 2"
    expect(page.locator("#alerts")).to_contain_text(notice)
    states = ["Pilot: advised day", "Pilot: shadow day", "Shadow"]
    expect(page.locator("#routes .state")).to_have_text(states)
    button(page, "Pause this route").click()
    expect(page.locator("#route-state")).to_have_text("Paused")
