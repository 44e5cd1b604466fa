"""Times a `city` day in SUMO, in process and over HTTP, and checks it against SUMO's own files.

Usage: python benchmarks/bridge.py [MODEL] [SUMOCFG]. It exits with 1 if a target is missed.
A SUMOCFG is also run against a live service. It writes its own outputs, so give it a copy.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sumo_bridge.building.files import town_of
from sumo_bridge.building.roads import street
from sumo_bridge.crosscheck import HoldLog, tripinfo_total_s
from sumo_bridge.driving.session import Launch
from sumo_bridge.episode import SumoRun, run_day
from sumo_bridge.foreign import run_config
from sumo_bridge.live import live_service
from sumo_bridge.reading.importer import import_sumo
from unbunch import Controller, load_network
from unbunch.control.decisions import Advisor
from unbunch.launch import running_service
from unbunch.network.store import save_network
from unbunch.results.measures import measure
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Scenario, prepare_scenario
from unbunch.scenarios.seeds import TUNING_SEEDS

IN_PROCESS_S, OVER_HTTP_S = 15.0, 40.0
MATCHING_SHARE = 0.99
PATIENCE_S = 60.0


def check(met: bool, text: str) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {text}", flush=True)
    return met


def timed(name: str, limit_s: float, run: Callable[[], SumoRun]) -> tuple[SumoRun, bool]:
    began, cpu = time.perf_counter(), time.process_time()
    ran = run()
    wall_s, cpu_s = time.perf_counter() - began, time.process_time() - cpu
    text = (
        f"{name}: {wall_s:.1f} s (at most {limit_s:g}; this process's CPU {cpu_s:.1f} s), "
        f"{ran.teleports} teleports, {ran.unanswered} unanswered"
    )
    return ran, check(wall_s <= limit_s and not ran.teleports and not ran.unanswered, text)


def crosscheck(
    run: Callable[..., SumoRun],
    advise: Advisor,
    scenario: Scenario,
    stop_ids: Sequence[str],
    end_s: float,
) -> list[bool]:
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
    return [
        check(
            share >= MATCHING_SHARE and not ran.unanswered,
            f"{name}: {share:.2%} of {len(errors_s):,} holds within 1 s of the stop output",
        ),
        check(ours_s == theirs_s, f"{name}: ledger {ours_s:,.0f} s, tripinfo {theirs_s:,.0f} s"),
    ]


def city(model: str) -> list[bool]:
    scenario = prepare_scenario(load_network("city"))
    network, run = scenario.network, partial(run_day, draw_day(scenario, TUNING_SEEDS))
    town_of(scenario)  # Once in a process, and not part of an episode.
    controller = Controller(network, model)
    _, alone = timed("no controller", IN_PROCESS_S, partial(run, None))
    local, quick = timed(f"{model} in process", IN_PROCESS_S, partial(run, controller.handle))
    with (
        running_service("city", model) as url,
        live_service(url, network, PATIENCE_S, PATIENCE_S) as (_, advise),
    ):
        live, served = timed(f"{model} over HTTP", OVER_HTTP_S, partial(run, advise))
    same = measure(scenario, local.trace) == measure(scenario, live.trace)
    stop_ids = [street(stop) for stop in range(len(network.stops))]
    return [
        *(alone, quick, served, check(same, "the same result in process and over HTTP")),
        *crosscheck(run, controller.fresh().handle, scenario, stop_ids, scenario.end_s + 1),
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
            return crosscheck(run, advise, scenario, [s.id for s in network.stops], scenario.end_s)


if __name__ == "__main__":
    named = sys.argv[1] if len(sys.argv) > 1 else "general"
    checks = city(named)
    for path in sys.argv[2:]:
        checks += foreign(named, Path(path))
    sys.exit(not all(checks))
