"""Advice for a bus's next trip, over HTTP and in the journal. U1 is cancelled, so U2 goes early."""

import csv

import pytest

from service.journal.opening import open_journal
from tests.networks import DAY
from tests.service.calls import command, post
from tests.unbunch.control.test_terminals import BLOCKS, EVEN, NO_BLOCKS, at
from unbunch.cli import main
from unbunch.dispatch.limits_file import STREET

REPORTS = [
    at("T2", 0, 600, "departure"),
    at("U0", 0, 900, "departure"),
    at("T2", 9, 1140, "ready"),
    at("T2", 10, 1200),
    at("U2", 0, 1300),
    at("U2", 0, 1385, "departure"),
]


def bodies(events):
    names = "type", "time", "vehicle_id", "trip_id", "stop_sequence"
    return [{name: getattr(event, name) for name in names} for event in events]


def cancel_u1(http):
    command(http, "cancel_trip", trip_id="U1", service_date=DAY.isoformat())


@pytest.fixture
def serve(start, tmp_path):
    def serve():
        journal = open_journal(str(tmp_path / "j"))
        return start(f"{EVEN},late_start_weight=0", network=BLOCKS, limits=STREET, journal=journal)

    return serve


def test_an_early_departure_names_the_next_trip_and_outlasts_a_restart(serve):
    cancel_u1(http := serve())
    decision = post(http, bodies(REPORTS[:4]))[-1]
    names = "next_trip_id", "stop_id", "hold_s", "depart_at", "adjusted_by", "reason"
    expected = ["U2", "S10", 0, "2026-06-02T08:23:00+00:00", "early_departure", "early_departure"]
    assert [decision[name] for name in names] == expected
    assert http.get("/v1/ladder?route_id=R").status_code == 200
    http.service.fleet_store.journal.close()
    assert serve().get("/v1/advice?vehicle_id=b2").json()["decision"] == decision


def test_exports_put_the_advice_with_the_next_trip_and_the_visit_with_its_own(serve, tmp_path):
    cancel_u1(http := serve())
    post(http, bodies(REPORTS))

    def export(table):
        out = tmp_path / f"{table}.csv"
        with pytest.raises(SystemExit, match="0"):
            main(["journal", table, f"--state={tmp_path / 'j'}", f"--out={out}"])
        rows = csv.DictReader(out.read_text().splitlines())
        return [row for row in rows if row["vehicle_id"] == "b2"]

    rows = [row for row in export("decisions") if row["stop_id"] == "S10"]
    assert {(row["trip_id"], row["departed_at"][11:19]) for row in rows} == {("U2", "08:23:05")}
    assert [row["latest"] for row in rows] == ["False", "False", "True"]
    assert [
        (row["trip_id_scheduled"], row["stop_id"], row["actual_departure_time"][11:19])
        for row in export("visits")
    ] == [
        ("T2", "S0", "08:10:00"),
        ("T2", "S9", "08:19:00"),
        ("T2", "S10", ""),
        ("U2", "S10", "08:23:05"),
    ]


@pytest.mark.parametrize(
    ("network", "limits", "said"),
    [(NO_BLOCKS, STREET, True), (NO_BLOCKS, None, False), (BLOCKS, STREET, False)],
)
def test_the_service_says_when_it_infers_turnarounds(start, network, limits, said):
    ready = start(network=network, limits=limits).get("/readyz")
    assert ("turnarounds are inferred" in ready.text) == said
