"""Reads a `.sumocfg` and the files it names: bus stops, buses, and the rides that persons plan."""

import gzip
import math
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from os.path import expandvars
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import sumolib

from unbunch.errors import SumoError
from unbunch.network.checks import MAX_PATTERN_STOPS

STOP_TAGS = ("busStop", "trainStop")
DEFAULT_CAPACITY = {"bus": 85, "coach": 70, "tram": 120, "rail_urban": 300, "passenger": 4}
"""SUMO's, by vClass."""
FLOW_LENGTH_S = 86_400.0
"""Of a flow with no end, as in SUMO."""
MAX_FLOW = 100_000
TICK_S = 0.001
"""SUMO's least time."""


@dataclass(frozen=True)
class Config:
    net: Path
    inputs: tuple[Path, ...]
    """The additional files and then the route files, as SUMO loads them."""
    begin_s: float
    end_s: float
    """Infinite if it names none."""
    scale: float
    """Of the demand."""


def read_config(path: Path) -> Config:
    """SUMO itself checks the file, and spells out its synonyms."""
    if not path.is_file():
        raise SumoError(f"{path} is not a file")
    # From another folder, SUMO would put that folder before any space that follows a comma.
    command = [sumolib.checkBinary("sumo"), f"--configuration-file={path.name}", "-C", "stdout"]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, check=False)
    if done.returncode or not done.stdout:
        said = done.stderr.decode(errors="replace")
        raise SumoError(f"SUMO cannot read {path}: {' '.join(said.split())}")
    options = {
        each.tag: each.get("value", "") for each in ElementTree.fromstring(done.stdout).iter()
    }

    def files(option: str) -> list[Path]:
        names = filter(None, map(str.strip, options.get(option, "").split(",")))
        return [(path.parent / _as_path(name)).resolve() for name in names]

    nets, inputs = files("net-file"), files("additional-files") + files("route-files")
    if len(nets) != 1:
        raise SumoError(f"{path} must name one net-file")
    for file in (*nets, *inputs):
        if not file.is_file():
            raise SumoError(f"{path} names {file}, which is not a file")
    end_s = seconds(options.get("end", "-1"))
    begin_s = seconds(options.get("begin", "0"))
    scale = float(options.get("scale", "1"))
    return Config(nets[0], tuple(inputs), begin_s, end_s if end_s >= 0 else math.inf, scale)


def _as_path(name: str) -> Path:
    """SUMO fills in `${VARIABLE}` and a leading `~/`, and reads `%20` as a space."""
    path = Path(unquote(expandvars(name)))
    return path.expanduser() if name.startswith("~/") else path


def top_elements(path: Path) -> Iterator[Element]:
    """The root's children, one at a time, since route files can be large."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            depth = 0
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                if event == "start" and depth == 1:
                    root = element
                elif event == "end" and depth == 1:
                    yield element
                    root.clear()
    except (OSError, EOFError, ElementTree.ParseError) as error:
        raise SumoError(f"cannot read {path}: {error}") from error


def seconds(text: str) -> float:
    """A SUMO time: seconds, or [D:]H:M:S."""
    try:
        time_s = float(sumolib.miscutils.parseTime(text))
    except (TypeError, ValueError):
        time_s = math.nan
    if not math.isfinite(time_s):
        raise SumoError(f"{text!r} is not a time")
    return time_s


@dataclass(frozen=True)
class PlannedStop:
    stop_id: str
    duration_s: float
    until_s: float
    """In seconds after the vehicle departs. Minus infinity if it has no timetable."""
    jump_s: float | None = None
    """If the vehicle then jumps to its next edge, how long that takes."""
    trip_id: str | None = None
    """Of the trip that begins here, in a block that one vehicle makes."""
    line: str | None = None
    """The vehicle's, from here on."""


@dataclass(frozen=True)
class BusFlow:
    """A vehicle, or a flow of them, that serves two bus stops or more."""

    departures_s: dict[str, float]
    """By the id that SUMO gives each vehicle."""
    line: str | None
    capacity: int
    first_edge: str | None
    planned_stops: tuple[PlannedStop, ...]
    needs_roads: bool = True
    """False if it may jump, so that no road need lead from one stop to the next."""


@dataclass
class Transit:
    stops: dict[str, Element] = field(default_factory=dict)
    flows: list[BusFlow] = field(default_factory=list)
    rides: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the ids of their two stops."""
    drawn: bool = False
    """SUMO chooses which buses there are, or their routes, as it loads them."""
    rerouted: bool = False
    """A rerouter may give a bus other stops on its way."""


def read_transit(config: Config) -> Transit:
    transit, routes, types = Transit(), dict[str, Element](), dict[str, Element]()
    transit.drawn = config.scale != 1
    for path in config.inputs:
        for element in top_elements(path):
            try:
                for vehicle_type in element.iter("vType"):  # A distribution takes its last type's.
                    types[vehicle_type.attrib["id"]] = types[element.attrib["id"]] = vehicle_type
                    transit.drawn |= float(vehicle_type.get("scale", "1")) != 1
                for distribution in element.iter("routeDistribution"):
                    routes |= {r.attrib["id"]: r for r in distribution if "id" in r.attrib}
                    transit.drawn |= _has_stops(distribution, routes)
                if element.tag in STOP_TAGS:
                    transit.stops[element.attrib["id"]] = element
                elif element.tag == "route":
                    routes[element.attrib["id"]] = element
                elif element.tag in ("vehicle", "trip", "flow"):
                    flows = list(_bus_flows(element, routes, types, transit.stops, config))
                    ends = (element.get(name, "0") for name in ("departEdge", "arrivalEdge"))
                    transit.drawn |= bool(flows) and not all(map(str.isdecimal, ends))
                    transit.flows += flows
                elif element.tag in ("person", "personFlow"):
                    transit.rides.update(_rides(element, config))
                elif element.tag == "rerouter":
                    kinds = {each.tag for each in element.iter()}
                    transit.rerouted |= not kinds.isdisjoint(("routeProbReroute", "include"))
                elif element.tag in ("include", "interval"):
                    raise SumoError("Unbunch does not read this kind of element")
            except (SumoError, KeyError, ValueError, ArithmeticError) as error:
                cause = f"it has no {error}" if isinstance(error, KeyError) else error
                where = f"{path}: <{element.tag}> {element.get('id', '')}"
                raise SumoError(f"{where.strip()}: {cause}") from error
    return transit


def _has_stops(distribution: Element, routes: dict[str, Element]) -> bool:
    named = [*distribution.get("routes", "").split(), *(r.get("refId", "") for r in distribution)]
    members = [*distribution, *(routes[route_id] for route_id in named if route_id in routes)]
    return any(_planned_stops(route, 0.0) for route in members)


def _bus_flows(
    vehicle: Element,
    routes: dict[str, Element],
    types: dict[str, Element],
    stops: dict[str, Element],
    config: Config,
) -> Iterator[BusFlow]:
    route = routes.get(vehicle.get("route", ""), vehicle.find("route"))
    route = Element("route") if route is None else route
    if not (_planned_stops(route, 0.0) or _planned_stops(vehicle, 0.0)):
        return
    laps = max(int(route.get("repeat", "0")), 1)
    if laps > MAX_PATTERN_STOPS:
        raise SumoError(f"its route repeats more than {MAX_PATTERN_STOPS:,} times")
    first_s = _first_s(vehicle, config)
    # A named route's times count from the departure. Others are the first vehicle's own.
    origin_s, cycle_s = 0.0 if "id" in route.attrib else first_s, route.get("cycleTime", "0")
    planned_stops = [
        h for lap in range(laps) for h in _planned_stops(route, origin_s - lap * seconds(cycle_s))
    ]
    planned_stops += _planned_stops(vehicle, first_s)
    edges = route.get("edges", "").split() * laps
    if edges and (last := vehicle.get("arrivalEdge", "")).isdecimal():
        edges = edges[: int(last) + 1]
        planned_stops = list(_on_edges(planned_stops, edges, stops))
    if edges and (first := vehicle.get("departEdge", "")).isdecimal():
        if int(first) >= len(edges):
            raise SumoError(f"its departEdge is {first}, and it drives {len(edges)} edges")
        edges = edges[int(first) :]
    if len(planned_stops) < 2:
        return
    departures_s = {vehicle.attrib["id"]: first_s}
    if vehicle.tag == "flow":
        if "probability" in vehicle.attrib or "exp" in vehicle.get("period", ""):
            raise SumoError("buses that depart at random have no timetable: give a fixed period")
        # SUMO numbers a flow's vehicles from the first that it inserts.
        times_s = _flow_times_s(vehicle, config)
        departures_s = {f"{vehicle.attrib['id']}.{n}": at_s for n, at_s in enumerate(times_s)}
    kind = types.get(vehicle.get("type", ""), Element("vType"))
    usual = DEFAULT_CAPACITY.get(kind.get("vClass", "passenger"), DEFAULT_CAPACITY["bus"])
    yield BusFlow(
        departures_s={
            name: at_s
            for name, at_s in departures_s.items()
            if config.begin_s - TICK_S / 2 <= at_s < config.end_s
        },
        line=vehicle.get("line") or None,
        capacity=max(int(kind.get("personCapacity", usual)), 1),
        first_edge=edges[0] if edges else vehicle.get("from"),
        planned_stops=tuple(planned_stops),
        needs_roads=all(_jump_s(stop) is None for stop in (*route, *vehicle)),
    )


def _on_edges(
    planned_stops: list[PlannedStop], edges: list[str], stops: dict[str, Element]
) -> Iterator[PlannedStop]:
    """Those that a vehicle reaches before its edges end."""
    at = 0
    for planned in planned_stops:
        if planned.stop_id in stops:  # Or else the importer names it as undefined.
            try:
                at = edges.index(stops[planned.stop_id].get("lane", "").rpartition("_")[0], at)
            except ValueError:
                return
        yield planned


def _planned_stops(parent: Element, origin_s: float) -> list[PlannedStop]:
    """A stop with a `speed` is a waypoint, where the bus does not stand."""
    return [
        PlannedStop(
            stop_id,
            seconds(stop.get("duration", "0")),
            seconds(stop.attrib["until"]) - origin_s if "until" in stop.attrib else -math.inf,
            _jump_s(stop),
            stop.get("tripId") or None,
            stop.get("line") or None,
        )
        for stop in parent.findall("stop")
        if (stop_id := _stop_id(stop)) and not float(stop.get("speed", "0"))
    ]


def _jump_s(stop: Element) -> float | None:
    if (jump_s := seconds(stop.get("jump", "-1"))) >= 0:
        return jump_s
    return 0.0 if "jumpUntil" in stop.attrib else None


def _stop_id(element: Element) -> str | None:
    return element.get("busStop") or element.get("trainStop")


def _first_s(element: Element, config: Config) -> float:
    text = element.get("depart") or element.get("begin", "begin")
    return config.begin_s if text == "begin" else seconds(text)


def _flow_times_s(flow: Element, config: Config) -> list[float]:
    """Those from the simulation's begin on."""
    begin_s, number = _first_s(flow, config), flow.get("number")
    end_s = config.end_s if math.isfinite(config.end_s) else begin_s + FLOW_LENGTH_S
    span_s = (seconds(flow.attrib["end"]) if "end" in flow.attrib else end_s) - begin_s
    hourly = [value for name, value in flow.items() if name.lower().endswith("perhour")]
    if "probability" in flow.attrib:
        period_s = 1.0 / float(flow.attrib["probability"])
    elif (period := flow.get("period", "")).startswith("exp("):
        period_s = 1.0 / float(period[4:-1])
    elif period or hourly:
        period_s = seconds(period) if period else 3600.0 / float(hourly[0])
    else:
        period_s = span_s / max(int(flow.attrib["number"]), 1)
    count = int(number) if number else math.ceil(span_s / period_s - 1e-9)
    if count > MAX_FLOW:
        raise SumoError(f"a flow may have at most {MAX_FLOW:,} members")
    times_s = (begin_s + n * period_s for n in range(count))
    return [at_s for at_s in times_s if at_s >= config.begin_s - TICK_S / 2]


def _rides(person: Element, config: Config) -> Counter[tuple[str, str]]:
    """Only those from one named stop to another. A flow counts as its mean number."""
    rides, at = Counter[tuple[str, str]](), None
    for stage in person:
        if stage.tag == "param":
            continue
        at, to = stage.get("fromBusStop", at), _stop_id(stage)
        if stage.tag == "ride" and at and to:
            rides[at, to] += 1 if person.tag == "person" else len(_flow_times_s(person, config))
        at = to
    return rides
