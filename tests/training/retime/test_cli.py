"""`unbunch retime`, from a feed or a network to its folder."""

import csv
import json
from dataclasses import replace

import pytest

from tests.browser import browser  # noqa: F401
from tests.handed_on import check_report
from tests.training.retime.routes import BUSES, interlined, shuttle
from unbunch import Controller, import_gtfs, load_network
from unbunch.network.store import save_network

QUICK = "--effort=0.001", "--blocks=20", "--workers=1"


def options_in(folder):
    document = json.loads((folder / "options.json").read_text())
    return document, {option["name"]: option for option in document["options"]}


def test_a_tight_timetable_is_mended_with_the_same_buses(unbunch, tmp_path, browser):  # noqa: F811
    network = interlined(shuttle(link_s=90.0))
    stops = (replace(network.stops[0], name="=1+1 <b>"), *network.stops[1:])
    save_network(replace(network, stops=stops), source := tmp_path / "line.json")
    command = (
        "retime",
        source,
        "--route=R",
        "--model=welfare",
        *QUICK,
        "--out",
        (out := tmp_path / "out"),
    )
    code, output = unbunch(*command)
    assert code == 0, output
    document, options = options_in(out)
    today, chosen = options["today"], options[document["recommended"]]
    assert "Mend the timetable" in document["verdict"]["headline"]
    assert chosen["on_time_share"] > today["on_time_share"] + 0.15
    assert [options[name]["buses"] for name in ("today", "both", "one_bus_more")] == [6, 6, 7]

    feed, served = import_gtfs(out / "gtfs.zip"), load_network(out / "network.json")
    assert len({trip.block_id for trip in feed.trips}) == BUSES
    assert {(trip.id, trip.start_s) for trip in feed.trips} == {
        (trip.id, trip.start_s) for trip in (*served.trips, network.trips[-1])
    }
    assert len(served.trips) == chosen["trips"]
    Controller(out / "network.json", out / "model", limits=out / "limits.toml")
    rows = list(csv.DictReader((out / "running_times.csv").read_text().splitlines()))
    whole = [row for row in rows if row["whole_trip"] == "true" and row["hour"] == "8"]
    assert [row["old_min"] for row in whole] == ["10.0", "10.0"]
    assert all(14 <= float(row["new_min"]) <= 17.5 for row in whole)
    assert whole[0]["from_stop"] == "'=1+1 <b>"
    assert "duties must be cut again" in check_report(browser, out / "report.html")

    assert "round 1" not in unbunch(*command)[1]
    assert options_in(out)[0] == document


def test_a_route_that_runs_like_clockwork_is_left_alone(unbunch, tmp_path):
    """Its trips take their time, and its layovers are the break."""
    network = shuttle(link_s=72.0, rounds=3, run_cv=0.01)
    times = tuple(72.0 * n for n in range(11))
    timing = replace(network.timings[0], arrival_s=times, departure_s=times)
    save_network(replace(network, timings=(timing, timing)), source := tmp_path / "line.json")
    code, output = unbunch("retime", source, *QUICK, "--out", tmp_path / "out")
    assert code == 0, output
    assert options_in(tmp_path / "out")[0]["recommended"] == "today"
    assert "Change nothing" in output
    assert "unbunch serve" not in output
    starts = {trip.id: trip.start_s for trip in import_gtfs(tmp_path / "out/gtfs.zip").trips}
    assert starts == {trip.id: trip.start_s for trip in network.trips}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--route=X", "no route 'X'"),
        ("--buses=1", "no timetable was found for 1 buses"),
        ("--buses=99", "over twice today's 6"),
        ("--first-seed=499999999", "may have shaped"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(unbunch, tmp_path, option, cause):
    save_network(shuttle(rounds=2), source := tmp_path / "line.json")
    code, output = unbunch("retime", source, option, *QUICK, "--out", tmp_path / "out")
    assert (code, cause in output) == (1, True), output
    assert not (tmp_path / "out/options.json").exists()
