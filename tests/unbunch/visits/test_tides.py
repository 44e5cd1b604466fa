"""`unbunch visits`, and the TIDES that it writes."""

import json

import polars as pl
import pytest

from tests.unbunch.visits.test_records import NETWORK, TIMES, VISITS
from unbunch.network.store import save_network
from unbunch.visits.records import read_records


@pytest.fixture
def convert(unbunch, tmp_path):
    """A second bus, with an id that a spreadsheet would run, also makes T0."""
    second = VISITS[:4].with_columns(
        TIMES + 40, trip_id_performed=pl.lit("relief"), vehicle_id=pl.lit("=1+1")
    )
    visits = pl.concat([VISITS, second])
    scheduled = pl.col("trip_id_performed").replace("relief", "T0")
    visits.with_columns(trip_id_scheduled=scheduled).write_csv(tmp_path / "in.csv")
    save_network(NETWORK, tmp_path / "network.json")
    sources = tmp_path / "network.json", tmp_path / "in.csv"
    return lambda out: unbunch("visits", *sources, "--out", tmp_path / out)


@pytest.mark.parametrize("out", ["out.csv", "package"])
def test_what_is_written_reads_back_the_same(convert, tmp_path, out):
    code, output = convert(out)
    assert (code, "Wrote 28 stop visits" in output) == (0, True)
    before, after = (read_records(tmp_path / name, NETWORK).visits for name in ("in.csv", out))
    assert after.drop("written_departure").equals(before.drop("written_departure"))


def test_a_package_keeps_to_the_schemas(convert, tmp_path):
    convert("package")
    assert (tmp_path / "package/stop_visits.csv").read_text().splitlines()[-3] == (
        "2026-06-02,relief,2,2,'=1+1,S1,2026-06-02T08:01:00+00:00,"
        "2026-06-02T08:01:45+00:00,2026-06-02T08:01:55+00:00,,2,,,,"
    )
    trips = (tmp_path / "package/trips_performed.csv").read_text().splitlines()
    assert (len(trips), trips[-1]) == (8, "2026-06-02,relief,'=1+1,R,0,T0,In service,Added")
    assert trips[1].endswith("In service,Scheduled")
    described = json.loads((tmp_path / "package/datapackage.json").read_text())
    assert [each["path"] for each in described["resources"]] == [
        "stop_visits.csv",
        "trips_performed.csv",
    ]


def test_each_door_keeps_its_own_riders(convert, tmp_path):
    doors = {"boarding_1": 3, "boarding_2": 2, "alighting_1": 0, "alighting_2": 4}
    VISITS.with_columns(**doors).write_csv(tmp_path / "in.csv")
    convert("out.csv")
    assert pl.read_csv(tmp_path / "out.csv").select(*doors).unique().to_dicts() == [doors]


@pytest.mark.parametrize("out", ["in.csv", ".", "network.json"])
def test_the_inputs_are_never_overwritten(convert, tmp_path, out):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert convert(out)[0] == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_package_keeps_the_cancelled_trips(unbunch, tmp_path):
    save_network(NETWORK, tmp_path / "network.json")
    VISITS[4:].write_csv(tmp_path / "in.csv")
    (tmp_path / "trips_performed.csv").write_text(
        "service_date,trip_id_performed,schedule_relationship\n2026-06-02,T0,Canceled\n"
    )
    unbunch("visits", tmp_path / "network.json", tmp_path / "in.csv", "--out", tmp_path / "out")
    assert read_records(tmp_path / "out", NETWORK).cancelled["trip_id"].to_list() == ["T0"]
