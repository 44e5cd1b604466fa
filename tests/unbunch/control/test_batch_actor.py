"""Serving an actor that decides one instant's events in turn."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

from tests import bundles
from tests.networks import EIGHT, line_network, separate_network
from unbunch import Controller, ModelError, Situation, StopEvent
from unbunch.bundle.batch import EVENT, PREFIX, services_digest
from unbunch.bundle.manifest import Binding
from unbunch.bundle.store import write_bundle
from unbunch.core.transforms import PUBLISHED

NETWORK = separate_network(routes=18)
WAITING, ABOARD, SERVICE, STOP, FIRST_ACTION = 3, 4, 6, 7, 19


@pytest.fixture
def controller(tmp_path):
    def build(weights, bias_s, suffix="", network=NETWORK):
        """Its hold is linear in the raw state's values, named by their places."""
        row = np.zeros(245)
        row[list(weights)] = list(weights.values())
        nodes = [
            helper.make_node("MatMul", ["features", "weights"], ["sum"]),
            helper.make_node("Add", ["sum", "bias"], ["proposal_s"]),
        ]
        write_bundle(
            tmp_path,
            bundles.onnx_of(nodes, {"weights": row, "bias": bias_s}, 245),
            name="turns",
            features=PREFIX + EVENT,
            transforms=PUBLISHED["raw"],
            max_hold_s=60,
            training={},
            batch=Binding("separate", services_digest(NETWORK)),
        )
        return Controller(network, f"{tmp_path}{suffix}")

    return build


def event(route, after_s=0.0, **more):
    more = {"stop_sequence": 1} | more
    return StopEvent("ready", EIGHT + after_s, f"bus{99 - route}", f"R{route}-0", **more)


def situation(route=None, day_fraction=0.3, **more):
    return Situation(300, 300, 300, 300, 10, 60, 0.01, day_fraction, route, **more)


def holds_s(decisions):
    return [round(decision.hold_s, 2) for decision in decisions]


def test_a_later_slot_sees_the_first_slots_action_and_slots_go_by_service(controller):
    # The first holds 30 + 15 × (-1) s, which is the action -0.5. The next then holds 22.5 s.
    fleet = controller({FIRST_ACTION: 15}, 30)
    assert holds_s(fleet.handle([event(2), event(3, 1.0), event(0)])) == [22.5, 15, 15]
    asked = [situation("R2"), situation("R3", 0.4), situation("R0")]
    assert holds_s(fleet.decide(asked)) == [22.5, 15, 15]


def test_the_action_seen_is_the_one_given_after_the_transforms(controller):
    # Calibration leaves an eighth of 24 s, which is the action -0.9.
    decisions = controller({FIRST_ACTION: 10}, 34, ":paper").handle([event(0), event(1)])
    assert [decision.proposal_s for decision in decisions] == pytest.approx([24, 25])


def test_more_than_sixteen_at_once_are_split(controller):
    sizes = holds_s(controller({1: 1}, 0).handle([event(route) for route in range(18)]))
    assert sizes == [16] * 16 + [2] * 2


def test_system_counts_are_estimated_unless_the_feed_gives_them(controller):
    fleet = controller({ABOARD: 1}, 0)
    assert holds_s(fleet.handle([event(0, load=7), event(1, load=5)])) == [12, 12]
    assert holds_s(fleet.handle([event(0, 60, stop_sequence=2, load=9)])) == [14]
    assert holds_s(fleet.handle([event(2, 61, system_aboard=33)])) == [33]
    assert holds_s(fleet.decide([situation(system_aboard=21)])) == [21]


def test_riders_gather_behind_a_bus_at_the_stops_rate(controller):
    fleet, seen = controller({WAITING: 1}, 0), []
    fleet.on_observation = lambda event, observation: seen.append(observation)
    fleet.handle([event(0)])
    (decision,) = fleet.handle([event(1, 200)])
    assert decision.hold_s == pytest.approx(200 * seen[0].arrival_rate)
    assert decision.hold_s > 1


@pytest.mark.parametrize(
    ("route", "stop", "service", "position"),
    [("R2", "S23", 2, 3), ("R2", "S3", 2, -1), ("R2", None, 2, -1), (None, "S23", -1, -1)],
)
def test_a_situations_ids_give_its_service_and_stop(controller, route, stop, service, position):
    decisions = controller({SERVICE: 10, STOP: 1}, 20).decide([situation(route, stop_id=stop)])
    assert holds_s(decisions) == [20 + 10 * service + position]


def test_the_welfare_rule_answers_for_a_batch_actor_that_gives_no_number(controller):
    (decision,) = controller({ABOARD: 1e38}, 0).decide([situation(system_aboard=1e6)])
    assert decision.reason == "fallback"


def test_a_bundle_for_another_network_is_refused_by_name(controller):
    with pytest.raises(ModelError, match="turns was trained for the network 'separate', and 'l"):
        controller({}, 0, network=line_network(name="line"))
    renamed = controller({}, 5, network=replace(NETWORK, name="retimed"))
    assert holds_s(renamed.handle([event(0)])) == [5]
