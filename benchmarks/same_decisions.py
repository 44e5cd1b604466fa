"""Checks that a change of code changes no decision.

`record` stores the events of a `city` day and of the Chicago replay, with the decisions that
several models give them, with and without limits. `compare` sends the same events again.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch import Controller, StopEvent, import_gtfs, load_network
from unbunch.network.store import save_network
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.visits.records import read_stop_visits
from unbunch.visits.replay import recorded_events

LIMITS = """[defaults]
max_stop_hold_s = 40
max_trip_hold_s = 150
max_lateness_s = 400
min_layover_s = 120
hours = ["06:30-09:00"]
"""
MODELS = {
    "city": ("general", "general:paper", "welfare", "benchmarks/h2o/seed-0"),
    "chicago": ("general",),
}
COMPARED = ("status", "reason", "hold_s", "depart_at", "proposal_s", "calibrated_s", "reserve")
TOLERANCE_S = 1e-4
"""An actor computes in single precision."""

app = typer.Typer()


def decide(folder: Path) -> Iterator[tuple[Path, list[list[object]]]]:
    with TemporaryDirectory() as scratch:
        limits = Path(scratch, "limits.toml")
        limits.write_text(LIMITS)
        for name, models in MODELS.items():
            rows = json.loads((folder / f"{name}-events.json").read_text())
            events = [
                StopEvent(**row | {"service_date": date.fromisoformat(row["service_date"])})
                for row in rows
            ]
            network = "city" if name == "city" else folder / "chicago.json"
            limited = (models[0], limits), (models[0], "street")
            for model, file in [*((model, None) for model in models), *limited]:
                decisions = Controller(network, model, limits=file).handle(events)
                words = name, Path(model).name, Path(file or "unlimited").stem
                path = folder / f"{'-'.join(words)}.json"
                yield path, [[getattr(each, field) for field in COMPARED] for each in decisions]


def same(before: object, now: object) -> bool:
    if isinstance(before, float) and isinstance(now, float):
        return abs(before - now) < TOLERANCE_S
    return before == now


@app.command()
def record(folder: Path, chicago: Path) -> None:
    """CHICAGO holds gtfs.zip and stop_visits.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    scenario, city = prepare_scenario(load_network("city")), list[dict[str, object]]()
    controller = Controller(scenario.network, "general")

    def advise(events):
        city.extend(map(asdict, events))
        return controller.handle(events)

    Simulation(stage_day(set_stage(scenario), draw_day(scenario, 1))).run_feed(advise)
    save_network(import_gtfs(chicago / "gtfs.zip"), folder / "chicago.json")
    recorded, _ = read_stop_visits(chicago / "stop_visits.csv", "America/Chicago")
    visits = recorded_events(recorded).drop("mid_route")
    for name, events in {"city": city, "chicago": visits.to_dicts()}.items():
        (folder / f"{name}-events.json").write_text(json.dumps(events, default=str))
    for path, decisions in decide(folder):
        path.write_text(json.dumps(decisions))


@app.command()
def compare(folder: Path) -> None:
    """Exits with 1 if any decision differs."""
    differing = 0
    for path, decisions in decide(folder):
        pairs = zip(json.loads(path.read_text()), decisions, strict=True)
        changed = [(before, now) for before, now in pairs if not all(map(same, before, now))]
        print(f"{path.stem}: {len(changed):,} of {len(decisions):,} differ", *changed[:1])
        differing += len(changed)
    raise typer.Exit(int(differing > 0))


if __name__ == "__main__":
    app()
