"""`unbunch retime`: calibrate, search for timetables, weigh the options, and write the best."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from training.evaluation.episodes import block_specs, make_folder, require_fresh
from training.evaluation.specs import hash_network
from training.fit.folder import NetworkOrigin, Servable, serve_command, write_folder
from training.fit.source import Source
from training.option_groups import Machines, Street, with_groups
from training.options import FirstSeed
from training.retime.outcomes import RetimeFindings, weigh_options
from training.retime.publishing import with_new_day
from training.retime.report import print_findings, write_report
from training.retime.scope import day_to_retime, find_cautions, only_routes, with_blocks
from training.retime.search import search_plans
from training.retime.study import BOTH, RetimeStudy, list_options
from training.visit_calibration.section import calibration_section
from unbunch.errors import NetworkError
from unbunch.gtfs import write_gtfs
from unbunch.network.checks import check_network
from unbunch.network.model import Network
from unbunch.policies import load_policy
from unbunch.results.report import REPORT_FILE
from unbunch.results.statistics import FEWEST_BLOCKS
from unbunch.scenarios import options

app = typer.Typer()

FEED_FILE = "gtfs.zip"


@dataclass(frozen=True)
class Budget:
    buses: Annotated[
        int | None, typer.Option(min=1, help="The most at once. Default: as many as today.")
    ] = None
    extra_hours: Annotated[
        float,
        typer.Option(
            min=0, max=25, help="The percentage by which bus-hours may grow, with no more trips."
        ),
    ] = 10.0


@dataclass(frozen=True)
class Days:
    blocks: Annotated[
        int, typer.Option(min=FEWEST_BLOCKS, max=1000, help="Days on which options are compared.")
    ] = 100
    first_seed: FirstSeed = 1
    effort: Annotated[float, typer.Option(min=0.001, max=100, help="A factor on the search.")] = 1.0


@app.command()
@with_groups
def retime(
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")],
    source: Source,
    budget: Budget,
    days: Days,
    street: Street,
    machines: Machines,
    limits: options.Limits = "street",
    model: Annotated[str, typer.Option(help="The bundle or rule that holds.")] = "general",
    embeddings: options.Embeddings = None,
) -> None:
    """Hold, mend the timetable, or add a bus? Compare the options, and write the best.

    Run it again to resume.
    """
    require_fresh(block_specs(days.first_seed + days.blocks, 1, [street.conditions()]))
    whole, origin = (source if source.feed else replace(source, route=None)).open()
    rules, policy = options.rules_from(limits, whole), load_policy(model, whole, embeddings)
    given = only_routes(whole, () if source.feed else source.route or ())
    network, origin, checks = source.calibrate(with_blocks(given, rules), origin, machines)
    today = day_to_retime(network)
    cautions = find_cautions(given, network, today, origin)

    study = RetimeStudy(hash_network(today, rules), policy, street.conditions(origin.compliance))
    findings, untried = _weigh(study, budget, days, machines.cache_by(out), machines)

    _write_choice(out, study, findings, whole, network, origin, source.feed)
    sections = [calibration_section(network, origin.facts, checks)] if origin.facts else []
    write_report(out, study, findings, limits or "street", cautions + untried, sections)
    print_findings(findings, cautions + untried)
    typer.echo(f"\nRead {out / REPORT_FILE}.")
    if findings.recommended.option.holds:
        when = "Once the new timetable runs" if findings.recommended.retimed else "Then"
        typer.echo(f"{when}:\n  {serve_command(out, embeddings)}")


def _weigh(
    study: RetimeStudy, budget: Budget, days: Days, cache: Path, machines: Machines
) -> tuple[RetimeFindings, list[str]]:
    """And a caution, if some options have no timetable."""
    buses = budget.buses or study.service.buses
    if buses > 2 * study.service.buses:
        raise NetworkError(f"--buses {buses} is over twice today's {study.service.buses}")
    listed = list_options(buses, budget.extra_hours / 100)
    make_folder(cache)
    searched = [option for option in listed if option.resources]
    plans = search_plans(study, searched, days.effort, cache, machines.pool)
    if buses < study.service.buses and not any(option.name == BOTH for option in plans):
        raise NetworkError(
            f"no timetable was found for {buses} buses that keeps the stop patterns, the first and "
            f"last departures and the breaks. Today's has {study.service.buses}"
        )
    possible = {each: plans.get(each) for each in listed if each in plans or not each.resources}
    seeds = range(days.first_seed, days.first_seed + days.blocks)
    untried = "; ".join(option.title.lower() for option in listed if option not in possible)
    caution = (
        f"No timetable that keeps the first and last buses and the breaks was found for: {untried}."
    )
    return weigh_options(study, possible, seeds, cache, machines.pool), [caution] * bool(untried)


def _write_choice(
    out: Path,
    study: RetimeStudy,
    findings: RetimeFindings,
    whole: Network,
    calibrated: Network,
    origin: NetworkOrigin,
    feed: Path | None,
) -> None:
    """The agency's feed has all of its routes, and the network to serve has those chosen."""
    chosen, today = findings.recommended, study.hashed.network
    day = chosen.retimed.network if chosen.retimed else today
    network, published = (with_new_day(each, today, day) for each in (calibrated, whole))
    check_network(network)
    make_folder(out)
    if whole.located:
        write_gtfs(published, out / FEED_FILE, feed)
    option = chosen.option
    servable = Servable(network, study.rules(option), study.policy_of(option), findings.headline)
    write_folder(out, "retime", servable, origin)
