"""Sizes each stage to the network, so that a fit takes minutes and the same seeds every time."""

from dataclasses import dataclass

from unbunch.scenarios.options import DEMAND_LEVELS
from unbunch.scenarios.scenario import Scenario

RULES_TRIED = 600
"""About how many sets of constants the five searches score."""
TUNING_VISITS = 100e6
TRAINING_VISITS = 150e6
STOP_VISITS = 10e6
"""Simulated stop visits for each stage. A core runs about 0.7 million a second."""
DAYS, PAIRS = 8, 8
"""In each generation of training."""


@dataclass(frozen=True)
class Effort:
    tuning_blocks: int
    generations: int
    stop_days: int


def effort_for(scenario: Scenario, factor: float) -> Effort:
    def count(visits: float, days_each: float, least: int, most: int) -> int:
        affordable = visits / (days_each * len(scenario.timetable.run))
        return max(round(factor * min(affordable, most)), least)

    return Effort(
        tuning_blocks=count(TUNING_VISITS, RULES_TRIED * len(DEMAND_LEVELS), 1, 20),
        generations=count(TRAINING_VISITS, 2 * DAYS * PAIRS, 1, 400),
        stop_days=count(STOP_VISITS, 15, 6, 120),
    )
