"""The long stages of a fit: tuning, training and the comparison. Each resumes where it stopped."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from training.audit.calibration import Calibration
from training.evaluation.days import Cell, block_cells, demand_levels
from training.evaluation.episodes import run_episodes
from training.evaluation.fast import staged_cells
from training.evaluation.jobs import Simulator, cache_key, ground_of, plan_jobs, scenario_of
from training.evaluation.models import behaviour
from training.fit.effort import Effort
from training.fit.learning import FITTED, adapt
from training.pool import Pool
from training.tuning.search import RANGES
from training.tuning.shortlist import Search, run_searches, shortlist
from unbunch.bundle.store import Bundle
from unbunch.network.model import Network
from unbunch.policies import ActorPolicy, load_policy
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.episode import Episode
from unbunch.scenarios.scenario import Conditions
from unbunch.scenarios.seeds import TUNING_SEEDS

START = "general"


@dataclass(frozen=True)
class Stages:
    conditions: Conditions
    effort: Effort
    embeddings: str | None
    cache: Path
    pool: Pool

    def cells(self, first_seed: int, blocks: int) -> list[Cell]:
        return block_cells(first_seed, blocks, demand_levels(self.conditions, None))

    def tune(self, network: Network) -> Network:
        ground, cells = ground_of(network), self.cells(TUNING_SEEDS, self.effort.tuning_blocks)
        searches = [Search(ground, Calibration(), rule, tuple(cells)) for rule in RANGES]
        tried = run_searches(searches, self.cache, self.pool)
        rules = {rule: shortlist(tried[rule], 1)[0].constants for rule in RANGES}
        return replace(network, holding=replace(network.holding, rules=rules))

    def train(self, network: Network) -> Bundle:
        ground, start = ground_of(network), load_policy(START, network, self.embeddings)
        assert isinstance(start, ActorPolicy)
        cells = self.cells(TUNING_SEEDS, self.effort.tuning_blocks)
        if scenario_of(ground).demand_tail_s:  # Riders who come after the last bus need a reserve.
            cells += [Cell(seed, replace(level, drained=False)) for seed, level in cells]
        days = staged_cells(ground, cells, Calibration())
        key = cache_key(
            ground.digest, behaviour(start), asdict(self.conditions), asdict(self.effort)
        )
        with Progress(console=Console(stderr=True)) as progress:
            task = progress.add_task("Training", total=self.effort.generations)
            return adapt(
                start,
                days,
                self.effort.generations,
                self.cache / key,
                lambda done, _: progress.update(task, completed=done),
            )

    def compare(
        self, network: Network, fitted: Bundle, simulator: Simulator, cells: Sequence[Cell]
    ) -> list[Episode]:
        models = [NO_CONTROL, *RANGES, START, path := str(fitted.path.resolve())]
        jobs = plan_jobs(ground_of(network), simulator, models, cells, None, self.embeddings)
        return [
            replace(each, result=each.result | {"model": FITTED})
            if each.result["model"] == path
            else each
            for each in run_episodes(jobs, self.cache, "Episodes", self.pool)
        ]
