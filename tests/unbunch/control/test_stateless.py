"""A large batch of situations gets the answers that each would get alone."""

import math
import random
from dataclasses import astuple, replace

import pytest

from tests.bundles import failing_bundle, nan_bundle
from unbunch import Controller, Reason, Situation, load_network

CITY = load_network("city")


def situations(count):
    draw = random.Random(0)

    def maybe(value):
        return draw.choice([None, value, value])

    return [
        Situation(
            maybe(draw.uniform(0, 900)),
            maybe(draw.uniform(0, 900)),
            draw.choice([300.0, 1900.0]),
            draw.uniform(100, 1900),
            load=draw.uniform(-5, 50),
            capacity=draw.choice([10.0, 70.0]),
            arrival_rate=draw.choice([0.0, draw.random() / 10]),
            day_fraction=draw.random(),
            route_id=maybe(draw.choice(["1", "2", "none such"])),
            direction_id=maybe(draw.choice([0, 1])),
            stop_id=maybe(draw.choice(CITY.stops).id),
            vehicle_id=maybe("bus"),
            lateness_s=maybe(draw.uniform(-300, 300)),
            downstream_rate=maybe(draw.random()),
            useful_forward_s=maybe(draw.uniform(0, 900)),
            useful_backward_s=maybe(draw.uniform(0, 900)),
        )
        for _ in range(count)
    ]


def reasons_once_compared(controller, given):
    together = controller.decide(given)
    for one, told in zip(given, together, strict=True):
        alone = astuple(controller.decide([one])[0])
        assert astuple(told) == pytest.approx(alone, abs=1e-3, nan_ok=True)
    return {told.reason for told in together}


@pytest.mark.parametrize("model", ["general", "general:paper", "dqn-campus:paper"])
def test_a_batch_gets_the_answers_that_its_situations_get_alone(model):
    network = replace(CITY, holding=replace(CITY.holding, max_hold_s=18.0))
    embeddings = "none" if model.startswith("dqn") else None
    found = reasons_once_compared(Controller(network, model, None, embeddings), situations(400))
    assert found >= {Reason.POLICY, Reason.MAX_HOLD, Reason.INFREQUENT}


def test_the_reserve_names_itself_in_a_batch():
    last_buses = [replace(one, backward_headway_s=None, load=1.0) for one in situations(100)]
    assert Reason.RESERVE in reasons_once_compared(Controller(CITY, "general:paper"), last_buses)


@pytest.mark.parametrize("bundle", [nan_bundle, failing_bundle])
def test_only_the_rows_on_which_the_actor_fails_fall_back(bundle, tmp_path):
    found = reasons_once_compared(Controller(CITY, bundle(tmp_path)), situations(40))
    assert found >= {Reason.FALLBACK, Reason.POLICY}


def test_nan_is_not_taken_for_a_missing_bus():
    given = [replace(one, forward_headway_s=math.nan) for one in situations(40)]
    assert all(math.isnan(told.forward_headway_s) for told in Controller(CITY).decide(given))
