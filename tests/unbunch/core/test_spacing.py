"""Buses 5 minutes apart are 2,000 m apart on these networks."""

import pytest

from tests.networks import line_network, loop_network
from tests.reports import report
from unbunch import Controller


def spacing(network, *events):
    controller, seen = Controller(network, "dqn-campus"), []
    controller.on_observation = lambda _, observation: seen.append(observation)
    controller.handle(events)
    return seen[-1].forward_spacing, seen[-1].backward_spacing


def test_a_lone_bus_is_evenly_spaced():
    assert spacing(line_network(), report(0, 3)) == (1, 1)


def test_other_buses_have_driven_on_since_their_last_events():
    # T0 and T2 left stops 12 and 2 half a link ago. T1 is late at stop 5.
    others = report(0, 12, type="departure"), report(2, 2, type="departure")
    assert spacing(line_network(), *others, report(1, 5, 150)) == pytest.approx((1.5, 0.5))


def test_on_a_loop_the_one_other_bus_is_both_ahead_and_behind():
    # It has just left stop 9, five links ahead, and so is ten links behind.
    events = report(0, 9, type="departure"), report(1, 4)
    assert spacing(loop_network(), *events) == pytest.approx((1, 2))
