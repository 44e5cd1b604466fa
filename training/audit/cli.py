"""`unbunch audit`, and its tables in the terminal."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from training.audit.agreement import AuditCheck, audit_checks, fit_calibration
from training.audit.calibration import Calibration, write_calibration
from training.evaluation.episodes import (
    block_specs,
    demand_levels,
    make_folder,
    plan_jobs,
    read_model_set,
    run_episodes,
    tuning_specs,
)
from training.evaluation.fast import staged_days
from training.evaluation.specs import Simulator, hash_as_published
from training.options import Cache, FirstSeed, RayAddress, Workers
from training.tuning.search import RANGES
from unbunch.errors import ModelError, UnbunchError
from unbunch.files import write_atomically
from unbunch.network.store import load_network
from unbunch.pool import Pool
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.statistics import CONFIDENCE
from unbunch.scenarios import options
from unbunch.terminal import printable

FORMAT_VERSION = 1
POLICIES = (*RANGES, "general", "general:paper")

app = typer.Typer()


@app.command()
def audit(
    scenario: options.ScenarioName,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the results.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help=f"A holding policy. Repeat for several. Default: {', '.join(POLICIES)}."),
    ] = None,
    blocks: Annotated[int, typer.Option(min=2, max=1000, help="Days to simulate.")] = 10,
    first_seed: FirstSeed = 1,
    calibration_days: Annotated[int, typer.Option(min=1, max=1000, help="SUMO days to fit.")] = 3,
    demand: options.Demands = None,
    drained: options.Drained = False,
    cache: Cache = None,
    workers: Workers = None,
    ray: RayAddress = None,
) -> None:
    """Calibrate the fast simulator on SUMO, then compare them on other seeds.

    Exits with 1 if either audit fails. Run it again to resume.
    """
    levels = demand_levels(options.conditions_from(drained=drained), demand)
    fitting, specs = tuning_specs(calibration_days, levels), block_specs(first_seed, blocks, levels)
    if both := {spec.seed for spec in fitting} & {spec.seed for spec in specs}:
        raise UnbunchError(f"seed {min(both)} is used to calibrate: choose another --first-seed")
    models = read_model_set(model or POLICIES).models
    if models == (NO_CONTROL,):
        raise ModelError(f"the second audit needs a --model that is not {NO_CONTROL}")
    hashed, cache = hash_as_published(load_network(scenario)), cache or out / "cache"
    jobs = plan_jobs(hashed, Simulator.SUMO, models, specs)
    days = staged_days(hashed, fitting, Calibration())
    make_folder(out)

    unheld, pool = plan_jobs(hashed, Simulator.SUMO, [NO_CONTROL], fitting), Pool(workers, ray)
    calibration = fit_calibration(days, run_episodes(unheld, cache, "Calibration", pool))
    twins = [replace(job, simulator=Simulator.FAST, calibration=calibration) for job in jobs]
    sumo = [episode.result for episode in run_episodes(jobs, cache, "SUMO", pool)]
    fast = [episode.result for episode in run_episodes(twins, cache, "Fast simulator", pool)]
    checks = audit_checks(sumo, fast)
    record = {
        "format_version": FORMAT_VERSION,
        "scenario": hashed.network.name,
        "passed": all(check.passed for check in checks),
        "drained": drained,
        "calibration": asdict(calibration),
        "calibration_seeds": [spec.seed for spec in fitting],
        "checks": [asdict(check) | {"passed": check.passed} for check in checks],
        "episodes": {"sumo": sumo, "fast": fast},
    }
    write_calibration(out / "calibration.json", calibration)
    write_atomically(out / "audit.json", json.dumps(record, indent=2) + "\n")
    _print_audit(calibration, checks)
    typer.echo(f"Wrote {out / 'audit.json'} and {out / 'calibration.json'}")
    if not record["passed"]:
        raise typer.Exit(1)


def _print_audit(calibration: Calibration, checks: Sequence[AuditCheck]) -> None:
    console = Console(highlight=False)
    constants = " ".join(f"{name}={value:g}" for name, value in asdict(calibration).items())
    console.print(f"Calibration: {constants}")
    audits = {
        "No control": [check for check in checks if check.model == NO_CONTROL],
        "Holding policies": [check for check in checks if check.model != NO_CONTROL],
    }
    for title, part in audits.items():
        console.print(_table(f"{title}: the fast simulator less SUMO", part))
    for title, part in audits.items():
        within = sum(check.passed for check in part)
        verdict = "passed" if within == len(part) else "FAILED"
        console.print(f"{title}: {verdict}, {within} of {len(part)} intervals within tolerance")


def _table(title: str, checks: Sequence[AuditCheck]) -> Table:
    names = ("Measure", f"{CONFIDENCE:.0%} interval", "Tolerance", "")
    columns = (Column(name, no_wrap=True) for name in names)
    table = Table(Column("Model", overflow="fold"), *columns, title=title, box=box.SIMPLE)
    for check in checks:
        form, short = ("+.2%", ".0%") if check.relative else ("+.4f", ".2f")
        table.add_row(
            Text(printable(check.model)),
            check.measure,
            f"{check.low:{form}} to {check.high:{form}}",
            f"±{check.tolerance:{short}}",
            "ok" if check.passed else "[bold red]FAILED",
        )
    return table
