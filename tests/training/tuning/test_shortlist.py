from training.tuning.choice import choose
from training.tuning.shortlist import Candidate, shortlist


def daganzo(gain, change):
    return Candidate("daganzo", {"gain": gain, "slack_s": 0.0}, change)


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
