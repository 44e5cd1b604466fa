"""Plans the episodes of a comparison, and gets them from the cache or by running them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from training.audit.calibration import Calibration
from training.evaluation.cache import load_episode, save_episode
from training.evaluation.jobs import Job, run_episode
from training.evaluation.specs import EpisodeSpec, HashedNetwork, Simulator, hash_network
from unbunch.errors import ModelError, UnbunchError
from unbunch.policies import Policy, load_policy
from unbunch.pool import ALL_CORES, Pool, run_jobs
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.measures import Episode
from unbunch.results.today import TODAY, todays_rules
from unbunch.scenarios.day import TUNING_SEEDS
from unbunch.scenarios.options import DEMAND_LEVELS
from unbunch.scenarios.scenario import Conditions

_GROUP = re.compile(r"(\w[\w .-]*)=(.*)", re.DOTALL)


def demand_levels(conditions: Conditions, demands: Sequence[float] | None) -> list[Conditions]:
    return [replace(conditions, demand=demand) for demand in sorted(set(demands or DEMAND_LEVELS))]


def block_specs(first_seed: int, blocks: int, levels: Sequence[Conditions]) -> list[EpisodeSpec]:
    return [EpisodeSpec(first_seed + block, level) for block in range(blocks) for level in levels]


def tuning_specs(days: int, levels: Sequence[Conditions]) -> list[EpisodeSpec]:
    """Where days are slow to run, each has a seed of its own and the demand levels take turns."""
    return [EpisodeSpec(TUNING_SEEDS + day, levels[day % len(levels)]) for day in range(days)]


def require_fresh(specs: Sequence[EpisodeSpec]) -> None:
    if (seed := max(spec.seed for spec in specs)) >= TUNING_SEEDS:
        raise UnbunchError(
            f"seed {seed} may have shaped the models, as may any from {TUNING_SEEDS} up: "
            "confirm on lower seeds, or mark this run with --trial"
        )


# A label has no colon or slash, which tells it from `welfare:gain=1` and from `runs/seed=1`.


@dataclass(frozen=True)
class ModelSet:
    models: tuple[str, ...]
    """Each once, the baseline first, and without today's service, which has its own rules."""
    groups: dict[str, tuple[str, ...]]
    """By label: the training seeds of one learner."""


def read_model_set(named: Sequence[str]) -> ModelSet:
    """Each of `named` is a model, or a group as in `h2o=runs/a+runs/b`."""
    models, groups = [NO_CONTROL], dict[str, tuple[str, ...]]()
    for name in named:
        if not (group := _GROUP.fullmatch(name)):
            models += [name] * (name != TODAY)
            continue
        label, members = group[1], tuple(group[2].split("+"))
        if not all(members) or len(set(members)) < len(members) or {NO_CONTROL, TODAY} & {*members}:
            raise ModelError(
                f"{name!r} must name different models, as in LABEL=A+B, and not {NO_CONTROL} "
                f"or {TODAY}"
            )
        if groups.setdefault(label, members) != members:
            raise ModelError(f"two groups have the label {label!r}")
        models += members
    if taken := groups.keys() & {*models, TODAY}:
        raise ModelError(f"{min(taken)!r} is both a group's label and a model")
    return ModelSet(tuple(dict.fromkeys(models)), groups)


def behaviour(policy: Policy) -> str:
    """The same for two models that give the same holds, whatever they are called."""
    described = policy.describe()
    ignored = ("model",) if described["kind"] == "rule" else ("model", "name", "training")
    return json.dumps({k: v for k, v in described.items() if k not in ignored}, sort_keys=True)


def plan_jobs(
    hashed: HashedNetwork,
    simulator: Simulator,
    models: Sequence[str],
    specs: Sequence[EpisodeSpec],
    calibration: Calibration | None = None,
    embeddings: str | None = None,
) -> list[Job]:
    """Every model on every day. Each is loaded here, so that a worker opens no file."""
    policies = {model: load_policy(model, hashed.network, embeddings) for model in models}
    calibration = calibration or Calibration()
    behaviours = {model: behaviour(policy) for model, policy in policies.items()}
    return [
        Job(
            hashed,
            simulator,
            calibration,
            spec,
            model,
            controlled=model != NO_CONTROL,
            behaviour=behaviours[model],
            policy=policy,
        )
        for spec in specs
        for model, policy in policies.items()
    ]


def plan_today(
    hashed: HashedNetwork,
    simulator: Simulator,
    specs: Sequence[EpisodeSpec],
    calibration: Calibration | None = None,
) -> list[Job]:
    """Where there are no operating rules, these have the keys of no control's jobs."""
    street = hash_network(hashed.network, todays_rules(hashed.rules))
    jobs = plan_jobs(street, simulator, [NO_CONTROL], specs, calibration)
    return [replace(job, model=TODAY) for job in jobs]


def run_episodes(
    jobs: Sequence[Job], cache: Path, title: str, pool: Pool = ALL_CORES
) -> list[Episode]:
    """In the order of the jobs, each under its job's name for the model."""
    make_folder(cache)
    distinct = {job.key: job for job in jobs}
    episodes = {key: found for key in distinct if (found := load_episode(cache, key))}
    if episodes:
        typer.echo(f"{title}: {len(episodes)} of {len(distinct)} episodes were cached", err=True)
    missing = [job for key, job in distinct.items() if key not in episodes]
    for job, episode in run_jobs(run_episode, missing, title, pool):
        episodes[job.key] = episode
        # The fallback rule's constants had a part in such an episode, and are not in its key.
        if not episode.result["fallbacks"]:
            save_episode(cache, job.key, episode)
    named = [_named(episodes[job.key], job.model) for job in jobs]
    for warning in cautions(named):
        typer.echo(f"Warning: {warning}", err=True)
    return named


def cautions(episodes: Sequence[Episode]) -> list[str]:
    """What happened in the runs that makes their figures less than they seem."""
    causes = {
        "teleports": "SUMO teleported a stuck vehicle",
        "fallbacks": "an actor failed and the welfare rule answered for it",
    }
    return [
        f"{cause} {sum(counts):,} times, in {len(counts)} of {len(episodes)} episodes"
        for name, cause in causes.items()
        if (counts := [episode.result[name] for episode in episodes if episode.result[name]])
    ]


def make_folder(folder: Path) -> None:
    """Before the runs, so that a wrong path does not come to light after an hour of them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UnbunchError(f"cannot make the folder {folder}: {error.strerror}") from None


def _named(episode: Episode, model: str) -> Episode:
    return replace(episode, result=episode.result | {"model": model})
