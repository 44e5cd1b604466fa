import json
from dataclasses import replace

import polars as pl
import pytest
from markupsafe import Markup
from typer.testing import CliRunner

from tests.browser import browser  # noqa: F401
from tests.handed_on import check_report
from tests.networks import DAY, line_network, separate_network, with_timepoints
from tests.unbunch.diagnosis.records import read_back, stop_visits, without
from unbunch.cli.diagnose import app
from unbunch.diagnosis.report import diagnose, write_diagnosis
from unbunch.errors import FeedError
from unbunch.network.model import Route
from unbunch.network.store import save_network

LINE = with_timepoints(line_network(trips=21), 0, 4, 8, 12, 16)
MARKUP = '<img src=x onerror="alert(1)">'


def odd(trip):
    return int(trip[-1]) % 2


def late_starts(trip, position):
    """Headways of 540 s and 60 s in turn: a mean wait of 246 s, where 150 s is due."""
    return 240.0 * odd(trip)


def slow_link(trip, position):
    return 240.0 * odd(trip) * (position >= 7)


@pytest.fixture
def diagnosed(tmp_path):
    def run(*days, network=LINE, **counts):
        tables = [stop_visits(network, late_s, day, **counts) for day, late_s in enumerate(days)]
        return diagnose(read_back(pl.concat(tables), network, tmp_path), network)

    return run


def test_late_starts_are_put_down_to_dispatch_and_held_at_the_terminal(diagnosed):
    [line] = diagnosed(late_starts).lines
    assert (line.excess_wait_s, line.headway_cv) == pytest.approx((96, 0.8))
    assert line.rider_hours_lost == pytest.approx(96 * 21 * 30 / 3600)
    assert line.causes == pytest.approx({"dispatch": 1, "missed_trips": 0, "running": 0})
    assert (line.holding.outlook, line.links) == ("likely", [])
    assert [stop.stop_id for stop in line.holding.stops] == ["S0"]


def test_an_uneven_link_is_named_and_held_for_at_the_next_timepoint(diagnosed):
    [line] = diagnosed(slow_link).lines
    assert line.causes == pytest.approx({"dispatch": 0, "missed_trips": 0, "running": 1})
    [link] = line.links
    assert (link.start, link.end, link.quick_s, link.slow_s) == ("Stop 6", "Stop 7", 60, 300)
    assert [stop.stop_id for stop in line.holding.stops] == ["S8"]


def test_records_at_timepoints_name_the_stretch_between_two(diagnosed):
    [line] = diagnosed(lambda trip, at: None if at % 4 else slow_link(trip, at)).lines
    assert [(link.start, link.end) for link in line.links] == [("Stop 4", "Stop 8")]


def test_missed_trips_come_before_holding(diagnosed):
    absent = without("T4", "T9", "T14")
    [line] = diagnosed(absent, boardings=lambda trip, at: 1 + (trip in ("T5", "T10", "T15"))).lines
    assert (line.main_cause, line.holding.outlook) == ("missed_trips", "missed_trips_first")
    assert line.completeness.absent_trips == {"missed_by_riders": 3}
    assert not line.riders_assumed


def test_it_says_what_was_assumed_and_how_much_that_matters(diagnosed):
    def recorded(trip, position):
        return None if trip in ("T0", "T4", "T9", "T14") or (trip, position) == ("T7", 3) else 0.0

    [line] = diagnosed(recorded).lines
    records = line.completeness
    assert line.in_doubt
    assert (records.trips, records.recorded_trips, records.unrecorded_trips) == (20, 17, 3)
    assert records.absent_trips == {"assumed_unrecorded": 3}
    assert (records.recorded_share, records.estimated_share) == pytest.approx((339 / 400, 1 / 400))
    assert records.excess_wait_if_all_ran_s == pytest.approx(0)
    assert records.excess_wait_if_all_missed_s == pytest.approx(300 * 3 / 19)


@pytest.mark.parametrize(
    ("network", "late_s", "outlook"),
    [
        (LINE, without(), "regular"),
        (line_network(headway_s=1800.0), lambda trip, at: 900.0 * odd(trip), "infrequent"),
        (line_network(trips=3), late_starts, "unknown"),
    ],
)
def test_holding_is_not_promised_where_it_cannot_help(
    diagnosed, network, late_s, outlook, tmp_path
):
    diagnosis = diagnosed(late_s, network=network)
    assert diagnosis.lines[0].holding.outlook == outlook
    write_diagnosis(tmp_path, diagnosis)
    assert "no line on which holding is likely to help" in (tmp_path / "report.html").read_text()


def test_the_typical_and_the_worst_day_are_whole_days(diagnosed):
    def fragment(trip, position):
        return 290.0 * odd(trip) if trip in ("T0", "T1", "T2") else None

    [line] = diagnosed(late_starts, without(), fragment, slow_link).lines
    assert ((line.worst_date - DAY).days, (line.typical_date - DAY).days) == (0, 3)


def test_the_heat_map_and_the_worst_hour_show_where_and_when(diagnosed):
    def from_nine(trip, position):
        return 240.0 * odd(trip) * (position >= 2 and 13 <= int(trip[1:]) <= 21)

    diagnosis = diagnosed(from_nine, network=line_network(stops=5, trips=24))
    [(line, charts)] = diagnosis.routes[0].lines
    assert line.worst_hour == 9
    # The second of two hours, and the last two of four stops, in a square of side 2000.
    assert charts.heat_map.paths["grade E"] == "M1000,1000 2000,1000 2000,2000 1000,2000"
    assert charts.heat_map.paths["worst"] == charts.heat_map.paths["grade E"] + "z"
    worst = line.worst_stretch
    assert (worst.hour, worst.start, worst.end) == (9, "Stop 2", "Stop 3")
    assert (line.hours.from_s, line.hours.until_s) == (8 * 3600, 8 * 3600 + 23 * 300 + 240)


def test_routes_are_ranked_by_time_lost_and_not_by_wait(diagnosed):
    network = separate_network(routes=3, trips=11)
    late_s = {"R0": 240.0, "R1": 120.0}
    diagnosis = diagnosed(
        lambda trip, at: late_s[trip[:2]] * odd(trip) if trip[:2] in late_s else None,
        network=network,
        boardings=lambda trip, at: 5 if trip[:2] == "R1" else 1,
    )
    assert [line.excess_wait_s for line in diagnosis.lines] == pytest.approx([24, 96])
    assert ([r.route_id for r in diagnosis.routes], diagnosis.unmeasured) == (["R1", "R0"], ["R2"])


def test_one_trip_is_too_few(diagnosed):
    with pytest.raises(FeedError, match="no headway to measure"):
        diagnosed(lambda trip, position: 0.0 if trip == "T3" else None)


@pytest.mark.parametrize("dropped", [[], ["vehicle_id"]])
def test_records_with_no_trips_and_no_vehicles_are_said_to_flatter(dropped, tmp_path):
    table = stop_visits(LINE).drop("trip_id_scheduled", *dropped)
    table = table.with_columns(pl.col("trip_id_performed") + "p", route_id=pl.lit("R"))
    write_diagnosis(tmp_path, diagnose(read_back(table, LINE, tmp_path), LINE))
    caution = 'role="note">Most runs have neither a trip id nor a vehicle id'
    assert (caution in (tmp_path / "report.html").read_text()) == bool(dropped)


def test_the_command_writes_its_files_with_the_thresholds_given(tmp_path):
    save_network(LINE, tmp_path / "network.json")
    stop_visits(LINE, late_starts).write_csv(tmp_path / "visits.csv")
    files = [str(tmp_path / name) for name in ("network.json", "visits.csv")]
    result = CliRunner().invoke(app, [*files, "--out", str(tmp_path), "--gap-over-s", "180"])
    assert "Route R to Stop 19: excess wait 96 s, 50% bunched, 50% gaps" in result.output
    [line] = json.loads((tmp_path / "diagnosis.json").read_text())["lines"]
    expected = {"route_id": "R", "direction_id": 0, "headway_cv": 0.8, "excess_wait_s": 96}
    expected |= {"bunched_share": 0.5, "gap_share": 0.5}
    assert {key: line[key] for key in expected} == pytest.approx(expected)


def test_the_report_can_be_handed_on_with_names_as_text(diagnosed, tmp_path, browser):  # noqa: F811
    stops = tuple(replace(stop, name=MARKUP) for stop in LINE.stops)
    network = replace(LINE, name=MARKUP, routes=(Route("R", MARKUP),), stops=stops)
    write_diagnosis(tmp_path, diagnosed(slow_link, late_starts, network=network))
    assert f"On 1 route of {MARKUP}" in check_report(browser, tmp_path / "report.html")
    page = Markup((tmp_path / "report.html").read_text())
    assert f"Try it at {MARKUP} (the terminal)" in page.striptags()
