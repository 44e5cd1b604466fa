"""`unbunch demo`: one simulated day as the street runs today, and again with the live service."""

import math
import multiprocessing
import shlex
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from training.audit.calibration import Calibration
from training.evaluation.specs import Simulator, hash_network
from unbunch.cli import what_to_install
from unbunch.client import ServiceClient
from unbunch.control.controller import Controller
from unbunch.control.decisions import Advisor, Decision
from unbunch.control.events import StopEvent
from unbunch.errors import ModelError, ServiceError
from unbunch.launch import running_service
from unbunch.network.built_in import BUILT_IN
from unbunch.network.store import load_network
from unbunch.policies import load_policy
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.measures import Episode, record_episode
from unbunch.results.report import REPORT_FILE, write_results
from unbunch.results.summary import PARTIAL_COMPLIANCE, print_summary
from unbunch.results.today import TODAY, todays_rules
from unbunch.results.verdict import print_comparison
from unbunch.scenarios import options
from unbunch.scenarios.day import Day, draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario
from unbunch.scenarios.watching import open_browser, paced

DEMO_SEED = 20_000
"""Fixed before any model ran on it, so the demo's day is not a flattering pick."""
CONDITIONS = Conditions(drained=True)
"""So that late last buses cannot pass for a gain."""
WATCH_SPEED = 30

app = typer.Typer(add_completion=False)


@app.command("demo")
def run_demo(
    scenario: Annotated[str, typer.Option(help="A built-in scenario or a network file.")] = "city",
    model: Annotated[str, typer.Option(help="The bundle or rule to serve.")] = "general",
    seed: Annotated[int, typer.Option(min=0, help="Draws the riders and delays.")] = DEMO_SEED,
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("runs/demo"),
    watch: Annotated[
        bool, typer.Option("--watch", help="Open the console, and slow the day down to follow it.")
    ] = False,
    speed: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=100_000,
            show_default=str(WATCH_SPEED),
            help="With --watch: simulated seconds in each real one.",
        ),
    ] = None,
    limits: options.Limits = None,
    simulator: Annotated[
        Simulator | None, typer.Option(help="Default: SUMO, if this machine can run it.")
    ] = None,
) -> None:
    """Start the service, simulate one day with and without it, and compare the two.

    A built-in scenario runs under --limits street unless you name others.
    """
    if model in (NO_CONTROL, TODAY):
        raise ModelError(f"the demo compares a model with {model}: name another with --model")
    if speed is not None and not watch:
        raise typer.BadParameter("it sets the pace of --watch: add that", param_hint="--speed")
    if limits is None and scenario in BUILT_IN:  # A network file may have control stops of its own.
        limits = "street"
    simulator = _simulator_at_hand(simulator)
    in_sumo = simulator is Simulator.SUMO
    run, where = (_in_sumo, "SUMO") if in_sumo else (_in_fast_simulator, "the fast simulator")
    network = load_network(scenario)
    day = draw_day(prepare_scenario(network, options.rules_from(limits, network)), seed, CONDITIONS)
    trips = len(day.scenario.timetable.start_s)
    under = f", under the limits of {limits}" if limits else ""
    typer.echo(f"One day in {where}: {trips:,} trips and {day.riders.count:,} riders{under}.")
    partial = draw_day(day.scenario, seed, replace(CONDITIONS, compliance=PARTIAL_COMPLIANCE))
    today = draw_day(prepare_scenario(network, todays_rules(day.scenario.rules)), seed, CONDITIONS)

    terminal = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with (
        # libsumo runs one simulation in a process, and a fork would copy this one's threads.
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as workers,
        Progress(*columns, console=terminal, redirect_stdout=sys.stdout.isatty()) as progress,
    ):
        task = progress.add_task("Starting the service", total=None)
        with running_service(scenario, model, limits=limits) as url, ServiceClient(url) as client:
            progress.update(task, total=1, completed=1)
            days, models = (partial, day, today), (model, NO_CONTROL, TODAY)
            # The fast simulator runs these in a moment, once this process has compiled it.
            others = workers.map(run, models, days) if in_sumo else map(run, models, days)
            advise: Advisor = client.handle
            if watch:
                advise = _watched(advise, url, day, speed or WATCH_SPEED)
            task = progress.add_task("Buses held by the service", total=1.0)
            held = run(model, day, _showing_progress(advise, day, progress, task))
            progress.update(task, completed=1.0)
        title = f"The same day with no advice, and at {PARTIAL_COMPLIANCE:.0%} compliance"
        task = progress.add_task(title, total=None)
        partly_followed, unheld, as_today = others
        progress.update(task, total=1, completed=1)

    comparison = write_results(
        out,
        day.scenario,
        [unheld, held, as_today],
        simulator=simulator,
        conditions=CONDITIONS,
        limits=limits,
        partly_followed=[partly_followed],
    )
    print_summary(comparison)
    print_comparison(comparison)
    typer.echo(f"\nReport: {(out / REPORT_FILE).resolve().as_uri()}")
    typer.echo("For evidence, compare ten days at three demand levels:")
    typer.echo(f"  {evidence_command(scenario, model, limits, simulator)}")


def evidence_command(scenario: str, model: str, limits: str | None, simulator: Simulator) -> str:
    """It names the interpreter, because `make demo` does not put `unbunch` on the PATH."""
    words = [sys.executable, "-m", "unbunch", "evaluate", scenario, "--simulator", simulator]
    words += ["--model", NO_CONTROL, "--model", model, "--blocks", "10", "--first-seed", "1"]
    words += ["--demand", "0.75", "--demand", "1", "--demand", "1.25", "--drained"]
    words += ["--limits", limits] if limits else []
    return shlex.join([*words, "--out", "runs/evidence"])


def _simulator_at_hand(wanted: Simulator | None) -> Simulator:
    """Each is an extra of its own, and SUMO needs system libraries too."""
    if wanted is not Simulator.FAST:
        try:
            import_module("sumo_bridge.episode")
        except ImportError as error:
            advice = what_to_install(error, "demo")
            if wanted or not advice or not find_spec("numba"):
                raise
            typer.echo(f"Using the fast simulator, because {advice}", err=True)
        else:
            return Simulator.SUMO
    import_module("training.evaluation.fast")
    return Simulator.FAST


def _in_sumo(model: str, day: Day, service: Advisor | None = None) -> Episode:
    """With no `service`, its controller runs in this process, and gives the same advice sooner."""
    from sumo_bridge.episode import run_day

    if not service and model not in (NO_CONTROL, TODAY):
        service = Controller(day.scenario.network, model, limits=day.scenario.rules).handle
    run = run_day(day, service)
    if run.unanswered:
        raise ServiceError(
            f"the service left {run.unanswered:,} events unanswered, so their buses went unheld "
            f"and no report was written: {run.failure}"
        )
    return record_episode(model, day, run.trace, teleports=run.teleports)


def _in_fast_simulator(model: str, day: Day, service: Advisor | None = None) -> Episode:
    from training.evaluation.fast import run_fast, staged_day
    from training.simulator.simulation import Simulation

    network = day.scenario.network
    staged = staged_day(hash_network(network, day.scenario.rules), day, Calibration())
    if service:
        return record_episode(model, day, Simulation(staged).run_feed(service).trace)
    policy = load_policy(NO_CONTROL if model == TODAY else model, network)
    return record_episode(model, day, run_fast(staged, policy))


def _watched(advise: Advisor, url: str, day: Day, speed: int) -> Advisor:
    minutes = math.ceil((day.scenario.end_s - day.scenario.start_s) / speed / 60)
    # Not typer.echo, which would write past the progress bars and be drawn over.
    print(f"Console: {url}/console")
    print(f"At {speed} times real speed, the day takes up to {minutes} min.", flush=True)
    open_browser(f"{url}/console")
    return paced(advise, speed)


def _showing_progress(service: Advisor, day: Day, progress: Progress, task: TaskID) -> Advisor:
    scenario = day.scenario

    def advise(events: Sequence[StopEvent]) -> Sequence[Decision]:
        elapsed_s = events[-1].time - scenario.timetable.day_start_s - scenario.start_s
        progress.update(task, completed=elapsed_s / (scenario.end_s - scenario.start_s))
        return service(events)

    return advise
