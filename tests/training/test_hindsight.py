from dataclasses import replace

import pytest

from tests.networks import corridor_network, line_network
from training.hindsight import search_holds
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.core.rules import DEFAULT_RULES
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def staged(network, drained=True):
    scenario = prepare_scenario(network)
    day = draw_day(scenario, 0, Conditions(events=("ready",), drained=drained))
    return stage_day(set_stage(scenario), day)


def replayed_y_s(day, holds_s):
    simulation = Simulation(day)
    asked = [simulation.ask(hold_s) is not None for hold_s in (0.0, *holds_s)]
    assert asked == [True] * len(holds_s) + [False]
    return simulation.y_s


@pytest.mark.parametrize("rule", ["none", "welfare"])
def test_the_plan_beats_its_rule_and_gives_that_y_when_it_is_replayed(rule):
    day, rule = staged(corridor_network(stops=8, trips=6)), DEFAULT_RULES[rule]
    plan = search_holds(day, rule)
    assert plan.y_s < Simulation(day).run_rule(rule).y_s
    assert replayed_y_s(day, plan.holds_s) == plan.y_s


def test_a_lone_bus_that_leaves_nobody_behind_is_never_held():
    day = staged(line_network(stops=6, trips=1), drained=False)
    early = replace(day.day.riders, start_s=day.day.riders.start_s - 3600)
    day = stage_day(day.stage, replace(day.day, riders=early))
    assert early.count > 0
    assert set(search_holds(day, DEFAULT_RULES["none"]).holds_s) == {0.0}
