"""Stored files open with all that they hold, and still mean the same."""

import json
from dataclasses import replace
from datetime import date

import pytest
from pydantic_core import to_jsonable_python

from service.http.keys import find_key, read_keys
from tests.formats.samples import NETWORK, V1, V2, assert_kept
from training.audit.calibration import read_calibration
from training.offline.dataset import load_dataset, read_manifest
from training.offline.trajectory import CONTEXT
from unbunch import Controller, Situation, load_network
from unbunch.bundle.store import read_model
from unbunch.core.network_index import RouteRules
from unbunch.core.tables import Limits, Span
from unbunch.embeddings.cache import read_cache
from unbunch.network.layout import lay_out
from unbunch.network.timetable import build_timetable
from unbunch.results.comparison import compare

BUNCHED = Situation(100, 500, 300, 300, 35, 70, 0.05, 0.3, route_id="7", stop_id="B")


def decide(model, situation=BUNCHED, **settings):
    return Controller(NETWORK, V1 / model, **settings).decide([situation])[0]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("network.json", load_network),
        ("stops.json", read_cache),
        ("actor/manifest.json", lambda path: read_model(path).manifest),
        ("batch-actor/manifest.json", lambda path: read_model(path).manifest),
        ("rule/manifest.json", read_model),
        ("calibration.json", lambda path: {"calibration": read_calibration(path)}),
    ],
)
def test_no_stored_value_is_lost(name, read):
    assert_kept(json.loads((V1 / name).read_bytes()), to_jsonable_python(read(V1 / name)))


def test_the_parts_of_a_network_still_refer_to_each_other():
    network = load_network(NETWORK)
    trip = network.trips[1]
    pattern, timing = network.patterns[trip.pattern], network.timings[trip.timing]
    assert (trip.id, network.routes[pattern.route].id) == ("T1", "7")
    assert network.stops[pattern.stops[2]].name == "Café"
    assert trip.start_s + timing.departure_s[2] == 8 * 3600 + 7 * 60
    assert network.calendars[trip.calendar].removed == (date(2026, 7, 3),)


def test_a_network_of_version_2_keeps_its_versions_duties_and_timed_transfers():
    network = load_network(V2 / "network.json")
    assert_kept(json.loads((V2 / "network.json").read_bytes()), to_jsonable_python(network))
    july, august = (
        build_timetable(network, lay_out(network), date(2024, month, 1)) for month in (7, 8)
    )
    assert (july.break_s.tolist(), august.break_s.tolist()) == ([0, 1800, 0, 0], [0, 0, 0, 0])
    assert [(rule.to_trip_id, rule.change_s) for rule in network.timed_transfers] == [("t4", 90)]


def test_an_actor_gets_its_features_its_embeddings_and_its_transforms():
    # 10, -4 × forward gap -1, 6 × backward gap 1, 2 × load 0.5, 3 × spacing 1/3, position 1,
    # and 8 × embedding 0.5. Its calibration passes at most 20 s, and its reserve is 33 s.
    told = decide("actor", embeddings=V1 / "stops.json")
    assert (told.proposal_s, told.hold_s) == pytest.approx((27, 20))
    assert decide("actor", replace(BUNCHED, backward_headway_s=None, load=5)).hold_s == 33


def test_a_batch_actor_is_still_bound_to_its_network_and_reads_the_same_places():
    # 0.1 × backward headway - 0.2 × forward headway + 0.01 × riders waiting in the system
    assert decide("batch-actor", replace(BUNCHED, system_waiting=300)).hold_s == pytest.approx(33)


def test_a_rule_keeps_its_constants():
    assert decide("rule").hold_s == pytest.approx(2 + 0.1 * (300 - 100))


def test_limits_keep_their_defaults_and_their_routes():
    shared, hours = Limits(max_stop_hold_s=45), (Span(23_400, 68_400), Span(79_200, 7200))
    own = replace(shared, max_trip_hold_s=240, max_lateness_s=300, min_layover_s=180)
    assert Controller(NETWORK, "none", limits=V1 / "limits.toml").limits.routes == {
        "7": RouteRules(own, frozenset("BC"), hours),
        "L": RouteRules(shared, None, hours),
    }


@pytest.mark.parametrize(
    ("whose", "name", "role"),
    [("feed", "AVL", "feed"), ("desk", "Desk 1", "dispatcher"), ("phones", "Phones", "viewer")],
)
def test_keys_keep_their_names_and_roles(whose, name, role):
    key = find_key(read_keys(V1 / "keys.toml"), f"made-up-key-of-the-{whose}".encode())
    assert (key.name, key.role) == (name, role)


@pytest.mark.parametrize("version", [V1, V2])
def test_a_dataset_passes_its_checksums_and_keeps_its_columns_in_order(version):
    manifest = read_manifest(version / "dataset")
    stored = json.loads((version / "dataset/manifest.json").read_bytes())
    assert_kept(stored, to_jsonable_python(manifest) | {"sha256": manifest.digest})
    trajectory = load_dataset(version / "dataset", manifest).trajectory()
    assert trajectory.rows.tolist() == [list(range(first, first + 19)) for first in (0, 100, 200)]
    assert trajectory.cost_s.tolist() == [10, 0, 50]
    assert trajectory.elapsed_s.tolist() == [5, 0, 20]
    assert trajectory.terminal.tolist() == [False, False, True]


def test_a_dataset_of_version_2_keeps_its_context():
    (episode,) = load_dataset(V2 / "dataset", read_manifest(V2 / "dataset")).episodes()
    assert episode.context.tolist() == [list(range(first, first + 27)) for first in (30, 130, 230)]
    assert (CONTEXT[0], CONTEXT[3], CONTEXT[26]) == ("vehicle", "welfare", "nearly_full")


def test_saved_episodes_can_be_compared_again():
    stored = json.loads((V1 / "results.json").read_bytes())
    comparison = compare(stored["episodes"])
    assert comparison.pair("general", "none").y_share == pytest.approx(-50 / 1000)
    assert_kept(stored["means"], comparison.means)
