"""Gives a bus's times at its coming stops as riders are to have them."""

from collections.abc import Iterator

from unbunch.control.runs import RunRegistry
from unbunch.control.view.buses import is_on_the_road
from unbunch.control.view.records import Call, Prediction
from unbunch.control.view.runs import next_run, run_view
from unbunch.core.forecast import is_lost, walk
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
            scheduled_s, first = fleet.visits.scheduled_s, tracked.run.first_visit
            calls = [
                Call(at, scheduled_s[first + at], min(arrival_s, departure_s), departure_s, served)
                for at, _, _, served, arrival_s, departure_s in walk(fleet, tracked.run, now_s)
            ]
            if _is_awaited(tracked.run, calls[-1], now_s):
                calls[:0] = _passed_early(fleet, tracked.run, min(calls[0].arrival_s, now_s))
                view = run_view(registry, tracked)
                yield Prediction(vehicle_id, bus.time_s, view, tracked.run.position, calls)


def _is_awaited(run: Run, last: Call, now_s: float) -> bool:
    """A trip that ended early stays while riders' apps would still expect it."""
    under_way = run.position < run.last_position and last.arrival_s >= now_s
    return under_way or (run.timetabled and last.scheduled_s > now_s)


def _passed_early(fleet: Fleet, run: Run, until_s: float) -> list[Call]:
    """Left out, such stops would show their scheduled times: still to come, or after later ones."""
    visits, calls = fleet.visits, list[Call]()
    for position in range(run.position - 1, -1, -1) if run.timetabled else ():
        visit = run.first_visit + position
        if visits.scheduled_s[visit] < until_s:
            break
        until_s = min(visits.left_s[visit], until_s)
        served = not visits.skipped[visit]
        calls.append(Call(position, visits.scheduled_s[visit], until_s, until_s, served))
    return calls[::-1]
