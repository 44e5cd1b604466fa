"""Picks out a scenario's bus stops, its buses and the rides that its persons plan."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from sumo_bridge.reading.config import Config, seconds, top_elements
from unbunch.errors import SumoError
from unbunch.network.checks import MAX_PATTERN_STOPS

STOP_TAGS = ("busStop", "trainStop")
DEFAULT_CAPACITY = {"bus": 85, "coach": 70, "tram": 120, "rail_urban": 300, "passenger": 4}
"""SUMO's, by vClass."""
FLOW_LENGTH_S = 86_400.0
"""Of a flow with no end, as in SUMO."""
MAX_FLOW = 100_000


@dataclass(frozen=True)
class Halt:
    stop_id: str
    duration_s: float
    until_s: float
    """In seconds after the vehicle departs. Minus infinity if it has no timetable."""


@dataclass(frozen=True)
class Service:
    """A vehicle, or a flow of them, that calls at two bus stops or more."""

    departures_s: dict[str, float]
    """By the id that SUMO gives each vehicle."""
    line: str | None
    capacity: int
    first_edge: str | None
    halts: tuple[Halt, ...]


@dataclass
class Transit:
    stops: dict[str, Element] = field(default_factory=dict)
    services: list[Service] = field(default_factory=list)
    rides: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the ids of their two stops."""


def read_transit(config: Config) -> Transit:
    transit, routes, types = Transit(), dict[str, Element](), dict[str, Element]()
    for path in config.inputs:
        for element in top_elements(path):
            try:
                for vehicle_type in element.iter("vType"):  # A distribution takes its last type's.
                    types[vehicle_type.attrib["id"]] = types[element.attrib["id"]] = vehicle_type
                if element.tag in STOP_TAGS:
                    transit.stops[element.attrib["id"]] = element
                elif element.tag == "route":
                    routes[element.attrib["id"]] = element
                elif element.tag in ("vehicle", "trip", "flow"):
                    transit.services += _services(element, routes, types, config)
                elif element.tag in ("person", "personFlow"):
                    transit.rides.update(_rides(element, config))
                elif element.tag in ("include", "interval"):
                    raise SumoError("Unbunch does not read this kind of element")
            except (SumoError, KeyError, ValueError, ArithmeticError) as error:
                cause = f"it has no {error}" if isinstance(error, KeyError) else error
                where = f"{path}: <{element.tag}> {element.get('id', '')}"
                raise SumoError(f"{where.strip()}: {cause}") from error
    return transit


def _services(
    vehicle: Element, routes: dict[str, Element], types: dict[str, Element], config: Config
) -> Iterator[Service]:
    route = routes.get(vehicle.get("route", ""), vehicle.find("route"))
    route = Element("route") if route is None else route
    if not (_halts(route, 0.0) or _halts(vehicle, 0.0)):
        return
    laps = max(int(route.get("repeat", "0")), 1)
    if laps > MAX_PATTERN_STOPS:
        raise SumoError(f"its route repeats more than {MAX_PATTERN_STOPS:,} times")
    first_s = _first_s(vehicle, config)
    # A named route's times count from the departure. Others are the first vehicle's own.
    origin_s, cycle_s = 0.0 if "id" in route.attrib else first_s, route.get("cycleTime", "0")
    halts = [h for lap in range(laps) for h in _halts(route, origin_s - lap * seconds(cycle_s))]
    halts += _halts(vehicle, first_s)
    if len(halts) < 2:
        return
    departures_s = {vehicle.attrib["id"]: first_s}
    if vehicle.tag == "flow":
        if "probability" in vehicle.attrib or "exp" in vehicle.get("period", ""):
            raise SumoError("buses that depart at random have no timetable: give a fixed period")
        times_s = _flow_times_s(vehicle, config)
        departures_s = {f"{vehicle.attrib['id']}.{n}": at_s for n, at_s in enumerate(times_s)}
    kind = types.get(vehicle.get("type", ""), Element("vType"))
    usual = DEFAULT_CAPACITY.get(kind.get("vClass", "passenger"), DEFAULT_CAPACITY["bus"])
    yield Service(
        departures_s={
            name: at_s
            for name, at_s in departures_s.items()
            if config.begin_s <= at_s < config.end_s
        },
        line=vehicle.get("line") or None,
        capacity=max(int(kind.get("personCapacity", usual)), 1),
        first_edge=next(iter(route.get("edges", vehicle.get("from", "")).split()), None),
        halts=tuple(halts),
    )


def _halts(parent: Element, origin_s: float) -> list[Halt]:
    """A stop with a `speed` is a waypoint, where the bus does not stand."""
    return [
        Halt(
            stop_id,
            seconds(stop.get("duration", "0")),
            seconds(stop.attrib["until"]) - origin_s if "until" in stop.attrib else -math.inf,
        )
        for stop in parent.findall("stop")
        if (stop_id := _stop_id(stop)) and not float(stop.get("speed", "0"))
    ]


def _stop_id(element: Element) -> str | None:
    return element.get("busStop") or element.get("trainStop")


def _first_s(element: Element, config: Config) -> float:
    text = element.get("depart") or element.get("begin", "begin")
    return config.begin_s if text == "begin" else seconds(text)


def _flow_times_s(flow: Element, config: Config) -> list[float]:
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
    return [begin_s + n * period_s for n in range(count)]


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
