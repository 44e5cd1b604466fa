"""Gets a list of jobs' episodes: from the cache, or else by running them in a pool."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import typer

from training.evaluation.cache import load_episode, save_episode
from training.evaluation.jobs import Job
from training.evaluation.play import play
from training.pool import ALL_CORES, Pool, run_jobs
from unbunch.errors import UnbunchError
from unbunch.results.episode import Episode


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
    for job, episode in run_jobs(play, missing, title, pool):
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
