"""The stages of a fit: tuning, training and the comparison, which resume; then the choice."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from training.audit.calibration import Calibration
from training.evaluation.cache import cache_key, code_digest
from training.evaluation.episodes import (
    behaviour,
    block_specs,
    demand_levels,
    plan_jobs,
    plan_today,
    run_episodes,
)
from training.evaluation.fast import staged_days
from training.evaluation.jobs import Job
from training.evaluation.specs import (
    EpisodeSpec,
    HashedNetwork,
    Simulator,
    hash_network,
    scenario_of,
)
from training.fit.learning import FITTED, STEPS, adapt
from training.fit.savings import best_route_savings
from training.tuning.search import RANGES, Search, run_searches
from unbunch.bundle.store import Bundle
from unbunch.core.network_index import OperatingRules
from unbunch.network.model import Network
from unbunch.policies import ActorPolicy, Policy, load_policy
from unbunch.pool import Pool
from unbunch.results.columns import OBJECTIVE
from unbunch.results.comparison import NO_CONTROL, Comparison, Outcome
from unbunch.results.measures import Episode
from unbunch.results.verdict import standing
from unbunch.scenarios.day import TUNING_SEEDS
from unbunch.scenarios.options import DEMAND_LEVELS
from unbunch.scenarios.scenario import Conditions, Scenario

RULES_TRIED = 100
"""The five searches together run each tuning day about this often."""
TUNING_VISITS = 11e6
TRAINING_VISITS = 16e6
STOP_VISITS = 3e6
"""Simulated stop visits for each stage."""
DENSE_SHARE = 0.4
"""Of those, where most stops are control stops: a day then has twice the decisions to learn from,
and takes twice as long."""
FEWEST_ROUTE_DAYS = 20
"""On fewer, a route that gains would often be left unadvised for lack of evidence."""
START = "general"
NAMES = {FITTED: "the fitted actor", START: "the default actor, general"}


@dataclass(frozen=True)
class Effort:
    """Sized to the network, so that a fit takes minutes and the same seeds every time."""

    tuning_blocks: int
    generations: int
    stop_days: int


def effort_for(scenario: Scenario, factor: float) -> Effort:
    share = 1.0 if scenario.network_index.sparse else DENSE_SHARE

    def count(visits: float, days_each: float, least: int, most: int) -> int:
        affordable = share * visits / (days_each * len(scenario.timetable.run))
        return max(round(factor * min(affordable, most)), least)

    return Effort(
        tuning_blocks=count(TUNING_VISITS, RULES_TRIED * len(DEMAND_LEVELS), 1, 8),
        generations=count(TRAINING_VISITS, 2 * STEPS.days * STEPS.pairs, 1, 140),
        stop_days=count(STOP_VISITS, 12, 6, 30),
    )


@dataclass(frozen=True)
class Stages:
    conditions: Conditions
    effort: Effort
    embeddings: str | None
    cache: Path
    pool: Pool
    rules: OperatingRules = field(default_factory=OperatingRules)

    def specs(self, first_seed: int, blocks: int) -> list[EpisodeSpec]:
        return block_specs(first_seed, blocks, demand_levels(self.conditions, None))

    def tune(self, network: Network) -> Network:
        hashed = hash_network(network, self.rules)
        specs = self.specs(TUNING_SEEDS, self.effort.tuning_blocks)
        searches = [Search(hashed, Calibration(), rule, tuple(specs)) for rule in RANGES]
        tried = run_searches(searches, self.cache, self.pool)
        rules = {rule: tried[rule][0].constants for rule in RANGES}
        return replace(network, holding=replace(network.holding, rules=rules))

    def train(self, network: Network) -> Bundle:
        hashed = hash_network(network, self.rules)
        start = load_policy(START, network, self.embeddings)
        assert isinstance(start, ActorPolicy)
        specs = self.specs(TUNING_SEEDS, self.effort.tuning_blocks)
        days = staged_days(hashed, specs, Calibration(), thin=True)
        key = training_key(hashed, start, specs, self.effort.generations)
        with Progress(console=Console(stderr=True)) as progress:
            task = progress.add_task("Training", total=self.effort.generations)
            return adapt(
                start,
                days,
                self.effort.generations,
                self.cache / key,
                lambda done: progress.update(task, completed=done),
            )

    def routes_without_gain(self, network: Network, fitted: Bundle) -> list[str]:
        """Judged on tuning days, so that the comparison's days have no part in the rules."""
        models = [*RANGES, str(fitted.path.resolve())]
        policies = [load_policy(model, network, self.embeddings) for model in models]
        seeds = range(TUNING_SEEDS, TUNING_SEEDS + max(self.effort.stop_days, FEWEST_ROUTE_DAYS))
        scenario = scenario_of(hash_network(network, self.rules))
        savings = best_route_savings(scenario, policies, seeds, self.conditions)
        return [network.routes[each.route].id for each in savings if not each.helps]

    def compare(
        self, network: Network, fitted: Bundle, simulator: Simulator, specs: Sequence[EpisodeSpec]
    ) -> list[Episode]:
        models = [NO_CONTROL, *RANGES, START, str(fitted.path.resolve())]
        today = plan_today(hash_network(network, self.rules), simulator, specs)
        [episodes] = self.run([self.plan(network, models, simulator, specs) + today], "Episodes")
        return episodes

    def plan(
        self,
        network: Network,
        models: Sequence[str],
        simulator: Simulator,
        specs: Sequence[EpisodeSpec],
    ) -> list[Job]:
        """A model that is given by an absolute path is the fitted actor, and is named so."""
        hashed = hash_network(network, self.rules)
        jobs = plan_jobs(hashed, simulator, models, specs, None, self.embeddings)
        return [
            replace(job, model=FITTED) if Path(job.model).is_absolute() else job for job in jobs
        ]

    def run(self, batches: Sequence[list[Job]], title: str) -> list[list[Episode]]:
        """All together, since starting the workers takes as long as a hundred episodes."""
        episodes = iter(run_episodes(list(chain(*batches)), self.cache, title, self.pool))
        return [list(islice(episodes, len(batch))) for batch in batches]


def training_key(
    hashed: HashedNetwork, start: Policy, tuning: Sequence[EpisodeSpec], generations: int
) -> str:
    """Names the folder of the training stage's checkpoint and bundle."""
    code = code_digest(adapt.__module__, staged_days.__module__)
    days = [(seed, asdict(conditions)) for seed, conditions in tuning]
    return cache_key(code, hashed.key, behaviour(start), days, generations)


def choose(comparison: Comparison) -> tuple[str, str]:
    """The model, and why. A rule is simpler to explain, so an actor must beat it by the test.

    If any model's gain over today's service is confirmed, so is the choice's.
    """
    confirmed = [p.model for p in comparison.against_reference if p.outcome is Outcome.CONFIRMED]
    models = confirmed or [NO_CONTROL, *(pair.model for pair in comparison.against_baseline)]
    ranked = sorted(models, key=lambda model: comparison.means[model][OBJECTIVE.key])
    actors = [model for model in ranked if model in (FITTED, START)]
    if (rule := next((model for model in ranked if model not in actors), None)) is None:
        return actors[0], f"The bundle holds {NAMES[actors[0]]}, since no rule passed the test."
    rival = "no control" if rule == NO_CONTROL else f"the best tuned rule, {rule}"
    for actor in actors:
        if (pair := comparison.pair(actor, rule)).outcome is Outcome.CONFIRMED:
            return actor, f"The bundle holds {NAMES[actor]}, which beat {rival}. {standing(pair)}"
    if rule == NO_CONTROL:
        return rule, "Holding would not help here, so the bundle never holds."
    evidence = standing(comparison.pair(FITTED, rule))
    return rule, f"The bundle holds {rival}, since no actor was clearly ahead of it. {evidence}"
