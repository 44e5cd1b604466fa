"""Checks the bridge's own account of a run against the files that SUMO writes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from sumo_bridge.reading.files import top_elements
from unbunch.arrays import Floats
from unbunch.control.decisions import Advisor, Decision
from unbunch.control.events import StopEvent
from unbunch.scenarios.scenario import Scenario


@dataclass
class _Hold:
    stop_id: str | None
    ready: float
    depart_at: float


class HoldLog:
    """An advisor that notes the holds which another gives to ready buses, as last revised."""

    def __init__(self, advise: Advisor) -> None:
        self._advise = advise
        self._holds: list[_Hold] = []
        self._latest: dict[str | None, _Hold] = {}

    def __call__(self, events: Sequence[StopEvent]) -> Sequence[Decision]:
        decisions = self._advise(events)
        for event, decision in zip(events, decisions, strict=True):
            if event.type == "ready" and decision.hold_s > 0 and decision.depart_at is not None:
                self._holds.append(_Hold(decision.stop_id, event.time, decision.depart_at))
                self._latest[event.vehicle_id] = self._holds[-1]
            for new in decision.revised or ():
                hold = self._latest.get(new.vehicle_id)
                if hold and hold.stop_id == new.stop_id and hold.depart_at > event.time:
                    hold.depart_at = max(new.depart_at or event.time, event.time)
        return decisions

    def errors_s(self, scenario: Scenario, stop_ids: Sequence[str], stop_output: Path) -> Floats:
        """For each hold: how far from the advised second `--stop-output` has the bus leaving.

        `stop_ids` are SUMO's names for the network's stops. Holds that the day's end cuts short
        are left out.
        """
        visits = defaultdict(list)
        for row in top_elements(stop_output):
            visits[row.get("busStop")].append([float(row.attrib[n]) for n in ("started", "ended")])
        names = dict(zip((stop.id for stop in scenario.network.stops), stop_ids, strict=True))
        origin_s, errors_s = scenario.timetable.day_start_s, []
        for stop_id, ready, depart_at in map(astuple, self._holds):
            ends_s = [e for s, e in visits[names[str(stop_id)]] if s < ready - origin_s <= e]
            if (leave_s := round(depart_at - origin_s)) < scenario.end_s - 1:
                errors_s.append(min((abs(end_s - leave_s) for end_s in ends_s), default=np.inf))
        return np.array(errors_s)


def tripinfo_total_s(tripinfo: Path, end_s: float) -> float:
    """Seconds spent waiting and riding, from `--tripinfo-output.write-unfinished`.

    Only the total can be compared: tripinfo counts a rider as waiting until the bus leaves.
    """
    total_s = 0.0
    for person in top_elements(tripinfo):
        if person.tag != "personinfo":
            continue
        from_s = float(person.attrib["depart"])
        for stage in person:
            to_s = float(stage.get("arrival", "-1"))
            unfinished = to_s < from_s  # It ends at -1 or, if it is a stop, at -0.
            if stage.tag == "ride":
                total_s += (end_s if unfinished else to_s) - from_s
            if unfinished:
                break
            from_s = to_s
    return total_s
