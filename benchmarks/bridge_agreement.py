"""Checks a `city` day, in process and over HTTP, against SUMO's own output files.

Usage: python benchmarks/bridge_agreement.py [MODEL] [SUMOCFG]. It exits with 1 if a check fails.
A SUMOCFG is also run against a live service. It writes its own outputs, so give it a copy.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.sumo_crosscheck import HoldLog, tripinfo_total_s
from sumo_bridge.building.roads import street
from sumo_bridge.cli import live_service
from sumo_bridge.driving.session import Launch
from sumo_bridge.episode import SumoRun, run_config, run_day
from sumo_bridge.reading.importer import import_sumo
from unbunch import Controller, load_network
from unbunch.control.decisions import Advisor
from unbunch.launch import running_service
from unbunch.network.store import save_network
from unbunch.results.measures import measure
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Scenario, prepare_scenario

MATCHING_SHARE = 0.99
PATIENCE_S = 60.0


def check(met: bool, text: str) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {text}", flush=True)
    return met


def crosscheck(
    run: Callable[..., SumoRun],
    advise: Advisor,
    scenario: Scenario,
    stop_ids: Sequence[str],
    end_s: float,
) -> tuple[SumoRun, list[bool]]:
    log = HoldLog(advise)
    with TemporaryDirectory() as folder:
        stops, trips = Path(folder, "stops.xml"), Path(folder, "trips.xml")
        options = [f"--stop-output={stops}", f"--tripinfo-output={trips}"]
        ran = run(log, launch=Launch([*options, "--tripinfo-output.write-unfinished"]))
        errors_s = log.errors_s(scenario, stop_ids, stops)
        theirs_s = tripinfo_total_s(trips, end_s)
    name, ledger = scenario.network.name, ran.trace.ledger
    ours_s = ledger.waiting_s(end_s) + ledger.riding_s(end_s)
    share = np.count_nonzero(errors_s <= 1) / max(len(errors_s), 1)
    return ran, [
        check(
            share >= MATCHING_SHARE and not ran.unanswered,
            f"{name}: {share:.2%} of {len(errors_s):,} holds within 1 s of the stop output",
        ),
        check(ours_s == theirs_s, f"{name}: ledger {ours_s:,.0f} s, tripinfo {theirs_s:,.0f} s"),
    ]


def city(model: str) -> list[bool]:
    scenario = prepare_scenario(load_network("city"))
    network, run = scenario.network, partial(run_day, draw_day(scenario, TUNING_SEEDS))
    stop_ids = [street(stop) for stop in range(len(network.stops))]
    advise = Controller(network, model).handle
    local, checks = crosscheck(run, advise, scenario, stop_ids, scenario.end_s + 1)
    with (
        running_service("city", model) as url,
        live_service(url, network, PATIENCE_S, PATIENCE_S) as (_, advise),
    ):
        began_s = time.perf_counter()
        live = run(advise)
        wall_s = time.perf_counter() - began_s
    same = measure(scenario, local.trace) == measure(scenario, live.trace)
    return [
        *checks,
        check(not local.teleports, f"{local.teleports} teleports"),
        check(same and not live.unanswered, f"the same result over HTTP, in {wall_s:.1f} s"),
    ]


def foreign(model: str, config: Path) -> list[bool]:
    scenario = prepare_scenario(network := import_sumo(config))
    run = partial(run_config, config, draw_day(scenario, TUNING_SEEDS))
    with TemporaryDirectory() as folder:
        save_network(network, saved := Path(folder, "network.json"))
        with (
            running_service(saved, model) as url,
            live_service(url, network, PATIENCE_S, PATIENCE_S) as (_, advise),
        ):
            stop_ids = [stop.id for stop in network.stops]
            return crosscheck(run, advise, scenario, stop_ids, scenario.end_s)[1]


if __name__ == "__main__":
    named = sys.argv[1] if len(sys.argv) > 1 else "general"
    checks = city(named)
    for path in sys.argv[2:]:
        checks += foreign(named, Path(path))
    sys.exit(not all(checks))
