"""The search for a rule's constants, and its shortlist."""

import pytest

from tests.networks import line_network
from training.audit.calibration import Calibration
from training.evaluation.specs import EpisodeSpec, hash_network
from training.simulator.stage import set_stage, stage_day
from training.tuning.search import (
    RANGES,
    SPREAD,
    Candidate,
    Race,
    Search,
    choose,
    mean_objective_s,
    polish,
    run_searches,
    shortlist,
    spread,
)
from unbunch.core.rules import NO_CONTROL, RULE_CONSTANTS, SCHEDULE, Rule
from unbunch.pool import Pool
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def test_it_finds_a_known_optimum():
    def score(rule):
        return (rule.gain - 0.3) ** 2 + ((rule.slack_s + 20) / 100) ** 2

    ranges = RANGES["daganzo"]
    found = polish(min(spread("daganzo", ranges), key=score), score, ranges)
    assert found.gain == pytest.approx(0.3, abs=0.01)
    assert found.slack_s == pytest.approx(-20, abs=1)


def test_every_constant_of_every_rule_is_searched():
    searched = {name: tuple(ranges) for name, ranges in RANGES.items()}
    assert searched | {"none": ()} == RULE_CONSTANTS


def daganzo(gain, change):
    return Candidate("daganzo", {"gain": gain, "slack_s": 0.0, "max_lateness_s": 600.0}, change)


def gains(candidates):
    return [candidate.constants["gain"] for candidate in candidates]


def test_the_best_is_listed_with_near_rivals_that_are_unlike_it():
    changes = {0.1: -0.046, 0.49: -0.0499, 0.5: -0.05, 0.51: -0.0498, 0.7: -0.047, 1.0: -0.02}
    assert gains(shortlist([daganzo(*each) for each in changes.items()], 3)) == [0.5, 0.1, 0.7]


def test_constants_that_hold_alike_are_listed_once():
    tried = [daganzo(0.0, 0.0), daganzo(0.01, 0.0), daganzo(0.9, 0.03)]
    assert gains(shortlist(tried, 6)) == [0.0, 0.9]


def test_sumo_overturns_the_search_where_it_disagrees_but_a_lucky_day_does_not():
    best, rival = daganzo(0.5, -0.05), daganzo(0.3, -0.048)
    lucky = {best.model: -0.03, rival.model: -0.06}
    even = {best.model: -0.04, rival.model: -0.04}
    assert choose([best, rival], sumo=lucky, fast=even) == rival
    assert choose([best, rival], sumo=lucky, fast=lucky) == best


def test_a_race_scores_a_contender_on_every_day_and_a_loser_as_worse():
    scenario = prepare_scenario(line_network())
    days = [stage_day(set_stage(scenario), draw_day(scenario, seed)) for seed in range(6)]
    none, dawdling = Rule(NO_CONTROL), Rule(SCHEDULE, slack_s=60)
    race = Race(days)
    assert race(dawdling) == pytest.approx(mean_objective_s(days, dawdling))
    assert race(none) == pytest.approx(mean_objective_s(days, none))
    days[-1] = None  # Which a loser must not reach.
    assert race(dawdling) > 1.05 * mean_objective_s(days[:-1], none)


def test_only_a_rule_that_is_near_the_best_after_its_spread_is_polished(tmp_path):
    hashed, days = hash_network(line_network()), (EpisodeSpec(0, Conditions()),)
    searches = [Search(hashed, Calibration(), rule, days) for rule in ("daganzo", "schedule")]
    tried = run_searches(searches, tmp_path, Pool(1), most_behind=0.0).values()
    spreads = 2 + 2 * SPREAD, 2 + SPREAD
    (winner, its_spread), (loser, first) = sorted(
        zip(tried, spreads, strict=True),
        key=lambda each: min(one.change for one in each[0][: each[1]]),
    )
    assert len(winner) > its_spread
    assert len(loser) == first
