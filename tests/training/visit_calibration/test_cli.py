from dataclasses import replace

import polars as pl
import pytest

from tests.training.visit_calibration.records import as_imported, recorded_visits
from training.visit_calibration.calibration import calibrate_network
from training.visit_calibration.check import pooled_shares
from unbunch import import_gtfs
from unbunch.network.store import load_network, save_network
from unbunch.visits.records import read_records

TIMES = pl.col("actual_arrival_time", "actual_departure_time")


@pytest.fixture(scope="module")
def visits():
    return recorded_visits(2).with_columns(TIMES.cast(pl.Int64))


@pytest.fixture
def calibrate(unbunch, tmp_path):
    save_network(replace(as_imported(), name="<script>"), tmp_path / "network.json")

    def calibrate(text, *options):
        (tmp_path / "visits.csv").write_text(text, encoding="utf-8")
        files = tmp_path / "network.json", tmp_path / "visits.csv"
        return unbunch("network", "calibrate", *files, "--out", tmp_path / "out.json", *options)

    return calibrate


def test_a_spreadsheets_export_with_its_own_names_gives_the_same_network(
    calibrate, visits, tmp_path
):
    assert calibrate(visits.write_csv())[0] == 0
    clean = (tmp_path / "out.json").read_bytes()
    theirs = visits.with_columns(
        pl.from_epoch(TIMES).dt.strftime("%H:%M:%S"),
        pl.col("service_date").str.to_date().dt.strftime("%d %b %Y"),
    ).rename({"trip_id_performed": "Trip No", "boarding_1": "ONS"})
    text = "\ufeffAPC report\r\n\r\n" + theirs.reverse().write_csv(
        separator=";", decimal_comma=True
    )
    options = "--column", "trip_id_performed=Trip No", "--column", "boarding_1=ons"
    assert calibrate(text, *options)[0] == 0
    assert (tmp_path / "out.json").read_bytes() == clean


def test_it_says_what_it_dropped_and_plots_its_check(calibrate, visits, tmp_path):
    faulty = [
        visits[:3].with_columns(trip_id_performed=pl.lit("junk")),
        visits[:2].with_columns(stop_id=pl.lit("nowhere")),
        visits[:4].with_columns(service_date=pl.lit("2026-06-06")),
    ]
    code, output = calibrate(pl.concat([visits, *faulty]).write_csv())
    assert code == 0
    assert "4 (at a weekend), 3 (trip not in the network), 2 (stop not on its trip" in output
    assert "on days left out of the fit" in output
    page = (tmp_path / "out-check.html").read_text()
    assert page.count('class="band"') == 3
    assert "<script>" not in page


def test_averages_by_stop_give_the_riders_where_there_are_no_counts(calibrate, visits, tmp_path):
    (tmp_path / "apc.csv").write_text("Stop ID,Ons,Offs\nS0,480,0\nS2,1440,0\nS8,0,1920\n")
    uncounted = visits.drop("boarding_1", "alighting_1").write_csv()
    assert calibrate(uncounted, "--stop-averages", tmp_path / "apc.csv")[0] == 0
    demand = load_network(tmp_path / "out.json").patterns[0].demand
    assert (demand.source, demand.riders_per_trip) == ("counted", (40.0,))  # Over 48 trips.
    assert demand.boarding[:4] == (10, 0, 30, 0)


def test_times_rounded_to_the_minute_bring_a_warning(calibrate, visits):
    output = calibrate(visits.with_columns(TIMES // 60 * 60).write_csv())[1]
    assert "Warning: Every time is rounded to the minute" in output


def test_one_day_is_checked_against_itself_and_it_says_so(calibrate, visits):
    output = calibrate(visits.filter(service_date="2026-06-02").write_csv())[1]
    assert "days that the fit has seen" in output


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pl.col("trip_id_performed") + "x", [], "ids are like 'T0x', and the feed's like 'T0'"),
        (pl.col("stop_id").str.slice(1), [], "ids are like '0', and the feed's like 'S0'"),
        (TIMES + 5 * 3600, [], "far from the timetable's, typically by +5.0 h"),
        (
            pl.when(pl.int_range(pl.len()) % 5 < 2).then(TIMES),
            [],
            "not only where riders get on or off",
        ),
        (pl.col("service_date").str.replace("2026", "2020"), [], "when the feed has no service"),
        (pl.lit("02/06/2026").alias("service_date"), [], "could be on 2026-02-06 or 2026-06-02"),
        (pl.when(pl.int_range(pl.len()) < 50).then(TIMES), [], "too little data: 5 trips"),
        (TIMES, ["--column=stop=stop_id"], "'stop' is none of the columns"),
        (TIMES, ["--column=stop_id=Place"], "has no column place"),
        (TIMES, ["--column=stop_id"], "not of the form"),
    ],
)
def test_unusable_visits_are_refused_with_the_cause(
    calibrate, visits, tmp_path, change, options, message
):
    code, output = calibrate(visits.with_columns(change).write_csv(), *options)
    assert (code, list(tmp_path.glob("out*"))) == (1, [])
    assert message in output


def test_chicago_is_like_its_left_out_days(shared_data):
    folder = shared_data / "cta-route20"
    network = import_gtfs(folder / "gtfs.zip")
    calibrated = calibrate_network(network, read_records(folder / "stop_visits.csv", network))
    assert [check.left_out and abs(check.trip_error) < 0.05 for check in calibrated.checks] == [
        True
    ] * 3
    assert len(calibrated.inside) == 18
    assert sum(calibrated.inside) >= 14
    shares = pooled_shares(calibrated.checks).values()
    assert [abs(share.simulated - share.observed) < 0.04 for share in shares] == [True, True]
