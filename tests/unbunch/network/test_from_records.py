"""A network made from stop visits alone."""

import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from unbunch import Controller, StopEvent, load_network
from unbunch.cli.network import app
from unbunch.errors import FeedError
from unbunch.network.layout import lay_out
from unbunch.network.recorded_patterns import infer_patterns
from unbunch.network.timetable import NO_RUN, build_timetable

MONDAY = date(2026, 3, 2)
MIDNIGHT = datetime(2026, 3, 2, tzinfo=UTC)


def run(trip, start_min, stops="ABCDE", day=0, without="", **columns):
    """Two minutes from stop to stop, and 30 s late. Stop sequences differ from trip to trip."""
    due = [MIDNIGHT + timedelta(day, minutes=start_min + 2 * n) for n in range(len(stops))]
    return [
        {
            "service_date": MONDAY + timedelta(day),
            "trip_id_performed": trip,
            "route_id": "7",
            "direction_id": "North" if stops[0] == "A" else "South",
            "scheduled_stop_sequence": start_min + 3 * n,
            "stop_id": stop,
            "schedule_departure_time": due[n].isoformat(),
            "actual_departure_time": (due[n] + timedelta(seconds=30)).isoformat(),
            **columns,
        }
        for n, stop in enumerate(stops)
        if stop not in without
    ]


def made(folder, runs, drop=(), zone="UTC"):
    pl.DataFrame([row for each in runs for row in each]).drop(drop).write_csv(folder / "avl.csv")
    arguments = ["from-records", folder / "avl.csv", "--timezone", zone, "--out", folder / "n.json"]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return load_network(folder / "n.json")


def day_of(network, day=0):
    return build_timetable(network, lay_out(network), MONDAY + timedelta(day), {0: 60.0})


def patterns(network):
    return {"".join(network.stops[n].id for n in each.stops) for each in network.patterns}


def test_scheduled_times_become_the_timetable_though_visits_are_missing(tmp_path):
    runs = [
        run("t1", 480, block_id="b"),
        run("t2", 490, without="C", block_id="c"),
        run("t3", 500, without="A", block_id="d"),
        run("back", 495, "EDCBA", block_id="b"),
    ]
    network = made(tmp_path, runs)
    timetable = day_of(network)
    assert patterns(network) == {"ABCDE", "EDCBA"}
    assert network.routes[0].direction_names == ("North", "South")
    due_min = [start + 2 * n for start in (480, 490, 495, 500) for n in range(5)]
    assert (timetable.departure_s / 60).tolist() == due_min
    assert timetable.next.tolist() == [2, NO_RUN, NO_RUN, NO_RUN]


def test_a_trip_that_one_date_lacks_is_still_scheduled_and_a_new_timetable_is_not_mixed_in(
    tmp_path,
):
    runs = [
        run(f"t{n}", 480 + 10 * n + 5 * (day > 2), day=day, without="BCD"[day % 3])
        for day in range(5)
        for n in range(4)
        if (day, n) != (1, 2)
    ]
    network = made(tmp_path, runs)
    starts_min = [(day_of(network, day).start_s / 60).tolist() for day in range(5)]
    assert starts_min == [[480, 490, 500, 510]] * 3 + [[485, 495, 505, 515]] * 2
    assert (len(network.trips), patterns(network)) == (8, {"ABCDE"})


def test_with_no_scheduled_times_a_line_runs_at_its_observed_headway(tmp_path):
    runs = [run(f"t{n}", 420 + 10 * n, day=day) for day in (0, 1) for n in range(12)]
    runs += [run(f"s{n}", 420 + 20 * n, day=5) for n in range(6)]
    network = made(tmp_path, runs, ["schedule_departure_time"])
    weekday, saturday = day_of(network, 9), day_of(network, 5)
    assert weekday.start_s.tolist() == [60 * (420 + 10 * n) + 30 for n in range(12)]
    assert (set(saturday.forward_target_s[::5]), weekday.timetabled.any()) == ({1200}, False)


def test_directions_are_told_apart_where_the_records_name_none(tmp_path):
    runs = [run(f"{way}{n}", 480 + 10 * n, way) for way in ("ABCDE", "EDCBA") for n in range(2)]
    network = made(tmp_path, runs, ["direction_id", "route_id"])
    assert sorted(each.direction_id for each in network.patterns) == [0, 1]


def test_a_slip_in_one_rows_direction_changes_nothing(tmp_path):
    runs = [run(f"{way}{n}", 480 + 10 * n, way) for way in ("ABCDE", "EDCBA") for n in range(2)]
    clean = made(tmp_path, runs)
    runs[0][0]["direction_id"] = "North."
    assert made(tmp_path, runs) == clean


def test_a_bus_that_turns_up_elsewhere_much_later_has_had_other_work(tmp_path):
    network = made(tmp_path, [run("t1", 480, block_id="b"), run("t2", 540, block_id="b")])
    assert day_of(network).next.tolist() == [NO_RUN, NO_RUN]


def test_the_controller_serves_it_whatever_stop_sequences_the_buses_give(tmp_path):
    controller = Controller(
        made(tmp_path, [run(f"t{n}", 480 + 10 * n) for n in range(4)]), limits="street"
    )
    at = MIDNIGHT.timestamp() + 492 * 60
    event = StopEvent(
        type="ready", time=at, vehicle_id="v", trip_id="t1", stop_id="B", stop_sequence=493
    )
    (decision,) = controller.handle([event])
    assert (decision.stop_id, decision.stop_sequence) == ("B", 2)


def test_an_unknown_zone_is_named(tmp_path):
    with pytest.raises(FeedError, match="--timezone 'Boston' is not a zone"):
        made(tmp_path, [run("t1", 480)], zone="Boston")


@pytest.mark.parametrize("missed", [0.0, 0.05, 0.2])
def test_branches_short_turns_and_loops_are_told_from_gaps_in_the_records(missed):
    draw, trunk = random.Random(1), [f"t{n}" for n in range(30)]
    lines = [
        [(*trunk, *"abcdef"), (*trunk, *"uvwxyz"), tuple(trunk[:15])],
        [(*trunk, trunk[0])],
    ]
    for planned in lines:
        runs = [
            (pattern, tuple(stop for stop in pattern if draw.random() >= missed))
            for pattern in planned * 100
        ]
        found = infer_patterns(Counter(recorded for _, recorded in runs))
        assert set(found.values()) == set(planned)
        assert sum(found[recorded] == pattern for pattern, recorded in runs) >= 0.97 * len(runs)


def test_one_run_with_a_stray_call_changes_no_other_runs_pattern():
    usual, strays = tuple("ABCDE"), [tuple("ABXCDE"), tuple("ABCBDE")]
    found = infer_patterns({usual: 50, tuple("ABDE"): 1} | dict.fromkeys(strays, 1))
    assert list(found.values()) == [usual, usual, *strays]
