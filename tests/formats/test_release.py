"""What release 0.1.0 stored opens whole, and what it wrote for users' programs is still written."""

import csv
import json
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import date

import pytest
from pydantic_core import to_jsonable_python

from service.holding import HoldingService
from service.journal.entries import read_snapshot
from service.journal.opening import open_journal
from tests.formats.samples import RELEASED, assert_kept, fill_redis
from tests.service.processes import Redis
from training.evaluation.specs import hash_network
from training.fit.folder import read_fit
from training.general.weights import read_weights
from unbunch import Command, Controller, Situation, StopEvent, load_network
from unbunch.bundle.store import read_bundle, read_model
from unbunch.cli import main
from unbunch.dispatch.cautions import changed_rules
from unbunch.embeddings.cache import read_cache
from unbunch.pilot.plan import read_plan
from unbunch.policies import load_policy
from unbunch.results.comparison import compare

NETWORK = RELEASED / "network.json"
ADVISED, SHADOW = date(2026, 6, 2), date(2026, 6, 3)
BUNCHED = Situation(100, 500, 300, 300, 35, 70, 0.05, 0.3, route_id="7", stop_id="B")


def stored(name):
    return json.loads((RELEASED / name).read_bytes())


def run(*words):
    with pytest.raises(SystemExit, match="0"):
        main([str(word) for word in words])


def fields(document, place=""):
    """The path of every value, with a list's items as one."""
    if isinstance(document, dict):
        return {path for name in document for path in fields(document[name], f"{place}.{name}")}
    if isinstance(document, list):
        return {place}.union(*(fields(item, place) for item in document))
    return {place}


@pytest.fixture
def state(tmp_path):
    return shutil.copyfile(RELEASED / "journal.sqlite", tmp_path / "journal.sqlite")


@pytest.fixture(params=["sqlite", "redis"])
def live_state(request, tmp_path, program):
    if request.param == "sqlite":
        yield str(shutil.copyfile(RELEASED / "live.sqlite", tmp_path / "live.sqlite"))
    else:
        with Redis(tmp_path, program("redis-server")) as server:
            yield fill_redis(server.url, RELEASED / "redis.json")


def assert_exported(table, state, sample, folder):
    run("journal", table, "--state", state, "--out", folder / "table.csv")
    then, now = (
        list(csv.DictReader(path.read_text().splitlines()))
        for path in (RELEASED / sample, folder / "table.csv")
    )
    assert_kept(then, now)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("network.json", load_network),
        ("actor/manifest.json", lambda path: read_model(path).manifest),
        ("general/manifest.json", lambda path: read_model(path).manifest),
        ("by-family/manifest.json", lambda path: read_model(path).manifest),
        ("fitted/model/manifest.json", read_model),
        ("fitted/origin.json", lambda path: read_fit(path.parent)[1]),
        ("stops.json", read_cache),
        ("plan.json", lambda path: {"id": read_plan(path).id, "plan": read_plan(path)}),
    ],
)
def test_no_stored_value_is_lost(name, read):
    assert_kept(stored(name), to_jsonable_python(read(RELEASED / name)))


def test_a_plan_advises_the_same_days():
    assert read_plan(RELEASED / "plan.json").arms == {("7", ADVISED): True, ("7", SHADOW): False}


def test_limits_keep_every_setting():
    rules = Controller(NETWORK, "none", limits=RELEASED / "limits.toml").limits
    settings = {
        **{"min_hold_s": 10, "max_hold_s": 150, "max_terminal_hold_s": 240, "min_break_s": 180},
        **{"max_early_departure_s": 120, "max_trip_hold_s": float("inf"), "revise_gap_s": 20},
        **{"full_load_share": 0.9, "max_last_bus_hold_s": 15, "timetable_headway_s": 1200},
        "unheard_weight": 0,
    }
    assert {name: getattr(rules.routes["7"].limits, name) for name in settings} == settings
    assert rules.routes["7"].control_stops == "timepoints"


def test_bundles_hold_as_they_did_within_a_stops_own_limit():
    def told(model):
        fleet = Controller(NETWORK, RELEASED / model, limits=RELEASED / "limits.toml")
        (decision,) = fleet.decide([BUNCHED])
        return decision.hold_s, decision.reason

    assert told("actor") == (5 - 40 * -1 + 40 * 1, "policy")
    assert told("general") == (90, "max_hold")


def test_a_bundle_reads_embeddings_by_family_from_the_same_place():
    files = {"embeddings": RELEASED / "stops.json", "limits": RELEASED / "limits.toml"}
    fleet = Controller(NETWORK, RELEASED / "by-family", **files)
    (decision,) = fleet.decide([replace(BUNCHED, forward_headway_s=200)])
    # Its inputs are the forward gap, and the number for `volume`, which is 1 at a busy stop.
    assert decision.hold_s == pytest.approx(5 - 40 * -0.5 + 40 * 1)


def test_a_fit_is_served_with_its_constants_and_no_warning():
    fit = RELEASED / "fitted"
    fleet = Controller(fit / "network.json", fit / "model", limits=fit / "limits.toml")
    assert fleet.decide([BUNCHED])[0].proposal_s == pytest.approx(10 + 0.25 * (300 - 100))
    assert changed_rules(fleet.policy, fleet.network, fleet.limits) == []


def test_the_fast_simulator_can_still_compile_the_default_model():
    assert read_weights(read_bundle(RELEASED / "general")) is not None


@pytest.mark.parametrize(
    ("network", "digest"), [("city", "2f423bb44c31"), (NETWORK, "29f49341a3fe")]
)
def test_a_dataset_still_belongs_to_the_network_and_limits_that_it_was_collected_on(
    network, digest
):
    hashed = hash_network(load_network(network))
    assert (hashed.digest[:12], hashed.rules_digest[:12]) == (digest, "44136fa355b3")


def test_saved_episodes_give_the_same_comparison():
    results = stored("results.json")
    comparison = compare(results["episodes"])
    assert_kept(results["means"], comparison.means)
    for pair in results["pairs"]:
        found = comparison.pair(pair["model"], pair["against"])
        assert (found.y_share, found.outcome) == (pytest.approx(pair["y_share"]), pair["outcome"])


@pytest.mark.parametrize("table", ["decisions", "commands"])
def test_a_journal_is_exported_with_every_row_and_column_that_it_had(state, tmp_path, table):
    assert_exported(table, state, f"{table}.csv", tmp_path)


def test_a_service_carries_on_with_the_journals_pilot_commands_and_answers(state):
    network, eight_s = load_network(NETWORK), 1_780_491_600  # 08:00 on the shadow day
    with closing(open_journal(str(state))) as journal:
        policy = load_policy("none", network)
        service = HoldingService(network, policy, "events", lambda: eight_s + 2400, journal=journal)
        last = StopEvent("arrival", eight_s + 2260, "bus4", "U4", stop_id="A", load=14)
        assert service.handle([last], None)[0].model.startswith("sample@")
        assert service.pilots.plan == read_plan(RELEASED / "plan.json")
        assert Command("remove_vehicle", vehicle_id="broken") in service.command(
            Command("resume"), None, None
        )


def test_a_live_journal_with_a_snapshot_in_parts_opens_whole(live_state, tmp_path):
    assert_exported("decisions", live_state, "live-decisions.csv", tmp_path)
    network, eight_s = load_network(NETWORK), 1_780_405_200  # 08:00 on the advised day
    with closing(open_journal(live_state)) as journal:
        assert read_snapshot(journal.snapshot()).entry_id.number == 4
        policy = load_policy("none", network)
        service = HoldingService(network, policy, "wall", lambda: eight_s + 430, journal=journal)
        retry = StopEvent("ready", eight_s + 420, "bus1", "T1", stop_id="B", event_id="held")
        assert service.handle([retry], None)[0].depart_at == eight_s + 480
        assert service.pilots.plan == read_plan(RELEASED / "plan.json")
        standing = service.command(Command("remove_vehicle", vehicle_id="spare"), None, None)
    assert {each.vehicle_id or each.trip_id for each in standing} == {"broken", "T2", "spare"}


def test_a_pilot_is_reported_on_with_the_same_fields(state, tmp_path):
    plan = RELEASED / "plan.json"
    run("pilot", "report", plan, "--network", NETWORK, "--state", state, "--out", tmp_path / "out")
    found = json.loads((tmp_path / "out/pilot.json").read_bytes())
    assert fields(stored("pilot.json")) <= fields(found)
    # 120 s late gives 120² / 600 s of excess wait one way, and there is none the other way.
    assert found["excess_wait_s"]["off"] == pytest.approx(24 / 2)


def test_a_diagnosis_has_the_same_fields_and_their_meaning(tmp_path):
    run("diagnose", NETWORK, RELEASED / "visits.csv", "--out", tmp_path)
    then, now = stored("diagnosis.json"), json.loads((tmp_path / "diagnosis.json").read_bytes())
    assert fields(then) <= fields(now)
    for document in then, now:
        (line,) = (line for line in document["lines"] if line["direction_id"] == 0)
        waits_s = [day["excess_wait_s"] for day in line["days"]]
        assert waits_s == pytest.approx([90**2 / 600, 120**2 / 600])
