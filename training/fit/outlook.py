"""What a fit says before its long stages: a first estimate of the gain, and the time left."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from training.audit.calibration import Calibration
from training.evaluation.fast import run_fast, staged_days
from training.evaluation.specs import EpisodeSpec, hash_network
from training.fit.learning import STEPS
from training.fit.places import PLACES
from training.fit.savings import STOPS_TRIED
from training.fit.stages import RULES_TRIED, START, Stages
from training.tuning.search import RANGES
from unbunch.network.model import Network
from unbunch.policies import load_policy
from unbunch.pool.local import cores
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.measures import record_episode
from unbunch.results.today import todays_rules
from unbunch.scenarios.day import TUNING_SEEDS

TUNING, TRAINING, COMPARING = "Tuning the rules", "Training the actor", "Comparing"
MOST_BLOCKS = 5


@dataclass(frozen=True)
class Outlook:
    days: int
    change: float
    """In the objective with the default model, as a share of today's."""
    wait_s: tuple[float, float]
    """Today, and with that model."""
    stage_s: dict[str, float]
    """How long each stage should take if it does not stop early, in their order."""

    def first_estimate(self) -> str:
        before, after = (each / 60 for each in self.wait_s)
        return (
            f"First estimate, from {self.days} simulated days with the default model: the mean "
            f"wait goes from today's {before:z.1f} min to {after:z.1f}, and the objective changes "
            f"by {self.change:+z.1%}."
        )

    def beginning(self, stage: str) -> str:
        later = list(self.stage_s.values())[list(self.stage_s).index(stage) :]
        return f"{stage}. Up to about {math.ceil(sum(later) / 60)} min left in the fast simulator."


def look_ahead(stages: Stages, network: Network, compared: Sequence[EpisodeSpec]) -> Outlook:
    """It runs in this process, so the simulator is compiled once, before any worker needs it."""
    effort = stages.effort
    specs = stages.specs(TUNING_SEEDS, min(effort.tuning_blocks, MOST_BLOCKS))
    found, taken_s = [], []
    for model, rules in ((NO_CONTROL, todays_rules(stages.rules)), (START, stages.rules)):
        policy = load_policy(model, network, stages.embeddings)
        for day in staged_days(hash_network(network, rules), specs, Calibration()):
            started = time.perf_counter()
            trace = run_fast(day, policy)
            taken_s.append(time.perf_counter() - started)
            result = record_episode(model, day.day, trace).result
            found.append((result["objective"], result["wait_s"]))
    score_s, wait_s = np.reshape(found, (2, len(specs), 2)).mean(axis=1).T.tolist()

    days_to_run = {
        TUNING: RULES_TRIED * len(stages.specs(0, effort.tuning_blocks)),
        TRAINING: effort.generations * STEPS.days * (2 * STEPS.pairs + 1),
        # An episode has every event, and is measured and stored: it takes twice as long.
        COMPARING: 2 * (len(RANGES) + 5 + len(PLACES)) * len(compared)
        + 2 * (len(RANGES) + STOPS_TRIED + 5) * effort.stop_days,
    }
    day_s = median(taken_s) / (stages.pool.workers or cores())
    return Outlook(
        days=len(specs),
        change=score_s[1] / score_s[0] - 1.0 if score_s[0] else 0.0,
        wait_s=(wait_s[0], wait_s[1]),
        stage_s={stage: count * day_s for stage, count in days_to_run.items()},
    )
