"""Has netconvert compile the roads, and describes their stops."""

import math
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sumolib

from sumo_bridge.building import roads as plan
from sumo_bridge.building.markup import document, element
from sumo_bridge.building.roads import Roads, link, street
from unbunch.errors import SumoError
from unbunch.network.model import Network
from unbunch.scenarios.grid import METRES_PER_DEGREE

LINK_LANES = 1
STREET_LANES = 2
SIGHT_M = 100
"""Drivers see a merge from this far, so they slow only if there is someone to give way to."""


def compile_net(network: Network, roads: Roads) -> str:
    """The text of a `.net.xml`."""
    inputs = {
        "node": document("nodes", _nodes(network, roads)),
        "edge": document("edges", _edges(roads)),
        "connection": document("connections", _connections(roads)),
        "tllogic": document("tlLogics", _signals(roads)),
    }
    with TemporaryDirectory() as folder:
        command = [sumolib.checkBinary("netconvert"), "--output-file=net.xml"]
        command += ["--no-internal-links", "--no-warnings", "--xml-validation=never"]
        for kind, text in inputs.items():
            Path(folder, f"{kind}.xml").write_text(text, encoding="utf-8")
            command.append(f"--{kind}-files={kind}.xml")
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SumoError(f"netconvert cannot build {network.name!r}: {done.stderr.strip()}")
        return Path(folder, "net.xml").read_text(encoding="utf-8")


def describe_stops(network: Network, roads: Roads) -> str:
    """The text of an additional file."""
    place = {"startPos": plan.STOP_FROM_M, "endPos": plan.STOP_TO_M}
    stops = (
        element("busStop", id=street(n), name=network.stops[n].name, lane=f"{street(n)}_0", **place)
        for n in _served(roads)
    )
    return document("additional", stops)


def _served(roads: Roads) -> list[int]:
    return sorted({stop for pair in roads.links for stop in pair})


def _nodes(network: Network, roads: Roads) -> Iterator[str]:
    """Positions serve only the drawing, since every edge states its length."""
    place = np.array([complex(stop.lon, stop.lat) for stop in network.stops]) * METRES_PER_DEGREE
    place.real *= math.cos(math.radians(network.stops[0].lat))
    heading = np.zeros_like(place)
    for here, there in roads.links:
        heading[[here, there]] += np.exp(1j * np.angle(place[there] - place[here]))
    half = np.exp(1j * np.angle(heading)) * plan.STREET_M / 2.0
    for stop in _served(roads):
        start, end = place[stop] - half[stop], place[stop] + half[stop]
        kind = "traffic_light" if roads.signalled[stop] else "priority"
        yield element("node", id=f"{street(stop)}in", x=start.real, y=start.imag, type="priority")
        yield element("node", id=f"{street(stop)}out", x=end.real, y=end.imag, type=kind)


def _edges(roads: Roads) -> Iterator[str]:
    for name in map(street, _served(roads)):
        yield _edge(name, f"{name}in", f"{name}out", STREET_LANES, plan.STREET_M)
    for (here, there), length_m in roads.links.items():
        ends = f"{street(here)}out", f"{street(there)}in"
        yield _edge(link(here, there), *ends, LINK_LANES, length_m)


def _edge(name: str, start: str, end: str, lanes: int, length_m: float) -> str:
    speed = plan.SPEED_LIMIT_MPS
    return element(
        "edge", id=name, from_=start, to=end, numLanes=lanes, length=length_m, speed=speed
    )


def _connections(roads: Roads) -> Iterator[str]:
    for (here, there), lane in product(roads.links, range(STREET_LANES)):
        road, on_link = link(here, there), min(lane, LINK_LANES - 1)
        yield _connection(street(here), lane, road, on_link)
        yield _connection(road, on_link, street(there), lane)


def _connection(start: str, start_lane: int, end: str, end_lane: int) -> str:
    lanes = {"fromLane": start_lane, "toLane": end_lane}
    return element("connection", from_=start, to=end, visibility=SIGHT_M, **lanes)


def _signals(roads: Roads) -> Iterator[str]:
    """The red is for a cross street that is not simulated. Signals are not coordinated."""
    exits = np.bincount([here for here, _ in roads.links])
    offsets_s = np.random.default_rng(0).integers(plan.CYCLE_S, size=len(roads.signalled))
    for stop in np.flatnonzero(roads.signalled).tolist():
        phases = "".join(
            element("phase", duration=duration_s, state=colour * STREET_LANES * exits[stop])
            for colour, duration_s in (("g", plan.GREEN_S), ("y", plan.AMBER_S), ("r", plan.RED_S))
        )
        name = f"{street(stop)}out"
        yield element(
            "tlLogic", phases, id=name, type="static", programID=0, offset=offsets_s[stop]
        )
