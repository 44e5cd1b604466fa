"""The study of Dong and Gayah (arXiv:2608.10207) on the campus loops. Run it again to resume."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import typer
from matplotlib.figure import Figure

from training.dqn.learner import CONDITIONS, Run, train_run
from training.dqn.settings import Inputs, Settings
from training.evaluation.episodes import block_specs, plan_jobs, run_episodes
from training.evaluation.specs import Simulator, hash_network
from training.pool import run_jobs
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from training.tuning.search import search_rule
from unbunch.core.rules import Rule
from unbunch.embeddings.cache import BUILT_IN_CACHES, read_cache, write_cache
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.results.measures import Episode, measure
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario

MEASURES = {
    "headway_cv": ("Headway CV", ".3f"),
    "bunching_events": ("Bunching events", ".2f"),
    "wait_s": ("Waiting (s)", ".1f"),
    "y_s": ("Y (s)", ",.0f"),
}
DAGANZO_RANGES = {"gain": (0.0, 4.0), "slack_s": (-60.0, 240.0)}
"""Wider than `tune`'s: for regularity alone, the best slack is long."""
TUNING_DAYS = 20

Model = tuple[str, str | None]
"""A rule or a bundle, and the cache that it is given."""
Results = Mapping[str, Sequence[Sequence[Episode]]]
"""By row of the table, training seed and day."""


def tuned_daganzo(network: Network) -> dict[str, list[Model]]:
    """Once for each measure. Ties, as of days with no bunching, go to the lower Y."""
    scenario = prepare_scenario(network)
    stage, seeds = set_stage(scenario), range(TUNING_SEEDS, TUNING_SEEDS + TUNING_DAYS)
    days = [stage_day(stage, draw_day(scenario, s, CONDITIONS), whole_seconds=True) for s in seeds]

    def score(name: str, rule: Rule) -> float:
        measured = (measure(scenario, Simulation(day).run_rule(rule).trace) for day in days)
        return float(np.mean([getattr(one, name) + 1e-9 * one.y_s for one in measured]))

    rows: dict[str, list[Model]] = {}
    for name, (title, _) in MEASURES.items():
        rule = search_rule("daganzo", partial(score, name), DAGANZO_RANGES)
        model = f"daganzo:gain={rule.gain},slack_s={rule.slack_s}"
        rows[f"Daganzo, tuned for {title.removesuffix(' (s)')}"] = [(model, None)]
    return rows


def shuffled_cache(name: str, seed: int, out: Path) -> str:
    cache, path = read_cache(BUILT_IN_CACHES[name]), out / f"shuffled-{seed}.json"
    ids = np.random.default_rng(seed).permutation(list(cache.stops)).tolist()
    write_cache(path, replace(cache, stops=dict(zip(ids, cache.stops.values(), strict=True))))
    return str(path)


def train(runs: Mapping[str, Sequence[Run]]) -> dict[str, list[Model]]:
    due = [run for row in runs.values() for run in row if not (run.out / "manifest.json").exists()]
    list(run_jobs(train_run, due, "Training"))
    return {name: [(str(run.out), run.embeddings) for run in row] for name, row in runs.items()}


def judge(network: Network, rows: Mapping[str, Sequence[Model]], days: range, out: Path) -> Results:
    hashed, cells = hash_network(network), block_specs(days.start, len(days), [CONDITIONS])
    jobs = [
        job
        for row in rows.values()
        for model, cache in row
        for job in plan_jobs(hashed, Simulator.FAST, [model], cells, embeddings=cache)
    ]
    episodes = iter(run_episodes(jobs, out / "cache", network.name))
    results = {name: [[next(episodes) for _ in days] for _ in row] for name, row in rows.items()}
    print(f"\n| `{network.name}` |", *(f"{title} |" for title, _ in MEASURES.values()), "Held |")
    print("|---" * (len(MEASURES) + 2) + "|")
    for name, seeds in results.items():
        figures = [_figure(seeds, column, form) for column, (_, form) in MEASURES.items()]
        held = 1 - np.mean([day.result["zero_hold_share"] for seed in seeds for day in seed])
        print(f"| {name} |", *(f"{figure} |" for figure in figures), f"{held:.0%} |")
    return results


def _figure(seeds: Sequence[Sequence[Episode]], column: str, form: str) -> str:
    """The mean, with the range over training seeds."""
    means = [np.mean([day.result[column] for day in seed]) for seed in seeds]
    spread = f" ({min(means):{form}} to {max(means):{form}})" if max(means) > min(means) else ""
    return f"{np.mean(means):{form}}{spread}"


def plot_holds(studied: Sequence[tuple[Network, Results]], path: Path) -> None:
    figure = Figure((9, 6.5), layout="constrained")
    for axes, (network, results) in zip(figure.subplots(len(studied)), studied, strict=True):
        stops = [network.stops[stop].name for stop in network.patterns[0].stops[:-1]]
        for shift, name in ((-0.2, "Spacing only"), (0.2, "Semantic")):
            hold_s = np.array([day.hold_s for seed in results[name] for day in seed])
            hold_s = hold_s.reshape(-1, len(stops) + 1)[:, :-1]
            chance = (hold_s > 0).sum(axis=0) / np.isfinite(hold_s).sum(axis=0)
            axes.bar(np.arange(len(stops)) + shift, chance, 0.4, label=name)
        axes.set_xticks(range(len(stops)), stops, rotation=30, ha="right", fontsize=8)
        axes.set(title=network.name, ylabel="Chance of a hold", ylim=(0, 1))
        axes.legend(ncols=2, frameon=False)
    figure.savefig(path, dpi=90)


def plot_transfer(runs: Mapping[str, Sequence[Run]], path: Path) -> None:
    figure = Figure((9, 3), layout="constrained")
    for axes, column in zip(figure.subplots(1, 2), ("headway_cv", "y_s"), strict=True):
        for name, row in runs.items():
            curves = [pl.read_csv(run.out / "curves.csv") for run in row]
            step, values = curves[0]["step"], np.array([curve[column] for curve in curves])
            axes.plot(step, values.mean(axis=0), label=name)
            axes.fill_between(step, values.min(axis=0), values.max(axis=0), alpha=0.2)
        axes.set(xlabel="Days of training on campus-b", title=MEASURES[column][0])
        axes.legend(frameon=False)
    figure.savefig(path, dpi=90)


def main(out: Path = Path("runs/campus"), seeds: int = 3, days: int = 30, first: int = 201) -> None:
    a, b, fresh = load_network("campus-a"), load_network("campus-b"), range(first, first + days)

    def runs(network: Network, label: str, inputs: Inputs = Inputs.SEMANTIC) -> list[Run]:
        folder = out / network.name / label
        return [Run(network, Settings(inputs, n), folder / f"seed-{n}") for n in range(seeds)]

    shuffled = [shuffled_cache(a.name, seed, out) for seed in range(seeds)]
    on_a = train(
        {
            "Spacing only": runs(a, "spacing", Inputs.SPACING),
            "Stop id": runs(a, "stop-id", Inputs.STOP_ID),
            "Semantic": runs(a, "semantic"),
            "Shuffled among stops": [
                replace(run, embeddings=cache)
                for run, cache in zip(runs(a, "shuffled"), shuffled, strict=True)
            ],
        }
    )
    learned = [model for model, _ in on_a["Semantic"]]
    on_a["Semantic, shuffled after training"] = list(zip(learned, shuffled, strict=True))
    cold = runs(b, "semantic")
    warm = [replace(run, warm_start=m) for run, m in zip(runs(b, "warm"), learned, strict=True)]
    spacing = runs(b, "spacing", Inputs.SPACING)
    on_b = train({"Spacing only": spacing, "Semantic": cold, "Semantic, warm start": warm})
    on_b["Semantic, zero-shot"] = on_a["Semantic"]

    plain: dict[str, list[Model]] = {"No control": [("none", None)]}
    others: dict[str, list[Model]] = {f"`{m}`": [(m, None)] for m in ("welfare", "general")}
    studied = [
        (network, judge(network, plain | tuned_daganzo(network) | rows | others, fresh, out))
        for network, rows in ((a, on_a), (b, on_b))
    ]
    plot_holds(studied, out / "holds.png")
    plot_transfer({"Cold start": cold, "Warm start": warm}, out / "transfer.png")


if __name__ == "__main__":
    typer.run(main)
