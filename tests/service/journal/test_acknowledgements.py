"""A driver says that they have seen their advice."""

import asyncio
import csv
from dataclasses import replace

import pytest

from service import snapshots
from tests.service.calls import post
from tests.service.journal.test_revisions import CLOSE_BEHIND
from tests.service.line import bunched_pair, event, line


def acknowledge(http, vehicle_id="bus1", **seen):
    return http.post("/v1/acknowledgements", json={"vehicle_id": vehicle_id, **seen})


def acknowledged_at(http):
    return http.get("/v1/advice?vehicle_id=bus1").json()["acknowledged_at"]


def test_it_stands_for_that_advice_alone_and_is_stored_once(http):
    advice = post(http, bunched_pair())[1]
    assert acknowledged_at(http) is None
    for _ in range(2):
        answer = acknowledge(http, stop_id="S1", depart_at=advice["depart_at"]).json()
        assert answer["acknowledged_at"] == acknowledged_at(http) == "2019-09-03T07:05:20-05:00"
    assert http.service.fleet_store.journal.last_number() == 2

    post(http, [CLOSE_BEHIND])
    assert acknowledged_at(http) is None
    assert acknowledge(http, depart_at=advice["depart_at"]).status_code == 409


@pytest.mark.parametrize(
    ("seen", "code", "field"),
    [
        ({"vehicle_id": "nobody"}, 404, "vehicle_id"),
        ({"vehicle_id": "bus0"}, 409, "vehicle_id"),
        ({"stop_id": "S2"}, 409, "stop_id"),
        ({"simulation_id": "none"}, 404, "simulation_id"),
        ({"depart_at": "soon"}, 422, "depart_at"),
    ],
)
def test_one_that_fits_no_advice_is_refused_and_stores_nothing(http, seen, code, field):
    post(http, [event(0, 5), event(1)])
    refusal = acknowledge(http, **seen)
    assert (refusal.status_code, refusal.json()["detail"][0]["loc"][-1]) == (code, field)
    assert http.service.fleet_store.journal.last_number() == 1


@pytest.mark.parametrize("restart", ["killed", "stopped", "new timetable"])
def test_it_outlasts_a_restart(start, reopen, restart):
    post(http := start(journal=reopen()), bunched_pair())
    before = acknowledge(http).json()["acknowledged_at"]
    if restart != "killed":
        asyncio.run(snapshots.save(http.service.fleet_store))
    network = replace(line(), name="next") if restart == "new timetable" else line()
    assert acknowledged_at(start(journal=reopen(), network=network)) == before


def test_the_export_says_which_advice_was_seen(start, reopen, state, unbunch, tmp_path):
    post(http := start(journal=reopen()), bunched_pair())
    acknowledge(http)
    post(http, [event(1, 2, 100)])

    def exported(table, column):
        unbunch("journal", table, "--state", state, "--out", out := tmp_path / f"{table}.csv")
        rows = csv.DictReader(out.read_text().splitlines())
        return {(row["vehicle_id"], row["stop_id"]): row[column] for row in rows}

    unseen = dict.fromkeys([("bus0", "S1"), ("bus1", "S2")], "")
    seen = {("bus1", "S1"): "2019-09-03T07:05:20-05:00"}
    assert exported("decisions", "acknowledged_at") == unseen | seen
    flags = dict.fromkeys(unseen, "False") | dict.fromkeys(seen, "True")
    assert exported("visits", "advice_acknowledged") == flags
