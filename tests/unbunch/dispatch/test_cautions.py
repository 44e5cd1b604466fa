"""Writing rules down, and noticing when a model is served under others."""

from dataclasses import replace

import pytest

from tests.networks import line_network
from unbunch.bundle.manifest import RuleManifest
from unbunch.bundle.store import write_rule
from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.cautions import (
    FITTED_UNDER,
    changed_rules,
    inferred_turnarounds,
    settings_by_route,
)
from unbunch.dispatch.limits_file import BUILT_IN, STREET, dump_limits, read_limits
from unbunch.network.model import Holding, Route
from unbunch.policies import load_policy

LINE = line_network()
ODD_ID = 'a."b"]\n[defaults'
EVERY_KIND = r"""
[defaults]
control_stops = "terminals"
hours = ["22:00-02:30:15", "06:00-30:00"]
max_trip_hold_s = false
max_lateness_s = -30.5
[routes."a.\"b\"]\n[defaults"]
control_stops = []
hours = []
max_trip_hold_s = 600
max_early_departure_s = 60
[stops.S1]
max_hold_s = 0
"""


@pytest.mark.parametrize("text", ["[defaults]", *BUILT_IN.values(), EVERY_KIND])
def test_rules_that_are_written_read_back_equal(tmp_path, text):
    network, path = replace(LINE, routes=(Route(ODD_ID, ""),)), tmp_path / "limits.toml"
    path.write_text(text)
    rules = read_limits(path, network)
    path.write_text(dump_limits(rules))
    assert read_limits(path, network) == rules


def fitted_with(folder, record):
    write_rule(folder, RuleManifest("welfare", {FITTED_UNDER: record}))
    return load_policy(folder, LINE)


def test_only_the_settings_that_differ_are_named(tmp_path):
    policy = fitted_with(tmp_path, settings_by_route(LINE, STREET))
    assert changed_rules(policy, LINE, read_limits("street", LINE)) == []
    limits = replace(STREET.defaults.limits, min_break_s=0.0)
    other = OperatingRules({"R": replace(STREET.defaults, limits=limits)}, stops={"S1": 0.0})
    [warning] = changed_rules(policy, LINE, other)
    assert "values of max_hold_s of stop 'S1', min_break_s on route 'R'," in warning


def test_a_network_with_another_longest_hold_or_other_control_stops_changes_the_rules(tmp_path):
    fitted_on = line_network(holding=Holding(max_hold_s=90.0, control_stops=(1,)))
    policy = fitted_with(tmp_path, settings_by_route(fitted_on, OperatingRules()))
    assert changed_rules(policy, fitted_on, OperatingRules()) == []
    assert "of control_stops, max_hold_s on" in changed_rules(policy, LINE, OperatingRules())[0]


def test_a_model_that_records_no_rules_gets_no_warning(tmp_path):
    for policy in (load_policy("general", LINE), fitted_with(tmp_path, "someone's note")):
        assert changed_rules(policy, LINE, STREET) == []


def test_turnarounds_are_said_to_be_inferred_only_where_terminals_are_dispatched():
    assert "inferred on route 'R'" in inferred_turnarounds(LINE, STREET)[0]
    assert inferred_turnarounds(LINE, OperatingRules()) == []
    blocked = replace(LINE, trips=tuple(replace(trip, block_id="B") for trip in LINE.trips))
    assert inferred_turnarounds(blocked, STREET) == []
