"""The study of Dong and Gayah (arXiv:2608.10207) on the campus loops. Run it again to resume."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import typer
from matplotlib.figure import Figure

from training.audit.calibration import Calibration
from training.dqn.learner import CONDITIONS, DqnRun, train_run
from training.dqn.settings import PRESETS, Preset, StopInputs
from training.evaluation.episodes import block_specs, plan_jobs
from training.evaluation.fast import staged_days
from training.evaluation.jobs import run_episode
from training.evaluation.specs import (
    HashedNetwork,
    Simulator,
    hash_as_published,
    hash_network,
    scenario_of,
)
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from training.tuning.search import search_rule
from unbunch.core.rules import Rule
from unbunch.embeddings.cache import BUILT_IN_CACHES, read_cache, write_cache
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.policies import rule_name
from unbunch.results.measures import Episode, measure
from unbunch.scenarios.day import TUNING_SEEDS

MEASURES = {
    "headway_cv": ("Headway CV", ".3f"),
    "bunching_events": ("Bunching events", ".2f"),
    "wait_s": ("Waiting (s)", ".1f"),
    "y_s": ("Y (s)", ",.0f"),
}
RANGES = {
    "daganzo": {"gain": (0.0, 4.0), "slack_s": (-60.0, 240.0)},
    "two-way": {"gain": (0.0, 6.0), "threshold_s": (-90.0, 60.0)},
}
"""Wider than `tune`'s: for regularity alone, the best slack is long."""
TUNING_DAYS = 10
PAPER = "`--preset paper`"

Model = tuple[str, str | None]
"""A rule or a bundle, and the cache that it is given."""


def rules(hashed: HashedNetwork) -> dict[str, list[Model]]:
    """No control, three Daganzo rules, and two that also look behind."""
    specs = block_specs(TUNING_SEEDS, TUNING_DAYS, [CONDITIONS])
    scenario, days = scenario_of(hashed), staged_days(hashed, specs, Calibration())

    def tuned(name: str, **fixed: float) -> str:
        def headway_cv(day: StagedDay, rule: Rule) -> float:
            trace = Simulation(day).run_rule(replace(rule, **fixed)).trace
            return measure(scenario, trace).headway_cv

        best, _ = search_rule(name, days, headway_cv, RANGES[name])[0]
        return rule_name(name, {each: getattr(best, each) for each in RANGES[name]} | fixed)

    models = {
        "No control": "none",
        "Daganzo, no slack": tuned("daganzo", slack_s=0.0),
        "Daganzo, built in": "daganzo",
        "Daganzo, tuned for CV": tuned("daganzo"),
        "`two-way`, tuned for CV": tuned("two-way"),
        "`welfare`": "welfare",
    }
    print(f"\n{models}")
    return {name: [(model, None)] for name, model in models.items()}


def shuffled_cache(name: str, seed: int, out: Path) -> str:
    cache, path = read_cache(BUILT_IN_CACHES[name]), out / f"shuffled-{seed}.json"
    ids = np.random.default_rng(seed).permutation(list(cache.stops)).tolist()
    write_cache(path, replace(cache, stops=dict(zip(ids, cache.stops.values(), strict=True))))
    return str(path)


def plan_runs(seed: int, out: Path) -> dict[tuple[str, str], DqnRun]:
    """By loop and row of the table. A warm start comes after the run that it starts from."""
    a, b = load_network("campus-a"), load_network("campus-b")

    def run(network: Network, label: str, preset: Preset = Preset.TIME) -> DqnRun:
        inputs = StopInputs(label) if label in list(StopInputs) else StopInputs.SEMANTIC
        settings = replace(PRESETS[preset], inputs=inputs, seed=seed)
        return DqnRun(network, settings, out / network.name / label / f"seed-{seed}")

    semantic, shuffled = run(a, "semantic"), shuffled_cache(a.name, seed, out)
    return {
        (a.name, "Spacing only"): run(a, "spacing"),
        (a.name, "Stop id"): run(a, "stop-id"),
        (a.name, "Semantic"): semantic,
        (a.name, "Shuffled among stops"): replace(run(a, "shuffled"), embeddings=shuffled),
        (a.name, PAPER): run(a, "paper", Preset.PAPER),
        (b.name, "Semantic"): run(b, "semantic"),
        (b.name, "Warm start"): replace(run(b, "warm"), warm_start=str(semantic.out)),
    }


def train(seeds: int, out: Path) -> dict[tuple[str, str], list[DqnRun]]:
    rows = defaultdict(list)
    for seed in range(seeds):
        for row, run in plan_runs(seed, out).items():
            if not (run.out / "manifest.json").exists():
                train_run(run)
            rows[row].append(run)
    return rows


def judge(hashed: HashedNetwork, rows: Mapping[str, Sequence[Model]], days: range) -> None:
    specs = block_specs(days.start, len(days), [CONDITIONS])

    def episodes(model: str, cache: str | None) -> list[Episode]:
        jobs = plan_jobs(hashed, Simulator.FAST, [model], specs, embeddings=cache)
        return list(map(run_episode, jobs))

    network, every = hashed.network, rules(hashed) | dict(rows)
    results = {name: [episodes(*model) for model in row] for name, row in every.items()}
    print(
        f"\n| `{network.name}` |",
        *(f"{title} |" for title, _ in MEASURES.values()),
        "Median CV | Held |",
    )
    print("|---" * (len(MEASURES) + 3) + "|")
    for name, seeds in results.items():
        figures = [_figure(seeds, column, form) for column, (_, form) in MEASURES.items()]
        held = 1 - np.mean([day.result["zero_hold_share"] for seed in seeds for day in seed])
        median = np.median([day.result["headway_cv"] for seed in seeds for day in seed])
        print(f"| {name} |", *(f"{each} |" for each in figures), f"{median:.3f} | {held:.0%} |")


def _figure(seeds: Sequence[Sequence[Episode]], column: str, form: str) -> str:
    """The mean, with the range over training seeds."""
    means = [np.mean([day.result[column] for day in seed]) for seed in seeds]
    spread = f" ({min(means):{form}} to {max(means):{form}})" if max(means) > min(means) else ""
    return f"{np.mean(means):{form}}{spread}"


def plot_transfer(runs: Mapping[str, Sequence[DqnRun]], path: Path) -> None:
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


def main(
    out: Path = Path("runs/campus"), seeds: int = 3, days: int = 20, first: int = 3101
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    runs, fresh = train(seeds, out), range(first, first + days)
    runs["campus-b", "Zero-shot"] = runs["campus-a", "Semantic"]
    shipped: dict[str, list[Model]] = {"`dqn-campus`": [("dqn-campus", None)]}
    for name in ("campus-a", "campus-b"):
        network = load_network(name)
        rows = {
            row: [(str(run.out), run.embeddings) for run in own]
            for (loop, row), own in runs.items()
            if loop == name
        }
        paper = rows.pop(PAPER, None)
        judge(hash_network(network), shipped | rows, fresh)
        if paper:
            print("\nWith --limits published:")
            judge(hash_as_published(network), shipped | {PAPER: paper}, fresh)
    cold, warm = runs["campus-b", "Semantic"], runs["campus-b", "Warm start"]
    plot_transfer({"Cold start": cold, "Warm start": warm}, out / "transfer.png")


if __name__ == "__main__":
    typer.run(main)
