"""Searches every hold of a day that is known in advance, to show how much holding could gain.

This is the roll-out algorithm (Bertsekas, Tsitsiklis and Wu, 1997). Each decision in turn tries a
few holds, lets a rule finish the day, and keeps the hold with the lowest Y. So Y never rises, but
one pass finds only a good plan: the best one gains at least as much.
"""

from typing import NamedTuple

from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.core.rules import Rule, rule_hold_s

SHARES = (0.0, 0.5, 1.0)
"""Of the longest hold. The rule's own hold is tried too."""


class BestHolds(NamedTuple):
    holds_s: list[float]
    """One for each observation of `Simulation.ask`."""
    y_s: float


def search_holds(day: StagedDay, rule: Rule) -> BestHolds:
    """Takes time in the square of the day's decisions."""
    simulation, holds_s = Simulation(day), list[float]()
    y_s, hold_s = Simulation(day).run_rule(rule).y_s, 0.0
    while observation := simulation.ask(hold_s):
        hold_s = rule_hold_s(rule, observation)
        for other_s in sorted({share * observation.max_hold_s for share in SHARES} - {hold_s}):
            if (other_y_s := simulation.what_if(other_s, rule).y_s) < y_s:
                y_s, hold_s = other_y_s, other_s
        holds_s.append(hold_s)
    return BestHolds(holds_s, y_s)
