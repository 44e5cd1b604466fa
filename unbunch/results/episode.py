"""One model's simulated day: its figures, and what a report draws of it."""

from dataclasses import asdict, dataclass
from typing import Any

from unbunch.arrays import Floats
from unbunch.results.measures import measure
from unbunch.results.trace import Trace
from unbunch.scenarios.day import Day


@dataclass(frozen=True)
class Episode:
    """The arrays are the trace's, by the timetable's visits."""

    result: dict[str, Any]
    """Plain JSON, as `results.json` lists it."""
    arrival_s: Floats
    departure_s: Floats
    hold_s: Floats


def record_episode(model: str, day: Day, trace: Trace, **extra: Any) -> Episode:
    """`model` is as the user named it. A block is named by its seed."""
    names = {"model": model, "block": day.seed, "demand": day.conditions.demand}
    result = names | asdict(measure(day.scenario, trace)) | extra
    return Episode(result, trace.arrival_s, trace.departure_s, trace.hold_s)
