"""`unbunch journal`, on the journal of a service that is still running."""

import csv

import polars as pl
import pytest

from service.journal.opening import open_journal
from tests import networks
from tests.networks import EIGHT
from tests.reports import STEADY, report
from tests.training.visit_calibration.records import as_imported, recorded_visits
from tests.written_visits import visits_as_written
from training.visit_calibration.calibration import calibrate_network
from training.visit_calibration.matching import record_days
from unbunch import Command
from unbunch.cli import main
from unbunch.core.network_index import index_network
from unbunch.visits.records import read_records
from unbunch.visits.replay import recorded_events, replay


def run(*words):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, words)))
    return ended.value.code


@pytest.fixture
def export(tmp_path):
    def export(table, *options, state=tmp_path / "j"):
        out = tmp_path / f"{table}.csv"
        assert run("journal", table, "--state", state, "--out", out, *options) == 0
        with out.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return export


@pytest.fixture
def service(start, tmp_path):
    journal = open_journal(str(tmp_path / "j"))
    return start(STEADY, network=networks.line_network(), journal=journal).service


def test_the_log_sets_advised_against_actual_holds(start, state, export):
    service = start(STEADY, network=networks.line_network(), journal=open_journal(state)).service
    service.handle(
        [report(0, 1), report(0, 1, 25, "departure"), report(0, 1, trip_id="junk")], None
    )
    service.command(Command("start_shadow"), None, "Desk 2")
    service.handle([report(0, 2, 30), report(0, 2, 33, "departure")], None)
    columns = "stop_id", "reason", "advised_hold_s", "shadow_hold_s", "actual_hold_s"
    assert [tuple(map(row.get, columns)) for row in export("decisions", state=state)] == [
        ("S1", "unknown_trip", "0.0", "", ""),
        ("S1", "policy", "40.0", "", "25.0"),
        ("S2", "policy", "40.0", "", ""),
        ("S2", "shadow", "0.0", "40.0", "3.0"),
        ("S3", "shadow", "0.0", "40.0", ""),
    ]
    (given,) = export("commands", state=state)
    assert (given["type"], given["by"]) == ("start_shadow", "Desk 2")


def test_visits_name_the_run_that_was_matched_and_hold_only_reported_times(
    service, export, tmp_path
):
    unnamed = {"trip_id": None, "route_id": "R"}
    arrival, ready = report(1, 1, -8, "arrival", **unnamed), report(1, 1, **unnamed)
    left, held = report(1, 1, 41, "departure", load=12, **unnamed), report(1, 2, 45, **unnamed)
    service.handle([arrival, ready, left, left, held], None)
    export("visits")
    columns = "trip_id", "stop_id", "stop_sequence", "arrival", "departure", "departure_load"
    assert visits_as_written(tmp_path / "visits.csv").select(columns).rows() == [
        ("T1", "S1", 2, EIGHT + 352, EIGHT + 401, 12),
        ("T1", "S2", 3, EIGHT + 465, None, None),
    ]


def test_exported_visits_calibrate_as_the_recorded_ones_do(start, export, tmp_path):
    network, recorded = as_imported(), tmp_path / "recorded.csv"
    visits = recorded_visits(2).drop("boarding_1", "alighting_1")
    visits.with_columns(pl.col("^actual.*$").cast(pl.Int64)).write_csv(recorded)
    service = start("none", network=network, journal=open_journal(str(tmp_path / "j"))).service
    events = recorded_events(visits_as_written(recorded, network.timezone))
    replay(events, lambda batch: service.handle(batch, None))
    export("visits")
    direct, exported, journalled = (
        calibrate_network(network, read_records(path, network)).network
        for path in (recorded, tmp_path / "visits.csv", tmp_path / "j")
    )
    assert exported.patterns[0].running is not None
    assert exported == journalled == direct


def test_a_journal_and_its_export_give_each_visits_advice(start, state, export, tmp_path):
    network = networks.line_network()
    service = start(STEADY, network=network, journal=open_journal(state)).service
    service.handle([report(0, 1), report(0, 1, 25, "departure")], None)
    service.command(Command("start_shadow"), None, None)
    service.handle([report(0, 2, 30), report(0, 2, 33, "departure")], None)
    service.command(Command("pause"), None, None)
    service.handle([report(0, 3, 30), report(0, 3, 31, "departure")], None)
    export("visits", state=state)
    times = pl.col("ready", "departure", "advised_departure") - EIGHT
    for source in (state, tmp_path / "visits.csv"):
        records = read_records(source, network)
        assert records.visits.select("position", times, "advised_hold_s", "issued").rows() == [
            (1, 60, 85, 100, 40, True),
            (2, 150, 153, 190, 40, False),
            (3, 210, 211, None, None, None),
        ]
        (day,) = record_days(index_network(network), records.visits, records.notes)
        assert day.held_s[:4].tolist() == [0, 25, 0, 0]


def test_an_id_stays_text_in_a_spreadsheet_and_comes_back_whole(service, export, tmp_path):
    service.handle([report(0, 1, vehicle_id="=1+1")], None)
    assert export("visits")[0]["vehicle_id"] == export("decisions")[0]["vehicle_id"] == "'=1+1"
    assert visits_as_written(tmp_path / "visits.csv")["vehicle_id"].to_list() == ["=1+1"]


def test_dates_and_simulations_can_be_chosen(service, export, tmp_path, capsys):
    service.handle([report(0, 1), report(0, 1, 86_400)], "first")
    assert [row["service_date"] for row in export("visits")] == ["2026-06-02", "2026-06-03"]
    assert len(export("visits", "--from", "2026-06-03")) == 1
    service.handle([report(3, 1)], "second")
    assert export("visits", "--simulation", "second")[0]["trip_id_scheduled"] == "T3"
    assert run("journal", "visits", "--state", tmp_path / "j", "--out", tmp_path / "x.csv") == 1
    assert "'first', 'second'" in capsys.readouterr().err
    assert not list(tmp_path.glob("*x.csv*"))


def test_a_missing_journal_is_not_created(tmp_path, capsys):
    assert run("journal", "visits", "--state", tmp_path / "j", "--out", tmp_path / "x.csv") == 1
    assert "there is no journal" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_revision_has_a_row_that_names_its_cause(start, state, export):
    service = start(network=networks.line_network(), journal=open_journal(state)).service
    service.handle(
        [report(0, 1, 260, "departure"), report(1, 1), report(2, 0, -295, "arrival")], None
    )
    service.command(Command("remove_vehicle", vehicle_id="b0"), None, None)
    service.handle([report(1, 1, 7, "departure")], None)
    rows = [row for row in export("decisions", state=state) if row["vehicle_id"] == "b1"]
    first, *_, last = (row for row in rows if row["stop_id"] == "S1")
    columns = "event_type", "trip_id", "cause_type", "cause_id", "latest", "actual_hold_s"
    assert tuple(map(first.get, columns)) == ("ready", "T1", "", "", "False", "7.0")
    assert tuple(map(last.get, columns)) == (
        "revision",
        "T1",
        "remove_vehicle",
        "b0",
        "True",
        "7.0",
    )
    assert float(last["advised_hold_s"]) < float(first["advised_hold_s"])
    assert [row["vehicle_id"] for row in export("visits", state=state)].count("b1") == 1


def test_a_bus_whose_hold_was_called_off_at_once_left_when_it_was_ready(start, state, export):
    service = start(network=networks.line_network(), journal=open_journal(state)).service
    assert service.handle([report(0, 1, 260, "departure"), report(1, 1)], None)[1].hold_s > 20
    assert export("visits", state=state)[1]["actual_departure_time"] == ""
    service.command(Command("remove_vehicle", vehicle_id="b0"), None, None)
    assert "T08:06:00" in export("visits", state=state)[1]["actual_departure_time"]
