"""The `unbunch sumo` commands. They import SUMO when called, so that --help is instant."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

import typer

from unbunch.client import ServiceClient
from unbunch.control.decisions import Advisor
from unbunch.core.network_index import index_network
from unbunch.errors import ServiceError, SumoError
from unbunch.files import write_atomically
from unbunch.network.calendar import DATE_FORMATS
from unbunch.network.model import Network
from unbunch.network.store import load_network, save_network
from unbunch.results.comparison import NO_CONTROL
from unbunch.scenarios import options as opt
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import prepare_scenario, scenario_on, simulated_date
from unbunch.terminal import printable

app = typer.Typer(no_args_is_help=True, help="Build, import and run SUMO scenarios.")

MAX_WAIT_S = 3600.0
Seed = Annotated[int, typer.Option(min=0, help="Names the day: its riders and disturbances.")]
Cars = Annotated[int, typer.Option(min=0, help="Cars on the buses' roads, in the whole day.")]


@app.command()
def build(
    scenario: opt.ScenarioName,
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    seed: Seed = 1,
    cars: Cars = 0,
    demand: opt.Demand = 1.0,
    drained: opt.Drained = False,
) -> None:
    """Write one day of a network as a SUMO scenario, which sumo-gui can open."""
    from sumo_bridge.building.files import write_scenario

    conditions = opt.conditions_from(demand=demand, drained=drained)
    day = draw_day(prepare_scenario(load_network(scenario)), seed, conditions)
    config = write_scenario(day, out, cars)
    trips = int((~day.disturbances.missed).sum())
    typer.echo(f"Wrote {config}: {trips:,} trips, {day.riders.count:,} riders, {cars:,} cars")


@app.command("import")
def import_config(
    sumocfg: Annotated[Path, typer.Argument(help="A SUMO configuration with buses.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The network file to write.")],
    seed: Annotated[
        int, typer.Option(min=0, help="That of the run, where SUMO draws buses or their routes.")
    ] = 1,
) -> None:
    """Turn a SUMO scenario into a network file, for the service to serve."""
    from sumo_bridge.reading.importer import import_sumo

    network = import_sumo(sumocfg, seed)
    save_network(network, out)
    counted = network.patterns[0].demand.source == "scenario"
    typer.echo(
        f"Wrote {out}: {len(network.routes):,} routes, {len(network.stops):,} stops, "
        f"{len(network.trips):,} trips. Demand is "
        + ("from the persons' rides." if counted else "assumed: no ride names its two stops.")
    )


@app.command()
def run(
    scenario: Annotated[
        str, typer.Argument(help="A built-in scenario, a network file or a .sumocfg.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The JSON result to write.")],
    url: Annotated[str | None, typer.Option(help="A service on the events clock.")] = None,
    key: Annotated[str | None, typer.Option(help="A feed key, if the service has keys.")] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Report as the service's live fleet, as real buses do.")
    ] = False,
    model: Annotated[str | None, typer.Option(help="A model to run, in place of --url.")] = None,
    embeddings: opt.Embeddings = None,
    limits: opt.Limits = None,
    seed: Seed = 1,
    cars: Cars = 0,
    on: Annotated[
        datetime | None,
        typer.Option("--date", formats=DATE_FORMATS, help="The service date to play."),
    ] = None,
    gui: Annotated[bool, typer.Option("--gui", help="Watch it in sumo-gui.")] = False,
    traci: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Drive a SUMO that listens there.")
    ] = None,
    wait: Annotated[float, typer.Option(help="Seconds to wait for the service to be ready.")] = 60,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each answer.")] = 5,
    demand: opt.Demand = 1.0,
    drained: opt.Drained = False,
    compliance: opt.Compliance = 1.0,
    events: opt.Events = None,
    event_loss: opt.EventLoss = 0.0,
    event_delay: opt.EventDelay = 0.0,
    no_loads: opt.NoLoads = False,
    reporting: opt.Reporting = 1.0,
) -> None:
    """Run one day in SUMO, holding its buses as a service or a model advises.

    With --url, --limits shapes only the simulated day: give the service the same.
    """
    from sumo_bridge.driving.session import Launch
    from sumo_bridge.episode import run_config, run_day
    from sumo_bridge.reading.importer import import_sumo
    from unbunch.control.controller import Controller
    from unbunch.results.measures import record_episode

    config = Path(scenario) if scenario.endswith(".sumocfg") else None
    if (url is None) == (model is None):
        raise SumoError("give either --url or --model")
    if url and embeddings:
        raise SumoError("with --url, give --embeddings to the service")
    if live and not url:
        raise SumoError("--live needs --url")
    if gui and traci:
        raise SumoError("give --gui or --traci, not both")
    if config and (cars or drained or demand != 1.0):
        raise SumoError("--cars, --demand and --drained do not apply to a .sumocfg")
    if not (0 <= wait <= MAX_WAIT_S and 0 < timeout <= MAX_WAIT_S):
        raise SumoError(f"--wait must be from 0, and --timeout above 0, up to {MAX_WAIT_S:g}")
    launch = Launch(gui=gui, remote=_address(traci) if traci else None)
    conditions = opt.conditions_from(
        demand=demand,
        drained=drained,
        compliance=compliance,
        events=events,
        event_loss=event_loss,
        event_delay=event_delay,
        no_loads=no_loads,
        reporting=reporting,
    )
    network = import_sumo(config, seed) if config else load_network(scenario)
    rules = opt.rules_from(limits, network)
    played = on.date() if on else simulated_date(network)
    day = draw_day(scenario_on(index_network(network, rules), played), seed, conditions)
    with ExitStack() as stack:
        advise: Advisor
        if model is None:
            served = live_service(str(url), network, wait, timeout, key, live)
            model, advise = stack.enter_context(served)
        else:
            advise = Controller(network, model, embeddings=embeddings, limits=rules).handle
        if config:
            ran = run_config(config, day, advise, launch=launch)
        else:
            ran = run_day(day, advise, cars=cars, launch=launch)

    counts = {
        "teleports": ran.teleports,
        "unanswered": ran.unanswered,
        "unadvised_buses": ran.shortfall.unadvised_buses,
        "uncounted_riders": ran.shortfall.uncounted_riders,
    }
    holds = int((abs(ran.trace.hold_s) > 0).sum())
    result = record_episode(model, day, ran.trace, holds=holds, **counts).result
    result["cautions"] = [*ran.shortfall.causes, *_cautions(result)]
    write_atomically(out, json.dumps(result, indent=2) + "\n")
    for caution in result["cautions"]:
        typer.echo(printable(f"Warning: {caution}"), err=True)
    if ran.unanswered:
        raise ServiceError(
            f"{ran.unanswered:,} events got no decision, so buses went unheld and {out} does not "
            f"measure the model. The first failure: {ran.failure}"
        )
    if config and not result["decisions"] and model != NO_CONTROL:
        raise SumoError(f"no bus left a control stop, so {out} does not measure the model")
    typer.echo(
        f"Wrote {out}: Y {result['y_s']:,.1f} s over {result['riders']:,} riders, headway CV "
        f"{result['headway_cv']:.2f}, {holds:,} holds, {ran.teleports:,} teleports"
    )


def _cautions(result: dict[str, Any]) -> Iterator[str]:
    if not result["holds"] and result["model"] != NO_CONTROL:
        yield "no bus was held, so these are the figures of a day with no control"
    if not result["riders"]:
        yield "nobody rode, so Y is 0 whatever the buses did"


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise SumoError(f"--traci {text!r} is not of the form 127.0.0.1:8813")
    return host, int(port)


@contextmanager
def live_service(
    url: str,
    network: Network,
    wait_s: float,
    timeout_s: float,
    key: str | None = None,
    live: bool = False,
) -> Iterator[tuple[str, Advisor]]:
    """The served model's name, and an advisor with a fleet of its own, unless `live`."""
    with ServiceClient(url, None if live else f"sumo-{uuid4().hex}", timeout_s, key) as client:
        client.wait_until_ready(wait_s)
        served = client.model()
        if served["clock"] != "events":
            raise ServiceError(
                f"the service at {url} is on the wall clock, and SUMO runs faster than that: "
                "start one with --clock events"
            )
        if served["network"] != network.name:
            raise ServiceError(
                f"the service at {url} serves the network {served['network']!r}, "
                f"not {network.name!r}"
            )
        yield served["model"], client.handle
