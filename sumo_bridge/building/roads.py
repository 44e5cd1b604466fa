"""Lays out the roads that a network's buses need, and has netconvert compile them.

Each stop has a short street of its own, with a lane for passing, and perhaps a signal at its end.
A link joins two such streets wherever some bus goes from one to the other.
"""

import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import Element

import numpy as np
import sumolib

from sumo_bridge.building.markup import document, element, legible
from unbunch.arrays import Flags, Floats, Ints
from unbunch.errors import SumoError
from unbunch.network.built_in.grid import METRES_PER_DEGREE
from unbunch.network.model import Network
from unbunch.scenarios.day import mean_run_s
from unbunch.scenarios.scenario import Scenario

STREET_M = 100.0
STOP_FROM_M, STOP_TO_M = 10.0, 70.0
"""Room for four buses."""
MIN_LINK_M = 10.0
LINK_LANES = 1
STREET_LANES = 2
SIGHT_M = 100
"""Drivers see a merge from this far, so they slow only if there is someone to give way to."""
SPEED_LIMIT_MPS = 14.0
TOP_SPEED_MPS = 35.0
ACCEL_MPS2, DECEL_MPS2 = 1.5, 4.0
RAMP_S_PER_MPS = (1.0 / ACCEL_MPS2 + 1.0 / DECEL_MPS2) / 2.0
"""Time lost in starting and stopping, for each m/s of cruising speed."""
FRICTION_S = 0.3
"""What 1 s steps and other buses add to the mean run from stop to stop, as measured."""
FAST_RUN_SHARE = 0.7
"""A road is shortened if a bus could not drive it in this share of its mean time."""

GREEN_S, AMBER_S, RED_S = 39, 3, 18
CYCLE_S = GREEN_S + AMBER_S + RED_S
SIGNAL_DELAY_S = 4.1
"""The mean over buses that come at any time of the cycle, as measured."""
MIN_SIGNALLED_RUN_S = 40.0
"""On a shorter run a bus could not make up for the signal."""


@dataclass(frozen=True)
class Roads:
    links: dict[tuple[int, int], float]
    """The length of each, by its two stops."""
    signalled: Flags
    """By stop."""
    distance_m: Floats
    """By visit: from the stop before."""
    allowance_s: Floats
    """By visit: the part of the run from the stop before that is not free driving."""


def street(stop: int) -> str:
    """The id of a stop and of its street. Users' ids may hold characters that SUMO forbids."""
    return f"s{stop}"


def link(from_stop: int, to_stop: int) -> str:
    return f"s{from_stop}-s{to_stop}"


def lay_roads(scenario: Scenario) -> Roads:
    """Every second stop has a signal."""
    network, layout, timetable = scenario.network, scenario.network_index.layout, scenario.timetable
    driven = np.flatnonzero(layout.position[timetable.pattern_stop] > 0)
    pattern_stop = timetable.pattern_stop[driven]
    ends = np.stack([layout.stop[pattern_stop - 1], layout.stop[pattern_stop]], axis=1)
    pairs, index = np.unique(ends, axis=0, return_inverse=True)
    along_m = np.concatenate([pattern.distance_m for pattern in network.patterns])
    run_s = _mean_by(index, mean_run_s(scenario)[driven])
    fast_s = FAST_RUN_SHARE * run_s
    peak_mps = np.minimum(fast_s / (2.0 * RAMP_S_PER_MPS), TOP_SPEED_MPS)
    drivable_m = peak_mps * (fast_s - RAMP_S_PER_MPS * peak_mps)
    apart_m = np.minimum(
        _mean_by(index, along_m[pattern_stop] - along_m[pattern_stop - 1]), drivable_m
    )
    link_m = np.maximum(apart_m - STREET_M, MIN_LINK_M).round(2)

    signalled = np.zeros(len(network.stops), dtype=np.bool_)
    signalled[pairs[:, 0]] = pairs[:, 0] % 2 == 0
    signalled[pairs[run_s < MIN_SIGNALLED_RUN_S, 0]] = False
    distance_m, allowance_s = np.zeros((2, len(timetable.run)))
    distance_m[driven] = STREET_M + link_m[index]
    allowance_s[driven] = FRICTION_S + SIGNAL_DELAY_S * signalled[ends[:, 0]]
    links = dict(zip(map(tuple, pairs.tolist()), link_m.tolist(), strict=True))
    return Roads(links, signalled, distance_m, allowance_s)


def speed_factors(roads: Roads, run_s: Floats) -> Floats:
    """By visit: the share of the speed limit at which a bus gets there in `run_s`, on average."""
    free_s = np.maximum(run_s - roads.allowance_s, 1.0)
    # The slower root of: free_s = distance / speed + RAMP_S_PER_MPS * speed.
    spare = free_s**2 - 4.0 * RAMP_S_PER_MPS * roads.distance_m
    speed_mps = 2.0 * roads.distance_m / (free_s + np.sqrt(np.maximum(spare, 0.0)))
    # SUMO takes a vehicle slower than 0.1 m/s to be stuck.
    factors: Floats = np.clip(speed_mps, 0.2, TOP_SPEED_MPS) / SPEED_LIMIT_MPS
    return factors


def _mean_by(group: Ints, values: Floats) -> Floats:
    return np.bincount(group, values) / np.bincount(group)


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
    place = {"startPos": STOP_FROM_M, "endPos": STOP_TO_M}
    stops = (
        element(
            "busStop",
            id=street(n),
            name=legible(network.stops[n].name),
            lane=f"{street(n)}_0",
            **place,
        )
        for n in _served(roads)
    )
    return document("additional", stops)


def _served(roads: Roads) -> list[int]:
    return sorted({stop for pair in roads.links for stop in pair})


def _nodes(network: Network, roads: Roads) -> Iterator[Element]:
    """Positions serve only the drawing, since every edge states its length."""
    if network.located:
        place = np.array([complex(*reversed(stop.lat_lon)) for stop in network.stops])
        place *= METRES_PER_DEGREE
        place.real *= math.cos(math.radians(network.stops[0].lat_lon[0]))
    else:  # Round a circle.
        turns = np.arange(len(network.stops)) / len(network.stops)
        place = np.exp(2j * np.pi * turns) * len(network.stops) * STREET_M
    heading = np.zeros_like(place)
    for here, there in roads.links:
        heading[[here, there]] += np.exp(1j * np.angle(place[there] - place[here]))
    half = np.exp(1j * np.angle(heading)) * STREET_M / 2.0
    for stop in _served(roads):
        start, end = place[stop] - half[stop], place[stop] + half[stop]
        kind = "traffic_light" if roads.signalled[stop] else "priority"
        yield element("node", id=f"{street(stop)}in", x=start.real, y=start.imag, type="priority")
        yield element("node", id=f"{street(stop)}out", x=end.real, y=end.imag, type=kind)


def _edges(roads: Roads) -> Iterator[Element]:
    for name in map(street, _served(roads)):
        yield _edge(name, f"{name}in", f"{name}out", STREET_LANES, STREET_M)
    for (here, there), length_m in roads.links.items():
        ends = f"{street(here)}out", f"{street(there)}in"
        yield _edge(link(here, there), *ends, LINK_LANES, length_m)


def _edge(name: str, start: str, end: str, lanes: int, length_m: float) -> Element:
    speed = SPEED_LIMIT_MPS
    return element(
        "edge", id=name, from_=start, to=end, numLanes=lanes, length=length_m, speed=speed
    )


def _connections(roads: Roads) -> Iterator[Element]:
    for (here, there), lane in product(roads.links, range(STREET_LANES)):
        road, on_link = link(here, there), min(lane, LINK_LANES - 1)
        yield _connection(street(here), lane, road, on_link)
        yield _connection(road, on_link, street(there), lane)


def _connection(start: str, start_lane: int, end: str, end_lane: int) -> Element:
    lanes = {"fromLane": start_lane, "toLane": end_lane}
    return element("connection", from_=start, to=end, visibility=SIGHT_M, **lanes)


def _signals(roads: Roads) -> Iterator[Element]:
    """The red is for a cross street that is not simulated. Signals are not coordinated."""
    exits = np.bincount([here for here, _ in roads.links])
    offsets_s = np.random.default_rng(0).integers(CYCLE_S, size=len(roads.signalled))
    for stop in np.flatnonzero(roads.signalled).tolist():
        phases = (
            element("phase", duration=duration_s, state=colour * STREET_LANES * exits[stop])
            for colour, duration_s in (("g", GREEN_S), ("y", AMBER_S), ("r", RED_S))
        )
        name = f"{street(stop)}out"
        yield element(
            "tlLogic", *phases, id=name, type="static", programID=0, offset=offsets_s[stop]
        )
