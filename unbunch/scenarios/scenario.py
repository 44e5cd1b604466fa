"""A network's simulated day, and the conditions under which it is run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import date
from functools import cached_property
from math import isinf
from typing import Any, get_args

from unbunch.control.events import EventType
from unbunch.core.network_index import NetworkIndex, OperatingRules, index_network
from unbunch.core.run_records import run_records
from unbunch.core.tables import Run, Visits
from unbunch.errors import NetworkError, UnbunchError
from unbunch.network.calendar import busiest_weekday
from unbunch.network.model import Network
from unbunch.network.timetable import LONGEST_HEADWAY_S, Timetable, build_timetable

EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
"""In the order of ARRIVAL, READY and DEPARTURE."""
WIND_DOWN_S = 3600.0
MAX_DEMAND = 10.0


@dataclass(frozen=True)
class Scenario:
    """Times are seconds of the service day."""

    network_index: NetworkIndex
    timetable: Timetable
    start_s: float
    end_s: float
    demand_tail_s: float

    @property
    def network(self) -> Network:
        return self.network_index.network

    @property
    def rules(self) -> OperatingRules:
        return self.network_index.rules

    @cached_property
    def records(self) -> tuple[list[Run], Visits]:
        """The day's runs and visits, as the controller has them before any report."""
        timetable, runs, visits = self.timetable, list[Run](), Visits()
        for index, previous in enumerate(timetable.previous.tolist()):
            run, own = run_records(self.network_index, timetable, index, len(visits), origin_s=0.0)
            run.previous, run.next = previous, int(timetable.next[index])
            runs.append(run)
            visits.put(len(visits), own)
        return runs, visits


@dataclass(frozen=True)
class Conditions:
    demand: float = 1.0
    """A factor on the network's riders. The controller does not know it."""
    drained: bool = False
    """Riders stop coming in time for all to be served, so late last buses can win nothing."""
    compliance: float = 1.0
    """The share of holds that drivers follow."""
    events: tuple[EventType, ...] = EVENT_TYPES
    event_loss: float = 0.0
    event_delay_s: float = 0.0
    loads: bool = True
    """Whether events carry the load."""
    reporting: float = 1.0
    """The share of vehicles with a working radio. The others run unseen, and get no advice."""

    def __post_init__(self) -> None:
        limits = dict.fromkeys(("compliance", "event_loss", "reporting"), 1.0)
        limits |= {"demand": MAX_DEMAND, "event_delay_s": 3600.0}
        for name, most in limits.items():
            if not 0 <= getattr(self, name) <= most:
                raise UnbunchError(f"{name} must be from 0 to {most:g}, not {getattr(self, name)}")
        if not self.events or not set(self.events) <= set(EVENT_TYPES):
            raise UnbunchError(f"events must be among {', '.join(EVENT_TYPES)}")


def describe_rules(rules: OperatingRules) -> Any:
    """The settings that differ from their defaults, as JSON that is the same in every process."""
    return _plain(rules)


def _plain(value: object) -> Any:
    if is_dataclass(value):
        given = ((each, getattr(value, each.name)) for each in fields(value))
        value = {each.name: setting for each, setting in given if setting != each.default}
    if isinstance(value, Mapping):
        return {key: part for key in sorted(value) if (part := _plain(value[key])) != {}}
    if isinstance(value, frozenset | set):
        return sorted(value)
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, float) and isinf(value) else value


def prepare_scenario(network: Network, rules: OperatingRules | None = None) -> Scenario:
    """The network's study period, or else the whole of its simulated date."""
    return scenario_on(index_network(network, rules), simulated_date(network))


def simulated_date(network: Network) -> date:
    if network.study:
        return network.study.service_date
    return network.service_date or busiest_weekday(network)


def scenario_on(network_index: NetworkIndex, day: date) -> Scenario:
    network, study = network_index.network, network_index.network.study
    timetable = build_timetable(network, network_index.layout, day, network_index.turnarounds)
    if not len(timetable.start_s):
        raise NetworkError(f"network {network.name!r} has no trips on {day}")
    if study:
        end_s = study.start_s + study.horizon_s
        return Scenario(network_index, timetable, study.start_s, end_s, study.demand_tail_s)
    start_s = max(float(timetable.start_s[0]) - LONGEST_HEADWAY_S, 0.0)
    return Scenario(
        network_index, timetable, start_s, float(timetable.arrival_s.max()) + WIND_DOWN_S, 0.0
    )
