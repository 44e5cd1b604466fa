"""What the console reads: rungs, buses, headways and passages."""

import asyncio
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service import slices, snapshots
from service.console.route_counts import RouteCountCache
from service.console.stop_order import merge_stop_order
from service.journal.opening import open_journal
from tests.networks import (
    EIGHT,
    START_S,
    corridor_network,
    line_network,
    loop_network,
    network_of,
    pattern,
    separate_network,
    trips_of,
    two_way_network,
)
from tests.reports import STEADY
from tests.service.calls import command, post
from tests.service.line import SEVEN, bunched_pair, event, line
from unbunch.control.controller import Controller
from unbunch.control.events import StopEvent
from unbunch.dispatch.commands import Command
from unbunch.network.model import Route


def directions(http, route_id="R", **query):
    response = http.get("/v1/ladder", params={"route_id": route_id, **query})
    assert response.status_code == 200, response.text
    return response.json()["directions"]


def buses(http):
    return {bus["vehicle_id"]: bus for one in directions(http) for bus in one["buses"]}


def test_branches_and_short_turns_share_the_rungs_of_their_trunk():
    rungs = merge_stop_order(((0, 1, 2, 3, 4), (0, 1, 7, 4), (1, 2)))
    assert rungs.stops == (0, 1, 2, 3, 7, 4)
    assert rungs.rungs == ((0, 1, 2, 3, 5), (0, 1, 4, 5), (1, 2))


@given(st.lists(st.lists(st.integers(0, 5), min_size=2).map(tuple), min_size=1).map(tuple))
def test_every_pattern_runs_down_rungs_that_are_its_own_stops(patterns):
    rungs = merge_stop_order(patterns)
    for stops, own in zip(patterns, rungs.rungs, strict=True):
        assert tuple(rungs.stops[rung] for rung in own) == stops
        assert list(own) == sorted(set(own))


def test_a_route_with_no_buses_shows_its_stops_in_each_direction(serve):
    out, back = directions(serve(two_way_network(stops=3), "events").http)
    assert [stop["name"] for stop in out["stops"]] == ["Stop 0", "Stop 1", "Stop 2"]
    assert [stop["stop_id"] for stop in back["stops"]] == ["S2", "S1", "S0"]
    assert (out["buses"], out["trails"]) == ([], [])


def test_a_late_bus_has_a_gap_and_its_follower_is_bunched_and_held(start, real_time):
    http = start(clock="wall")
    real_time.now = SEVEN + 710
    hold_s = post(http, [event(0, 5, 0), event(1, late_s=310), event(2, late_s=50)])[2]["hold_s"]
    seen = buses(http)
    assert list(seen) == ["bus2", "bus1"]
    assert (seen["bus1"]["headway_s"], seen["bus1"]["spacing"]) == (610, "gapped")
    assert (seen["bus2"]["leader_id"], seen["bus2"]["spacing"]) == ("bus1", "bunched")
    assert seen["bus2"]["headway_s"] == 40
    assert seen["bus2"]["decision"]["hold_s"] == hold_s > 0
    [route] = http.get("/v1/routes").json()["routes"]
    assert (route["buses"], route["bunched"], route["gapped"]) == (2, 1, 1)


def test_a_bus_is_drawn_towards_its_next_stop_then_falls_silent_then_goes(start, real_time):
    http = start(clock="wall")
    real_time.now = SEVEN + 60
    post(http, [event(type="departure")])
    for after_s, place, silent in [(30, 1.5, False), (200, 1.9, False), (300, 1.9, True)]:
        real_time.now = SEVEN + 60 + after_s
        bus = buses(http)["bus0"]
        assert (bus["rung"], bus["place"], bus["silent"]) == (1, place, silent)
    real_time.now = SEVEN + 2000
    assert buses(http) == {}


def test_the_trail_gives_the_last_hours_passages_and_holds(start, real_time):
    http = start(clock="wall")
    real_time.now = SEVEN + 360
    hold_s = post(http, [event(0, 0, type="departure"), *bunched_pair()])[2]["hold_s"]
    real_time.now = SEVEN + 3700
    first, second = sorted(directions(http)[0]["trails"], key=lambda trail: trail["vehicle_id"])
    assert (first["rungs"], first["ago_s"]) == ([1], [3380])
    assert second["hold_s"] == [0, round(hold_s)]


def test_a_branch_has_its_own_track_and_follows_buses_of_the_trunk(serve):
    patterns = [pattern([0, 1, 2, 3]), pattern([0, 1, 4]), pattern([0, 5])]
    trips = trips_of(0, 3) + trips_of(1, 3, "B", START_S + 150) + trips_of(2, 1, "X", 80_000)
    http = serve(network_of(patterns, trips), "events").http
    post(http, [event(type="departure", time=EIGHT + 60)])
    post(http, [event(1, type="departure", trip_id="B0", time=EIGHT + 210)])
    [direction] = directions(http)
    assert direction["tracks"] == [[0, 1, 2, 3], [0, 1, 4]]
    branch = buses(http)["bus1"]
    assert (branch["track"], branch["leader_id"], branch["headway_s"]) == (1, "bus0", 150)


def test_two_trips_that_are_timetabled_together_are_judged_by_the_usual_headway(start):
    trips = trips_of(0, 12) + trips_of(0, 1, "X", START_S + 1470)
    http = start("none", network=network_of([pattern(range(20))], trips))
    post(http, [event(4, trip_id="X0", time=EIGHT + 1530), event(5, time=EIGHT + 1828)])
    late = buses(http)["bus5"]
    assert (late["headway_s"], late["spacing"]) == (298, "even")
    assert late["target_s"] == pytest.approx(280, abs=30)


def test_a_shared_street_shows_the_bunch_that_neither_route_has_alone(start):
    http = start("none", network=corridor_network())
    other = event(9, 3, trip_id="Q0", time=EIGHT + 470)
    post(http, [event(0, 7, time=EIGHT + 420), other, event(1, 3, time=EIGHT + 480)])
    [street] = directions(http)[0]["corridors"]
    assert (street["rungs"], street["routes"]) == ([0, 19], ["Q"])
    names = "vehicle_id", "own", "leader_id", "headway_s", "target_s", "spacing"
    last = next(bus for bus in street["buses"] if bus["vehicle_id"] == "bus1")
    assert [last[name] for name in names] == ["bus1", True, "bus9", 10, 150, "bunched"]
    assert buses(http)["bus1"]["spacing"] == "even"


@pytest.mark.parametrize("typed", ["Bus 1234", "#1234", " no. 01234 ", "BUS#1234", "y7", "Y7"])
def test_a_bus_is_found_by_its_id_or_its_label_as_people_type_them(http, typed):
    post(
        http, [event(0, vehicle_id="y7"), event(1, vehicle_id="12345"), event(2, vehicle_id="y77")]
    )
    http.service.agency.labels["y7"] = "1234"
    assert http.get("/v1/vehicle", params={"vehicle_id": typed}).json()["vehicle_id"] == "y7"
    found = http.get("/v1/vehicles", params={"search": typed}).json()
    assert (found["count"], found["vehicles"][0]["label"]) == (2, "1234")


def test_a_name_that_fits_two_buses_is_not_guessed_at(http):
    post(http, [event(0, vehicle_id="07"), event(1, vehicle_id="bus7")])
    assert http.get("/v1/vehicle?vehicle_id=7").status_code == 404
    assert http.get("/v1/vehicle?vehicle_id=07").json()["trip_id"] == "T0"


def test_a_trip_that_is_cancelled_and_reinstated_has_the_hold_that_it_had(start, real_time):
    """Its leader turns out to have left 25 s later, which alone is too little for a revision."""
    http, real_time.now = start("two-way:gain=2,threshold_s=0", "wall"), SEVEN + 360
    hold_s = post(http, [event(0, late_s=20, type="departure"), event(1)])[-1]["hold_s"]
    post(http, [event(0, late_s=45, type="departure")])
    for order in ("cancel_trip", "reinstate_trip"):
        command(http, order, trip_id="T1")
    assert buses(http)["bus1"]["decision"]["hold_s"] == hold_s > 10


def test_a_loop_has_its_first_stop_at_both_ends(serve):
    [direction] = directions(serve(loop_network(stops=3)).http)
    assert direction["loop"]
    assert [stop["stop_id"] for stop in direction["stops"]] == ["S0", "S1", "S2", "S0"]


def test_a_paused_route_still_shows_its_bunches(http):
    http.post("/v1/commands", json={"type": "pause", "route_id": "R"})
    post(http, bunched_pair())
    follower = buses(http)["bus1"]
    assert (follower["headway_s"], follower["decision"]["reason"]) == (40, "paused")
    overview = http.get("/v1/routes").json()
    assert (overview["paused"], overview["routes"][0]["paused"]) == (False, True)


def test_a_count_of_the_fleet_is_kept_for_fifty_times_as_long_as_it_took():
    controller = Controller(line(), "welfare")
    tallies = RouteCountCache(iter([0.0, 0.01, 0.5, 0.52, 0.53]).__next__)
    assert asyncio.run(tallies.of(controller))["R"].buses == 0
    controller.handle([StopEvent(**event())])
    assert [asyncio.run(tallies.of(controller))["R"].buses for _ in range(2)] == [0, 1]


def test_a_count_gives_way_to_other_work_and_outlasts_the_runs_that_it_removes(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_S", 0.0)
    controller = Controller(separate_network(routes=3), "welfare")
    controller.handle([StopEvent("ready", EIGHT, "a", "R2-0", stop_sequence=1)])

    async def count_while_expiring():
        counting = asyncio.create_task(RouteCountCache().of(controller))
        for _ in range(2):
            await asyncio.sleep(slices.PAUSE_S)
        assert not counting.done()
        controller.state.registry.expire(EIGHT + 86_400)
        return await counting

    assert asyncio.run(count_while_expiring())["R2"].buses == 0


@pytest.mark.parametrize(
    ("order", "undo", "subject"),
    [
        ("remove_vehicle", "return_vehicle", {"vehicle_id": "bus0"}),
        ("cancel_trip", "reinstate_trip", {"trip_id": "T0"}),
    ],
)
def test_a_bus_that_kept_reporting_is_where_it_last_did_also_after_a_restart(
    start, real_time, tmp_path, order, undo, subject
):
    def restart():
        return start(clock="wall", journal=open_journal(str(tmp_path / "journal")))

    http, real_time.now = restart(), SEVEN + 60
    post(http, [event(0, 1)])
    command(http, order, **subject)
    real_time.now = SEVEN + 660
    post(http, [event(0, 3, 480)])
    asyncio.run(snapshots.save(http.service.fleet_store))
    http.service.fleet_store.journal.close()
    http, names = restart(), ("out_of_service", "silent", "rung", "reported_ago_s")
    assert [buses(http)["bus0"][name] for name in names] == [True, False, 3, 0]
    command(http, undo, **subject)
    assert [buses(http)["bus0"][name] for name in names] == [False, False, 3, 0]
    assert buses(http)["bus0"]["decision"]["reason"] == "stale"


def test_who_gave_a_command_and_when_outlasts_a_restart_and_a_second_giving(
    start, real_time, tmp_path
):
    def restart():
        return start(clock="wall", journal=open_journal(str(tmp_path / "journal")))

    service = restart().service
    service.command(Command("remove_vehicle", vehicle_id="b"), None, "Ana")
    asyncio.run(snapshots.save(service.fleet_store))
    real_time.now += 60
    service.command(Command("remove_vehicle", vehicle_id="b"), None, "Bo")
    service.command(Command("cancel_trip", trip_id="T3"), None, "Bo")
    service.fleet_store.journal.close()
    listed = restart().get("/v1/routes").json()["commands"]
    assert [(each["by"], each["at"][11:19], each["starts"]) for each in listed] == [
        ("Bo", "07:01:00", "07:15:00"),
        ("Ana", "07:00:00", None),
    ]


def test_compliance_is_the_share_of_holds_that_buses_stood_for(start):
    http = start(STEADY)
    for run, stood_s in enumerate([41, 41, 41, 1]):
        post(http, [event(run), event(run, late_s=stood_s, type="departure")])
    compliance = http.get("/v1/ladder?route_id=R").json()["compliance"]
    assert compliance == {"holds": 4, "checked": 4, "share": 0.75}


@pytest.mark.parametrize(("every", "share", "too_few"), [(1, 1.0, False), (4, 0.2, True)])
def test_a_route_says_when_too_few_of_its_buses_report(start, every, share, too_few):
    http = start(network=line_network(stops=60))
    runs = range(0, 9, every)
    post(http, [event(run, 41 - 5 * run, time=EIGHT + 41 * 60) for run in runs])
    [route] = http.get("/v1/routes").json()["routes"]
    assert (route["hold_share"], route["too_few_report"]) == (share, too_few)


def test_trips_are_listed_until_they_are_over_and_departures_until_they_leave(start, real_time):
    http, real_time.now = start(clock="wall"), SEVEN + 850
    post(http, [event(1, 5, 250), event(2, 4, 10), event(3, 0, -50, type="arrival")])
    trips = http.get("/v1/trips?route_id=R").json()["trips"]
    assert [(trip["run"]["trip_id"], trip["state"]) for trip in trips] == [
        ("T2", "under_way"),
        ("T3", "at_terminal"),
        *((f"T{run}", "no_bus") for run in range(4, 12)),
    ]
    assert directions(http)[0]["departures"] == trips[1:6]


def test_a_route_id_may_hold_any_character(serve):
    http = serve(replace(line(), routes=(Route("a/b?c&d #é", "X"),))).http
    assert len(directions(http, "a/b?c&d #é")[0]["stops"]) == 6


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/ladder?route_id=nope", 404, "route_id"),
        ("/v1/ladder", 422, "route_id"),
        ("/v1/ladder?route_id=" + "x" * 257, 422, "route_id"),
        ("/v1/routes?simulation_id=nope", 404, "simulation_id"),
        ("/v1/vehicle?vehicle_id=nope", 404, "vehicle_id"),
        ("/v1/trips?route_id=nope", 404, "route_id"),
        ("/v1/vehicles?search=", 422, "search"),
        ("/v1/qr-code?address=http://" + "x" * 1000, 422, "address"),
        ("/console/routes.py", 404, "path"),
    ],
)
def test_a_refusal_names_its_cause(http, path, status, cause):
    response = http.get(path)
    assert (response.status_code, response.json()["detail"][0]["loc"][-1]) == (status, cause)


@pytest.mark.parametrize("path", ["/", "/driver", "/console/console.html"])
def test_pages_may_not_be_framed_or_load_anything_from_elsewhere(http, path):
    policy = http.get(path).headers["content-security-policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
