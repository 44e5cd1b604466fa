"""`unbunch fit`: calibrate, tune the rules, adapt the actor, compare them, and write the best."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer
from markupsafe import Markup

from training.evaluation.episodes import make_folder, require_fresh
from training.evaluation.specs import EpisodeSpec, Simulator
from training.fit.demand_prior import with_demand_prior
from training.fit.folder import NetworkOrigin, Servable, serve_command, write_folder
from training.fit.learning import FITTED
from training.fit.limits import HoldingOptions, leave_unadvised
from training.fit.outlook import COMPARING, TRAINING, TUNING, look_ahead
from training.fit.places import PLACES, control_stops_by_line, plan_places
from training.fit.savings import find_savings
from training.fit.sections import (
    ASSUMED,
    assumptions_section,
    findings,
    places_section,
    planning_section,
)
from training.fit.source import Source
from training.fit.stages import START, Stages, choose, effort_for
from training.option_groups import Machines, Street, with_groups
from training.options import FirstSeed
from training.visit_calibration.section import calibration_section
from unbunch.embeddings.cache import find_cache
from unbunch.network.model import Network
from unbunch.policies import load_policy
from unbunch.results.comparison import NO_CONTROL, compare
from unbunch.results.measures import Episode
from unbunch.results.report import REPORT_FILE, write_results
from unbunch.results.statistics import FEWEST_BLOCKS
from unbunch.results.summary import PARTIAL_COMPLIANCE, print_summary
from unbunch.results.verdict import print_comparison
from unbunch.scenarios import options
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.terminal import printable

app = typer.Typer()

BLOCKS = {Simulator.FAST: 30, Simulator.SUMO: 10}


@dataclass(frozen=True)
class Trial:
    """Where and on which days the models are compared."""

    simulator: Annotated[Simulator, typer.Option(help="Where to compare.")] = Simulator.FAST
    blocks: Annotated[
        int | None,
        typer.Option(
            min=FEWEST_BLOCKS, max=1000, help="Days to compare on. Default: 30, or 10 in SUMO."
        ),
    ] = None
    first_seed: FirstSeed = 1

    def specs(self, stages: Stages) -> list[EpisodeSpec]:
        """The savings are counted on the days that follow these."""
        if self.simulator is Simulator.SUMO:  # A missing extra must not wait to be told.
            importlib.import_module("sumo_bridge.episode")
        blocks = self.blocks or BLOCKS[self.simulator]
        require_fresh(stages.specs(self.first_seed + blocks + stages.effort.stop_days, 1))
        return stages.specs(self.first_seed, blocks)


@dataclass(frozen=True)
class Choice:
    name: str
    """Among the episodes."""
    model: str
    """To load it by."""
    servable: Servable
    episodes: list[Episode]


@app.command()
@with_groups
def fit(
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")],
    source: Source,
    holding: HoldingOptions,
    trial: Trial,
    street: Street,
    machines: Machines,
    embeddings: options.Embeddings = None,
    effort: Annotated[
        float, typer.Option(min=0.001, max=100, help="A factor on tuning and training.")
    ] = 1.0,
) -> None:
    """Tune the rules and adapt the actor to a network, and write the one that tests best.

    Run it again to resume.
    """
    street.conditions()  # A wrong option is refused before the records are read.
    network, origin = source.open()
    network, rules = holding.apply(network)
    load_policy(START, network, embeddings)
    network, origin, checks = source.calibrate(network, origin, machines)
    if not source.earlier and (tagged := find_cache(network, embeddings, None)):
        network = with_demand_prior(network, tagged)

    conditions = street.conditions(origin.compliance)
    sized = effort_for(prepare_scenario(network, rules), effort)
    stages = Stages(conditions, sized, embeddings, machines.cache_by(out), machines.pool, rules)
    specs = trial.specs(stages)
    for folder in (out, stages.cache):
        make_folder(folder)
    stages, choice = _find_best(stages, network, trial.simulator, specs)

    write_folder(out, "fit", choice.servable, origin)
    calibration = [calibration_section(network, origin.facts, checks)] if origin.facts else []
    _report(out, stages, choice, trial.simulator, specs, origin, holding.limits, calibration)
    typer.echo(f"\nRead {out / REPORT_FILE}, then:\n  {serve_command(out, embeddings)}")


def _find_best(
    stages: Stages, network: Network, simulator: Simulator, specs: Sequence[EpisodeSpec]
) -> tuple[Stages, Choice]:
    """The stages that it gives back have the final rules."""
    outlook = look_ahead(stages, network, specs)
    typer.echo(f"{outlook.first_estimate()}\n{outlook.beginning(TUNING)}", err=True)
    network = stages.tune(network)
    typer.echo(outlook.beginning(TRAINING), err=True)
    fitted = stages.train(network)
    typer.echo(outlook.beginning(COMPARING), err=True)
    rules = leave_unadvised(network, stages.rules, stages.routes_without_gain(network, fitted))
    stages = replace(stages, rules=rules)
    episodes = stages.compare(network, fitted, simulator, specs)
    name, why = choose(compare([episode.result for episode in episodes]))
    model = str(fitted.path.resolve()) if name == FITTED else name
    policy = load_policy(model, network, stages.embeddings)
    return stages, Choice(name, model, Servable(network, rules, policy, why), episodes)


def _report(
    out: Path,
    stages: Stages,
    choice: Choice,
    simulator: Simulator,
    specs: Sequence[EpisodeSpec],
    origin: NetworkOrigin,
    limits: str | None,
    calibration: list[Markup],
) -> None:
    """Runs the choice again to see where it gains, and writes and prints what was found."""
    chosen, conditions = choice.servable, stages.conditions
    network, scenario = chosen.network, prepare_scenario(chosen.network, chosen.rules)
    later = range(specs[-1].seed + 1, specs[-1].seed + 1 + stages.effort.stop_days)
    savings = find_savings(scenario, chosen.policy, later, conditions)
    sections, partly_followed = [], list[Episode]()
    if choice.name != NO_CONTROL:
        held = [episode for episode in choice.episodes if episode.result["model"] == choice.name]
        fewer = [
            EpisodeSpec(seed, replace(level, compliance=PARTIAL_COMPLIANCE))
            for seed, level in specs
            if level.compliance > PARTIAL_COMPLIANCE
        ]
        jobs = [stages.plan(network, [choice.model], simulator, fewer)]
        jobs += plan_places(stages, network, choice.model, specs)
        partly_followed, *by_place = stages.run(jobs, "Other drivers and control stops")
        places = {
            title: compare([episode.result for episode in episodes])
            for title, episodes in zip(PLACES.values(), by_place, strict=True)
        }
        sections.append(places_section(places, control_stops_by_line(scenario, held)))
    sections += [
        planning_section(network, chosen.rules, chosen.why, savings),
        assumptions_section(network, origin.boardings_given, limits),
    ]
    comparison = write_results(
        out,
        scenario,
        choice.episodes,
        simulator=simulator.value,
        conditions=conditions,
        limits=limits,
        featured=choice.name,
        partly_followed=partly_followed,
        cautions=[ASSUMED] * any(route.assumed for route in savings.routes) + origin.cautions,
        sections=sections + calibration,
    )
    print_summary(comparison)
    print_comparison(comparison)
    typer.echo("\n" + printable(" ".join([chosen.why, *findings(network, chosen.rules, savings)])))
