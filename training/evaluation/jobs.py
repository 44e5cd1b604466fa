"""One episode to be run: its key in the cache, and how a worker runs it."""

import copyreg
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from typing import Any

from training.audit.calibration import Calibration
from training.evaluation.cache import cache_key, code_digest, package_version
from training.evaluation.specs import EpisodeSpec, HashedNetwork, Simulator, scenario_of
from unbunch.bundle.actor import OnnxActor
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Reason
from unbunch.control.events import StopEvent
from unbunch.policies import ActorPolicy, BatchPolicy, Policy
from unbunch.results.measures import Episode, record_episode
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions

_UNUSED_CODE = {
    Simulator.FAST: ("sumo_bridge",),
    Simulator.SUMO: ("training.simulator", "training.evaluation.fast", "training.audit"),
}
"""This module imports both simulators, and an episode runs only one."""


@dataclass(frozen=True)
class Job:
    hashed: HashedNetwork
    simulator: Simulator
    calibration: Calibration
    spec: EpisodeSpec
    model: str
    controlled: bool
    """False for the baseline, in which nobody reads the feed or gives advice."""
    behaviour: str
    policy: Policy = field(compare=False, repr=False)

    @property
    def key(self) -> str:
        """Made of everything that decides the episode, its code included."""
        seed, conditions = self.spec
        if not self.controlled:  # One run serves for every kind of feed.
            conditions = Conditions(conditions.demand, conditions.drained)
        in_sumo = self.simulator is Simulator.SUMO
        return cache_key(
            code_digest(__name__, without=_UNUSED_CODE[self.simulator]),
            self.simulator,
            package_version("libsumo") if in_sumo else asdict(self.calibration),
            self.hashed.key,
            self.behaviour,
            seed,
            asdict(conditions),
        )


def run_episode(job: Job) -> Episode:
    reasons = Counter[Reason]()

    @cache  # The fast simulator needs none for a model that it has compiled.
    def controller() -> Controller:
        return Controller(job.hashed.network, job.policy, limits=job.hashed.rules)

    def advise(events: Sequence[StopEvent]) -> list[Decision]:
        decisions = controller().handle(events)
        reasons.update(decision.reason for decision in decisions)
        return decisions

    # Each simulator is an extra of its own, so neither is imported until it is asked for.
    if job.simulator is Simulator.SUMO:
        from sumo_bridge.episode import run_day

        day = draw_day(scenario_of(job.hashed), *job.spec)
        run = run_day(day, advise if job.controlled else None)
        trace, teleports = run.trace, run.teleports
    else:
        from training.evaluation.fast import episode_day, run_fast

        staged = episode_day(job.hashed, job.spec, job.calibration)
        day, trace, teleports = staged.day, run_fast(staged, job.policy, advise), 0
    fallbacks = reasons[Reason.FALLBACK]
    return record_episode(job.model, day, trace, teleports=teleports, fallbacks=fallbacks)


def _reduce(policy: ActorPolicy) -> tuple[Any, ...]:
    """ONNX Runtime's session cannot be pickled, so a worker opens its own from the bundle."""
    kept = (each.name for each in fields(policy) if each.init and each.name != "actor")
    return _reopen, (type(policy), {name: getattr(policy, name) for name in kept})


def _reopen(kind: type[ActorPolicy], parts: dict[str, Any]) -> ActorPolicy:
    return kind(actor=OnnxActor(parts["bundle"]), **parts)


copyreg.pickle(ActorPolicy, _reduce)
copyreg.pickle(BatchPolicy, _reduce)
