"""`unbunch fit`, and the network that its options make."""

import json
import shlex
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.networks import line_network, network_of, pattern, separate_network, trips_of
from tests.reports import report
from tests.training.visit_calibration.records import as_imported, recorded_visits
from training.fit.folder import read_fit
from training.fit.limits import with_holding
from training.fit.source import on_date, with_boardings
from unbunch import Controller, load_network
from unbunch.core.network_index import RouteRules
from unbunch.core.tables import Limits
from unbunch.dispatch.cautions import changed_rules
from unbunch.dispatch.limits_file import STREET, read_limits
from unbunch.embeddings.cache import BUILT_IN_CACHES, read_cache, write_cache
from unbunch.embeddings.tags import canonical_text
from unbunch.errors import NetworkError
from unbunch.network.model import Operations
from unbunch.network.store import save_network
from unbunch.scenarios.scenario import describe_rules, prepare_scenario

QUICK = "--effort=0.01", "--blocks=6", "--workers=1"


def test_a_feed_alone_gives_a_bundle_and_a_report_that_marks_its_assumptions(
    unbunch, tmp_path, shared_data
):
    feed = shared_data / "bullrunner/gtfs.zip"
    code, output = unbunch("fit", feed, "--route=C", "--boardings=2500", *QUICK, "--out", tmp_path)
    assert code == 0, output
    Controller(tmp_path / "network.json", tmp_path / "model")
    page = (tmp_path / "report.html").read_text()
    assert "Riders are assumed, not counted" in page
    assert "If your staff already space the buses, you will save less." in page
    assert "but for the daily boardings that were given" in page


def test_limits_that_allow_no_hold_leave_nothing_to_gain_and_are_in_the_command_to_serve(
    unbunch, line, tmp_path
):
    (limits := tmp_path / "mine.toml").write_text("[defaults]\nmax_stop_hold_s = 0")
    code, output = unbunch("fit", line, "--limits", limits, *QUICK, "--out", tmp_path)
    assert code == 0, output
    episodes = json.loads((tmp_path / "results.json").read_text())["episodes"]
    assert not any(each["mean_hold_s"] for each in episodes)
    assert f"--limits {tmp_path / 'limits.toml'}" in output
    assert read_limits(tmp_path / "limits.toml", load_network(line)).of("R") == RouteRules(
        Limits(max_stop_hold_s=0.0), frozenset()
    )
    assert "the average rider waits" not in output


def test_a_fit_writes_its_rules_leaves_out_a_route_that_gains_nothing_and_says_where_to_hold(
    unbunch, tmp_path
):
    patterns = [pattern(range(20), riders=60.0), pattern(range(20, 26), route=1)]
    trips = trips_of(0, 20) + trips_of(1, 2, "Q", headway_s=3600.0)
    network = network_of(patterns, trips, routes=("Busy", "Hourly"))
    network = replace(network, operations=Operations(dispatch_sd_s=200.0, transfer_share=0.0))
    save_network(network, source := tmp_path / "two.json")
    out = tmp_path / "it's fitted"
    code, output = unbunch("fit", source, "--limits=street", *QUICK, "--out", out)
    assert code == 0, output
    assert shlex.join(["--limits", str(out / "limits.toml")]) in output
    assert output.index("First estimate") < output.index("min left") < output.index("Comparing.")
    assert output.index("If drivers follow only 60%") < output.index("Y is weighted time")

    served = Controller(out / "network.json", out / "model", limits=out / "limits.toml")
    assert served.limits.of("Busy") == STREET.defaults
    assert served.limits.of("Hourly").control_stops == frozenset()
    assert not changed_rules(served.policy, served.network, served.limits)
    assert "control_stops on route 'Hourly'" in changed_rules(served.policy, network, STREET)[0]

    results = json.loads((out / "results.json").read_text())
    assert results["limits"]["settings"] == describe_rules(served.limits)
    model, partial = results["featured"], results["partial_compliance"]
    assert partial["blocks"] == results["blocks"]
    holds = [each["means"][model]["holds_per_trip"] for each in (partial, results)]
    assert 0 < holds[0] < 0.9 * holds[1]
    page = (out / "report.html").read_text()
    where = page[page.index("Where to hold") : page.index("What to put into service")]
    for words in ("Terminals only", "Timepoints", "Every stop", "not refitted", "Route Busy to"):
        assert words in where
    assert "Hourly" not in where
    for words in ("Left unadvised", "Turnarounds are inferred"):
        assert words in page
        assert words in output


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--max-hold=90", "--max-hold 90 contradicts --limits"),
        ("--control-stop=S1", "--control-stop contradicts --limits"),
    ],
)
def test_an_option_that_the_limits_would_override_is_refused(
    unbunch, line, tmp_path, option, message
):
    code, output = unbunch("fit", line, "--limits=street", option, "--out", tmp_path / "out")
    assert (code, message in output) == (1, True), output
    assert not (tmp_path / "out").exists()


def test_a_users_own_limits_are_not_overwritten(unbunch, line, tmp_path):
    (limits := tmp_path / "limits.toml").write_text("[defaults]")
    code, output = unbunch("fit", line, *QUICK, "--out", tmp_path)
    assert (code, "would overwrite" in output, limits.read_text()) == (1, True, "[defaults]")


def test_visits_and_choices_reach_the_bundle_that_is_served_and_a_second_run_resumes(
    unbunch, tmp_path
):
    save_network(as_imported(), tmp_path / "line.json")
    recorded_visits(2).write_parquet(tmp_path / "visits.parquet")
    out, choices = tmp_path / "out", ["--control-stop=S1,S2,S3", "--max-hold=90", "--wait-weight=4"]
    arguments = tmp_path / "line.json", "--visits", tmp_path / "visits.parquet", *choices, *QUICK
    code, output = unbunch("fit", *arguments, "--out", out)
    assert code == 0, output
    assert len(load_network(out / "network.json").holding.rules) == 5

    controller = Controller(out / "network.json", out / "model")
    events = [report(0, 2, 290), report(1, 2), report(1, 4, 100)]
    _, bunched, elsewhere = controller.handle(events)
    assert 60 < bunched.hold_s <= 90
    assert elsewhere.reason == "not_control_stop"
    results = json.loads((out / "results.json").read_text())
    assert results["featured"] == controller.policy.describe()["name"]
    assert len(results["episodes"]) == 9 * 6 * 3
    page = (out / "report.html").read_text()
    assert "The simulator and your records" in page
    assert "Riders are assumed" not in page

    assert "144 of 144 episodes were cached" in unbunch("fit", *arguments, "--out", out)[1]
    assert (out / "report.html").read_text() == page


def test_a_refit_from_advised_days_simulates_the_compliance_that_it_measures(unbunch, tmp_path):
    """Every bus is told to hold 40 s at S4, and those of one trip in two do so."""
    save_network(as_imported(), line := tmp_path / "line.json")
    trip, stop = (pl.col(name).str.slice(1).cast(int) for name in ("trip_id_performed", "stop_id"))
    arrived, left = pl.col("actual_arrival_time"), pl.col("actual_departure_time")
    visits = recorded_visits(3).with_columns(
        arrived + 40 * (trip % 2) * (stop > 4),
        left + 40 * (trip % 2) * (stop >= 4),
        ready_time=pl.when(stop == 4).then(left),
        advised_hold_s=pl.when(stop == 4).then(40),
        advised_departure_time=pl.when(stop == 4).then(left + 40),
        advice_issued=True,
        advice_provisional=False,
    )
    visits.write_parquet(path := tmp_path / "visits.parquet")
    code, output = unbunch("fit", line, "--visits", path, *QUICK, "--out", tmp_path / "refit")
    assert code == 0, output
    assert "of 40 s on average, were taken out" in output
    results = json.loads((tmp_path / "refit/results.json").read_text())
    assert results["conditions"]["compliance"] == pytest.approx(0.5, abs=0.06)


def test_an_earlier_fit_gives_its_calibration_and_not_its_choices(unbunch, tmp_path):
    save_network(as_imported(), line := tmp_path / "line.json")
    recorded_visits(2).write_parquet(visits := tmp_path / "visits.parquet")
    first, second = tmp_path / "first", tmp_path / "second"
    unbunch("fit", line, "--visits", visits, "--control-stop=S1", *QUICK, "--out", first)
    line.unlink()
    visits.unlink()
    code, output = unbunch("fit", "--from", first, "--max-hold=90", *QUICK, "--out", second)
    assert code == 0, output
    before, after = (load_network(folder / "network.json") for folder in (first, second))
    assert after.patterns == before.patterns != as_imported().patterns
    assert (after.holding.control_stops, after.holding.max_hold_s) == (None, 90)
    assert "days left out of the fit" in (second / "report.html").read_text()

    for damaged in ("[", '{"holding": {"max_hold_s": NaN}}'):
        (first / "origin.json").write_text(damaged)
        assert "is damaged" in unbunch("fit", "--from", first, "--out", second)[1]
    (first / "origin.json").unlink()
    assert read_fit(first)[0] == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a GTFS feed"),
        (["--from=."], "not the --out of a finished fit"),
        (["--from=.", "city", "--visits=v.csv"], "leave out GTFS and --visits"),
    ],
)
def test_a_fit_needs_one_source(unbunch, tmp_path, arguments, message):
    code, output = unbunch("fit", *arguments, "--out", tmp_path / "out")
    assert (code, message in output) == (1, True), output


def test_a_wrong_choice_is_refused_before_anything_is_written(unbunch, line, tmp_path):
    for option in ("--route=R", "--embeddings=missing.json", "--first-seed=499999990"):
        assert unbunch("fit", line, option, "--out", tmp_path / "out")[0] == 1
    assert not (tmp_path / "out").exists()


def test_boardings_are_given_by_route_and_for_the_rest_together():
    network = with_boardings(separate_network(routes=3), ["600", "R1 = 1200"])
    timetable = prepare_scenario(network).timetable
    assert np.bincount(timetable.pattern, timetable.riders).tolist() == [300, 1200, 300]


def test_the_chosen_date_is_the_one_simulated():
    assert prepare_scenario(on_date(line_network(), date(2026, 6, 6))).timetable.day.day == 6


def test_control_stops_may_be_repeated_or_listed():
    holding = with_holding(line_network(), ["S7", "S1, S3"], 90, None).holding
    assert (holding.control_stops, holding.max_hold_s, holding.wait_weight) == ((1, 3, 7), 90, 2)


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda network: with_boardings(network, ["12,000"]), "not of the form 12000"),
        (lambda network: with_boardings(network, ["X=5"]), "the routes are R"),
        (lambda network: with_boardings(network, ["R=5", "9"]), "given already"),
        (lambda network: with_holding(network, ["S99"], None, None), "no stop 'S99'"),
        (lambda network: with_holding(network, [], float("nan"), None), "max_hold_s"),
        (lambda network: on_date(network, date(2030, 1, 1)), "nothing runs on 2030-01-01"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(choose, message):
    with pytest.raises(NetworkError, match=message):
        choose(line_network())


def test_a_caches_tags_spread_the_riders_that_nobody_counted(unbunch, tmp_path):
    save_network(line_network(stops=4, trips=6), source := tmp_path / "line.json")
    cache, tags = read_cache(BUILT_IN_CACHES["campus-a"]), ("network:transfer",)
    stop = replace(cache.stops["a2"], tags=tags, text=canonical_text(tags))
    write_cache(path := tmp_path / "stops.json", replace(cache, stops={"S1": stop}))
    code, output = unbunch("fit", source, "--embeddings", path, *QUICK, "--out", tmp_path)
    assert code == 0, output
    assert load_network(tmp_path / "network.json").patterns[0].demand.boarding == (1, 2, 1, 1)
    assert "spread over the stops by their tags" in (tmp_path / "report.html").read_text()
