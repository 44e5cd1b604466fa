"""Checks the plain install in the running interpreter's environment, as a user would find it."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import httpx2

import unbunch
from unbunch import Reason, StopEvent, load_network
from unbunch.bundle.store import shipped_bundles
from unbunch.client import ServiceClient
from unbunch.launch import running_service
from unbunch.scenarios.scenario import prepare_scenario

CHECKOUT = Path(__file__).resolve().parents[1]
SITE = Path(unbunch.__file__).parents[1]
FOLDERS = {name: name for name in ("unbunch", "service", "sumo_bridge", "training")}
FOLDERS["models"] = "unbunch/shipped"
HEAVY = ("torch", "numba", "scipy", "libsumo", "traci", "transformers", "ray", "redis")
NETWORKS = {"dqn-campus": "campus-a", "general": "city", "h2o-city": "city"}
"""By shipped model."""
EXTRAS = {
    "audit city --out out": "sim,sumo",
    "demo": "sumo",
    "fit city --out out": "sim",
    "stops vocabulary --out out": "semantic",
    "train general": "train",
    "tune city --out out": "sim",
}


def check_contents() -> None:
    assert SITE.is_relative_to(sys.prefix), f"unbunch was imported from {SITE}"
    heavy = [name for name in HEAVY if find_spec(name)]
    assert not heavy, f"the plain install has {heavy}"
    for folder, place in FOLDERS.items():
        for path in (CHECKOUT / folder).rglob("[!.]*.*"):
            installed = SITE / place / path.relative_to(CHECKOUT / folder)
            assert "__pycache__" in path.parts or installed.exists(), f"{path} is not installed"


def bunched_pair(name: str) -> list[StopEvent]:
    """Two buses 20 s apart on the first route, an hour into the day."""
    scenario = prepare_scenario(load_network(name))
    network, start_s = scenario.network, scenario.timetable.day_start_s + scenario.start_s + 3600
    pattern = network.patterns[0]
    run = {"route_id": network.routes[pattern.route].id, "direction_id": pattern.direction_id}
    return [
        StopEvent("ready", start_s + 90 * n + behind_s, bus, stop_id=network.stops[stop].id, **run)
        for n, stop in enumerate(pattern.stops[1:7])
        for bus, behind_s in (("leader", 0), ("follower", 20))
    ]


def check_service(model: str, network: str) -> None:
    with running_service(network, model) as url, ServiceClient(url) as client:
        decisions = client.handle(bunched_pair(network))
        for page in (
            "console",
            "driver?vehicle=follower",
            "console/console.js",
            "docs/files/swagger-ui.css",
        ):
            httpx2.get(f"{url}/{page}", trust_env=False).raise_for_status()
    held = max(decisions, key=lambda decision: decision.hold_s)
    assert held.hold_s > 0, f"{model} held no bus"
    assert all(decision.reason is not Reason.FALLBACK for decision in decisions), f"{model} failed"
    print(f"{held.model} holds a bunched bus on {network} for {held.hold_s:.0f} s")


def run(command: str) -> str:
    program = Path(sys.executable).with_name("unbunch")
    done = subprocess.run([program, *command.split()], capture_output=True, text=True)
    return done.stdout + done.stderr


def check_recorded_service() -> None:
    """From a pilot's plan to its report, and from its journal to a diagnosis."""
    day = prepare_scenario(load_network("city")).timetable.day
    route = load_network("city").routes[0].id
    assert "Wrote" in run(f"pilot plan city --route {route} --from {day} --days 2 --out plan.json")
    options = ["--pilot=plan.json", "--state=pilot.sqlite"]
    with running_service("city", options=options) as url, ServiceClient(url) as client:
        client.handle(bunched_pair("city"))
    for command in (
        "pilot report plan.json --network city --state pilot.sqlite --out verdict",
        "visits city pilot.sqlite --out visits.csv",
        "diagnose city visits.csv --out diagnosis",
    ):
        assert "Wrote" in (said := run(command)), f"unbunch {command} said: {said}"
    print("pilot, visits and diagnose work")


def check_missing_extra(command: str, extra: str) -> None:
    said = run(command)
    assert f"pip install 'unbunch[{extra}]'" in said, f"unbunch {command} said: {said}"


if __name__ == "__main__":
    check_contents()
    for model in shipped_bundles():
        check_service(model, NETWORKS[model])
    check_recorded_service()
    for command, extra in EXTRAS.items():
        check_missing_extra(command, extra)
    print(f"The plain install works on Python {sys.version.split()[0]}.")
