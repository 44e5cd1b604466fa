"""What a planner asks beyond headways: running times, layovers, shared streets and periods."""

import csv
import json
from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from typer.testing import CliRunner

from tests.networks import (
    DAILY,
    DAY,
    corridor_network,
    line_network,
    pattern,
    two_way_network,
    with_timepoints,
    without_blocks,
)
from tests.unbunch.diagnosis.records import read_back, stop_visits
from unbunch.cli.diagnose import app
from unbunch.diagnosis import service
from unbunch.diagnosis.periods import Periods, day_type
from unbunch.diagnosis.report import diagnose, write_diagnosis
from unbunch.errors import UnbunchError
from unbunch.network.model import Route
from unbunch.network.store import save_network

LINE = line_network(stops=4, trips=11)


def late_starts(trip, position):
    """Headways of 400 s and 200 s in turn."""
    return 100.0 * (int(trip[1:]) % 2)


UNEVEN_S = (400**2 + 200**2) / 1200 - 150


def by_direction(diagnosis):
    return sorted(diagnosis.lines, key=lambda line: line.direction_id)


def test_running_time_is_given_by_period_and_between_timepoints(tmp_path):
    network = with_timepoints(line_network(stops=11, trips=24), 0, 5)

    def slow_from_nine(trip, position):  # Beyond the timepoint.
        return 60.0 * max(position - 5, 0) * (int(trip[1:]) >= 12)

    [line] = diagnose(
        read_back(stop_visits(network, slow_from_nine), network, tmp_path), network
    ).lines
    found = line.running_time
    assert (found.scheduled_s, found.median_s, found.p90_s, found.too_short) == (
        600,
        750,
        900,
        True,
    )
    periods = [(each.from_hour, each.median_s, each.too_short) for each in found.by_period]
    assert periods == [(6, 600, False), (9, 900, True)]
    stretches = [(each.end, each.by_period[1].over_s) for each in found.between_timepoints]
    assert stretches == [("Stop 5", 0), ("Stop 10", 300)]


@pytest.mark.parametrize("kind", ["blocks", "vehicles", "two routes"])
def test_late_starts_are_traced_to_late_arrivals(tmp_path, kind):
    def late_s(trip, position):  # With 300 s of layover. U0 starts late for no such reason.
        if trip[0] == "T":
            return 70.0 * position * (int(trip[1:]) % 3 == 1)
        return 400.0 * (int(trip[1:]) % 3 == 1 or trip == "U0")

    network = two_way_network()
    table = stop_visits(network, late_s)
    if kind == "vehicles":
        network = without_blocks(network)
    if kind == "two routes":
        patterns = network.patterns[0], pattern(range(10, -1, -1), 1, 1)
        network = replace(network, patterns=patterns, routes=(*network.routes, Route("Q", "Q")))
    out, back = by_direction(diagnose(read_back(table, network, tmp_path), network))
    found = back.layover
    assert (found.trips, found.scheduled_s, found.median_s, found.p10_s) == (12, 300, 300, -400)
    assert (found.late_starts, found.late_starts_from_late_arrivals, out.layover) == (5, 4, None)
    assert not back.timetable_is_cause  # The median trip keeps its time.


def test_the_timetable_is_the_cause_of_late_starts_that_follow_from_it(tmp_path):
    def late_s(trip, position):
        slow = int(trip[1:]) % 2
        return (20.0 + 50.0 * slow) * position if trip[0] == "T" else 400.0 * slow

    network = two_way_network()
    out, back = by_direction(
        diagnose(read_back(stop_visits(network, late_s), network, tmp_path), network)
    )
    assert (out.short_of_time, back.short_of_time) == (True, False)
    assert (back.main_cause, back.timetable_is_cause) == ("dispatch", True)


def test_the_first_screen_names_the_timetable_only_when_it_is_too_short(tmp_path):
    for lost_s, named in ((100.0, True), (10.0, False)):
        table = stop_visits(LINE, lambda trip, position, lost_s=lost_s: lost_s * position)
        write_diagnosis(tmp_path, diagnose(read_back(table, LINE, tmp_path), LINE))
        header = (tmp_path / "report.html").read_text().partition("</header>")[0]
        assert ("<h1>The timetable allows too little running time" in header) == named
        assert ("takes 5.0 min longer than it is given" in header) == named


def test_two_even_routes_can_bunch_on_the_street_that_they_share(tmp_path):
    network = corridor_network(stops=4, trips=30)
    table = stop_visits(network, lambda trip, at: -120.0 * (trip[0] == "Q"))
    diagnosis = diagnose(read_back(table, network, tmp_path), network)
    [street] = diagnosis.corridors
    assert (street.route_ids, street.stop_ids) == (["R", "Q"], ["S0", "S1", "S2", "S3"])
    wait_s = (30 * 30**2 + 29 * 270**2) / (2 * (30 * 30 + 29 * 270))
    assert (street.excess_wait_s, street.bunched_share) == pytest.approx((wait_s - 75, 30 / 59))
    assert [line.bunched_share for line in diagnosis.lines] == [0, 0]
    alone = table.filter(pl.col("vehicle_id").str.starts_with("T"))
    assert diagnose(read_back(alone, network, tmp_path), network).corridors == []


def test_a_direction_with_no_two_trips_in_a_row_is_listed(tmp_path):
    network = two_way_network(stops=4, trips=30)
    table = stop_visits(
        network, lambda trip, at: None if trip[0] == "U" and int(trip[1:]) % 2 else 0.0
    )
    [line] = diagnose(read_back(table, network, tmp_path), network).unmeasured_lines
    assert (line.direction_id, line.recorded_trips) == (1, 15)


def test_a_lines_excess_wait_is_between_those_of_its_stops(tmp_path):
    network = line_network(stops=4, trips=24)
    [own] = network.patterns
    demand = replace(own.demand, riders_per_trip=(100.0,) * 9 + (1.0,))
    network = replace(network, patterns=(replace(own, demand=demand),))
    table = stop_visits(network, lambda trip, at: late_starts(trip, at) * (int(trip[1:]) > 12))
    [line] = diagnose(read_back(table, network, tmp_path), network).lines
    assert [stop.excess_wait_s for stop in line.stops] == pytest.approx([line.excess_wait_s] * 3)


@pytest.fixture(scope="module")
def fortnight():
    """From Tuesday 2 June. Buses are uneven in the first week, and even from Monday 8 June."""
    return pl.concat(
        stop_visits(LINE, late_starts if day < 6 else lambda trip, at: 0.0, day)
        for day in range(13)
    )


def test_the_command_sets_two_periods_side_by_side_and_writes_its_tables(tmp_path, fortnight):
    network = replace(LINE, stops=tuple(replace(stop, name="=1+1") for stop in LINE.stops))
    save_network(network, tmp_path / "network.json")
    fortnight.write_csv(tmp_path / "visits.csv")
    files = [str(tmp_path / name) for name in ("network.json", "visits.csv")]
    options = "--before ..2026-06-07 --after 2026-06-08..2026-06-13 --hours 8..9 --on-time -60..90"
    result = CliRunner().invoke(app, [*files, "--out", str(tmp_path), *options.split()])
    assert result.exit_code == 0, result.output
    [line] = json.loads((tmp_path / "diagnosis.json").read_text())["lines"]
    assert [week["excess_wait_s"] for week in line["weeks"]] == pytest.approx([UNEVEN_S, 0])
    assert [week["on_time_share"] for week in line["weeks"]] == pytest.approx([6 / 11, 1])

    def table(name):
        return list(csv.DictReader((tmp_path / "tables" / name).read_text().splitlines()))

    columns = "day_type", "from_hour", "before_dates", "after_dates", "before_excess_wait_s"
    assert [tuple(map(row.get, columns)) for row in table("before_after.csv")] == [
        (kind, hour, *dates, f"{UNEVEN_S:.3f}")
        for kind, *dates in (("weekday", "4", "5"), ("saturday", "1", "1"), ("sunday", "1", ""))
        for hour in ("", "8")
    ]
    assert [row["name"] for row in table("stops.csv")] == ["'=1+1"] * 3
    assert float(table("lines.csv")[0]["running_time_median_s"]) == 180
    page = (tmp_path / "report.html").read_text()
    assert "<td>0.3 min &rarr; 0.0 min</td>" in page
    assert "Week by week" in page
    CliRunner().invoke(app, [*files, "--out", str(tmp_path), "--dates", str(DAY)])
    assert not (tmp_path / "tables" / "before_after.csv").exists()


def test_figures_do_not_depend_on_how_many_dates_are_taken_at_once(
    tmp_path, fortnight, monkeypatch
):
    def figures():
        [line] = diagnose(records, LINE).lines
        return line.excess_wait_s, line.headway_cv, line.riders_per_day, line.running_time.trips

    records = read_back(fortnight, LINE, tmp_path)
    whole = figures()
    monkeypatch.setattr(service, "BLOCK_DAYS", 5)
    assert figures() == pytest.approx(whole)
    assert whole[0] == pytest.approx(UNEVEN_S * 6 / 13)


def test_a_holiday_is_of_the_type_whose_timetable_it_runs():
    weekdays = replace(DAILY, weekdays=(0, 1, 2, 3, 4), removed=(DAY,))
    network = replace(LINE, calendars=(weekdays, replace(DAILY, weekdays=(6,), added=(DAY,))))
    assert [day_type(network, date(2026, 6, day)) for day in (1, 2, 6)] == [
        "weekday",
        "sunday",
        "saturday",
    ]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"hours": ((7, 10), (9, 12))}, "not overlap"),
        ({"hours": ((22, 2),)}, "like 22..26"),
        ({"before": ((DAY, DAY),)}, "needs both"),
        ({"before": ((DAY, DAY),), "after": ((DAY, date.max),)}, "cannot be both"),
    ],
)
def test_periods_that_make_no_sense_are_refused(wrong, cause):
    with pytest.raises(UnbunchError, match=cause):
        Periods(**wrong)
