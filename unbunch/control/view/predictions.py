"""Gives a bus's times at its coming stops as riders are to have them."""

from collections.abc import Iterator

from unbunch.control.runs import RunRegistry
from unbunch.control.view.buses import is_on_the_road
from unbunch.control.view.records import Prediction
from unbunch.control.view.runs import next_run, run_view
from unbunch.core.forecast import Call, end_position, is_lost, walk
from unbunch.core.tables import Fleet, Run


def predictions_of(registry: RunRegistry, vehicle_id: str, now_s: float) -> Iterator[Prediction]:
    """For its trip and its next. A bus that is lost or out of service has none."""
    bus, fleet = registry.buses.get(vehicle_id), registry.fleet
    if not bus or not registry.is_on(bus.current, vehicle_id) or bus.current.run.closed:
        return
    if is_lost(fleet, bus.current.run, now_s) or not is_on_the_road(registry, bus.current, now_s):
        return
    for tracked in (bus.current, next_run(registry, bus.current)):
        if tracked and not tracked.run.withdrawn:
            run, calls = tracked.run, list(walk(fleet, tracked.run, now_s))
            if _is_awaited(fleet, run, calls[-1], now_s):
                calls[:0] = _passed_early(fleet, run, min(calls[0].arrival_s, now_s))
                yield Prediction(
                    vehicle_id, bus.time_s, run_view(registry, tracked), run.position, calls
                )


def _is_awaited(fleet: Fleet, run: Run, last: Call, now_s: float) -> bool:
    """A trip that ended early stays while riders' apps would still expect it."""
    under_way = run.position < end_position(run) and last.shown_arrival_s >= now_s
    due_s = fleet.visits.scheduled_s[run.first_visit + run.last_position]
    return under_way or (run.timetabled and due_s > now_s)


def _passed_early(fleet: Fleet, run: Run, until_s: float) -> list[Call]:
    """Left out, such stops would show their scheduled times: still to come, or after later ones."""
    visits, calls = fleet.visits, list[Call]()
    for position in range(run.position - 1, -1, -1) if run.timetabled else ():
        visit = run.first_visit + position
        if visits.scheduled_s[visit] < until_s:
            break
        until_s = min(visits.left_s[visit], until_s)
        calls.append(Call(position, until_s, until_s, not visits.skipped[visit], until_s, until_s))
    return calls[::-1]
