"""Several versions of a feed in one network, and calibration carried from one to the next."""

import json
import random
from dataclasses import replace
from datetime import date, timedelta

import pytest
from typer.testing import CliRunner

from tests.feeds import BASE, stop_times, write_feed
from unbunch import Command, Controller, StopEvent, import_gtfs, load_network
from unbunch.cli.network import app
from unbunch.errors import FeedError, NetworkError
from unbunch.gtfs.versions import import_versions
from unbunch.network.calendar import calendars_on, day_start_s, expiry_date
from unbunch.network.carry_over import carry_over
from unbunch.network.checks import check_network
from unbunch.network.model import Holding, Operations, Running
from unbunch.network.store import network_json, save_network
from unbunch.network.trip_index import TripIndex
from unbunch.network.versions import until_it_begins

CALENDAR = BASE["calendar"].splitlines()[0]
NEW_YEAR = date(2024, 1, 1)


def version(folder, first, last="20241231", hour=7, calls="A B C D", **files):
    """t1 is the same in every version. t2 starts at `hour`, and makes the `calls`."""
    t2 = ", ".join(f"{stop} {hour:02}:{10 + 2 * n}" for n, stop in enumerate(calls.split()))
    own = {
        "calendar": f"{CALENDAR}\nweek,1,1,1,1,1,0,0,{first},{last}",
        "stop_times": stop_times(t1="A 07:00, B 07:02, C 07:04, D 07:06", t2=t2),
    }
    return write_feed(folder / f"{first}-{hour}", **own | files)


def starts(network, day):
    running = calendars_on(network, day)
    return sorted((t.id, t.start_s) for t in network.trips if t.calendar in running)


def hour_of_t2(network, day):
    return next(
        (start_s // 3600 for trip_id, start_s in starts(network, day) if trip_id == "t2"), None
    )


def test_each_date_uses_the_latest_version_that_has_begun_and_covers_it(tmp_path):
    feeds = [
        version(tmp_path, "20240701", "20240731", hour=9),
        version(tmp_path, "20240101", hour=7),
        version(tmp_path, "20241001", "20250331", hour=8),
    ]
    save_network(import_gtfs(feeds), tmp_path / "network.json")
    network = load_network(tmp_path / "network.json")
    days = [date(2024, *each) for each in [(6, 28), (7, 1), (7, 31), (8, 1), (9, 30), (10, 1)]]
    assert [hour_of_t2(network, day) for day in days] == [7, 9, 9, 7, 7, 8]
    found = [
        TripIndex(network).find("t2", day) for day in [*days, date(2024, 7, 6), date(2026, 1, 1)]
    ]
    assert [network.trips[n].start_s // 3600 for n in found] == [7, 9, 9, 7, 7, 8, 9, 8]
    assert (network.service_date, expiry_date(network)) == (date(2024, 10, 1), date(2025, 3, 31))


def test_every_date_runs_what_its_own_version_runs_alone(tmp_path):
    draw, feeds, firsts = random.Random(0), [], [NEW_YEAR + timedelta(21 * n) for n in range(6)]
    for first in firsts:
        odd = [first + timedelta(n) for n in draw.sample(range(1, 40), 6)]
        rows = [f"week,{day:%Y%m%d},{draw.choice('12')}" for day in odd]
        dates = "\n".join(["service_id,date,exception_type", *rows])
        hour = draw.choice([7, 8])
        feeds.append(version(tmp_path, f"{first:%Y%m%d}", hour=hour, calendar_dates=dates))
    network, alone = import_gtfs(feeds), list(map(import_gtfs, feeds))
    for n in range(150):
        day = NEW_YEAR + timedelta(n)
        assert starts(network, day) == starts(alone[min(n // 21, 5)], day)
    assert (len(network.trips), len(network.patterns), len(network.timings)) == (3, 1, 1)


def test_a_feed_begins_on_its_feed_start_date_and_not_on_an_old_holiday(tmp_path):
    feeds = [
        version(tmp_path, "20240101"),
        version(tmp_path, "20240101", hour=8, feed_info="feed_start_date\n20240301"),
        version(
            tmp_path,
            "20240603",
            hour=9,
            calendar_dates="service_id,date,exception_type\nweek,20240102,1",
        ),
    ]
    days = date(2024, 1, 2), date(2024, 2, 29), date(2024, 3, 1), date(2024, 6, 3)
    network = import_gtfs(feeds)
    assert [hour_of_t2(network, day) for day in days] == [7, 7, 8, 9]


def test_a_version_that_gets_no_date_is_named(tmp_path):
    feeds = [version(tmp_path, "20240101"), version(tmp_path, "20240101", hour=8)]
    network, notes, _ = import_versions(feeds, (), True, None)
    assert hour_of_t2(network, NEW_YEAR) == 8
    assert [str(note).startswith(f"{feeds[0]} is used on no date") for note in notes] == [True]


def test_a_route_need_be_in_only_one_version_and_a_fault_names_its_feed(tmp_path):
    trips = BASE["trips"].replace("r1,week,t2", "r2,week,t2")
    routes = BASE["routes"] + "r2,2,New,3"
    feeds = [
        version(tmp_path, "20240101"),
        version(tmp_path, "20240603", routes=routes, trips=trips),
    ]
    assert [route.id for route in import_gtfs(feeds, ["r1", "r2"]).routes] == ["r1", "r2"]
    with pytest.raises(FeedError, match="no version of the feed has a route 'r3'"):
        import_gtfs(feeds, ["r1", "r3"])
    with pytest.raises(FeedError, match=r"20240902-7: stop_times\.txt"):
        import_gtfs([*feeds, version(tmp_path, "20240902", calls="A Z")])


def test_two_trips_of_one_id_may_not_run_on_one_date(tmp_path):
    network = import_gtfs(version(tmp_path, "20240101"))
    with pytest.raises(NetworkError, match="'t1' is used 2 times, on the same date"):
        check_network(replace(network, trips=tuple(replace(t, id="t1") for t in network.trips)))


def test_a_file_has_version_2_only_if_it_needs_it(tmp_path):
    feeds = [version(tmp_path, "20240101"), version(tmp_path, "20240603", hour=8)]
    one, both = (json.loads(network_json(import_gtfs(each))) for each in (feeds[0], feeds))
    assert (one["format_version"], both["format_version"]) == (1, 2)
    assert "duty" not in one["trips"][0]


def test_next_weeks_feed_leaves_this_weeks_timetable_in_force(tmp_path):
    live = import_gtfs(version(tmp_path, "20240101"))
    loaded = import_gtfs(version(tmp_path, "20240603", "20240628", hour=8))
    network = until_it_begins(live, loaded, date(2024, 5, 29))
    check_network(network)
    days = date(2024, 5, 31), date(2024, 6, 3), date(2024, 7, 1)
    assert [hour_of_t2(network, day) for day in days] == [7, 8, None]
    assert until_it_begins(network, loaded, date(2024, 5, 29)) == network
    assert until_it_begins(network, loaded, date(2024, 6, 4)) is loaded


def calibrated(network):
    pattern = network.patterns[0]
    demand = replace(
        pattern.demand, riders_per_trip=(33.0,), boarding=(5, 1, 3, 0), source="counted"
    )
    running = Running(7, ((0, 100, 200, 100),), (0, 0.1, 0.2, 0.3))
    return replace(
        network,
        routes=(replace(network.routes[0], capacity=95),),
        patterns=(replace(pattern, demand=demand, running=running, timepoints=(0, 2)),),
        operations=Operations(board_s=2.2),
        holding=Holding(90, control_stops=(1, 2), rules={"two-way": {"gain": 0.4}}),
    )


def test_calibration_and_edits_go_to_the_patterns_and_stops_that_remain(tmp_path):
    earlier = calibrated(import_gtfs(version(tmp_path, "20240101")))
    stops = BASE["stops"].replace("A,Ash", "N,New,41.02,-87.5\nA,Ash")
    network, _ = carry_over(
        import_gtfs(version(tmp_path, "20240603", calls="A N C D", stops=stops)), earlier
    )
    check_network(network)
    same, changed = network.patterns
    assert replace(same, stops=()) == replace(earlier.patterns[0], stops=())
    assert (changed.demand.riders_per_trip, changed.demand.boarding) == ((33,), (5, 3, 3, 0))
    assert changed.running.run_s == ((0, 200, 100, 100),)  # The old pace is 100 s a step.
    assert [network.stops[stop].id for stop in network.holding.control_stops] == ["B", "C"]
    assert (network.routes[0].capacity, network.operations.board_s) == (95, 2.2)
    assert (network.holding.max_hold_s, network.holding.rules) == (90, earlier.holding.rules)


def test_the_command_adds_a_feed_to_a_network_and_says_what_it_did(tmp_path):
    old, out = tmp_path / "old.json", tmp_path / "new.json"
    save_network(calibrated(import_gtfs(version(tmp_path, "20240101"))), old)
    arguments = [
        old,
        version(tmp_path, "20240603", hour=8),
        "--calibration-from",
        old,
        "--out",
        out,
    ]
    said = CliRunner().invoke(app, ["import", *map(str, arguments)]).output
    assert "old.json: 2024-01-01 to 2024-06-02" in said
    assert "run times of 1 unchanged stop patterns" in said
    assert load_network(out).patterns == load_network(old).patterns


def posix(day, hours):
    return day_start_s(day, "America/Chicago") + 3600 * hours


def matched(network, day, hours, **names):
    """The start and the number of stops of the trip that a bus is taken to be on."""
    controller = Controller(network, "none")
    controller.handle([StopEvent("ready", posix(day, hours), "bus", stop_id="B", **names)])
    trip = controller.state.registry.buses["bus"].current.trip
    return trip.id, trip.start_s // 3600, len(network.patterns[trip.pattern].stops)


def test_a_bus_is_on_the_trip_that_its_id_means_on_its_service_date(tmp_path):
    network = import_gtfs(
        [version(tmp_path, "20240101", hour=25), version(tmp_path, "20240605", hour=5)]
    )
    tuesday, wednesday = date(2024, 6, 4), date(2024, 6, 5)
    assert matched(network, tuesday, 25.2, trip_id="t2") == ("t2", 25, 4)
    assert matched(network, wednesday, 5.2, trip_id="t2") == ("t2", 5, 4)


def test_a_bus_that_names_no_trip_is_never_put_on_a_pattern_of_another_version(tmp_path):
    old = version(tmp_path, "20240101", hour=9, calls="A B C")
    network = import_gtfs([old, version(tmp_path, "20240603", hour=9)])
    assert matched(network, date(2024, 5, 28), 9.2, route_id="r1") == ("t2", 9, 3)
    assert matched(network, date(2024, 6, 4), 9.2, route_id="r1") == ("t2", 9, 4)


def test_a_command_with_no_date_means_the_next_run_of_whichever_version(tmp_path):
    network = import_gtfs(
        [version(tmp_path, "20240101", hour=8), version(tmp_path, "20240605", hour=20)]
    )
    controller = Controller(network, "none", clock=lambda: posix(date(2024, 6, 4), 23))
    assert controller.check(Command("cancel_trip", trip_id="t2")).service_date == date(2024, 6, 5)
