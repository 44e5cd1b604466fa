"""Stop events for the networks in `tests.networks`, or from any network's own timetable."""

import heapq
import random
from collections import defaultdict
from dataclasses import replace

from tests.networks import DAY, EIGHT, HEADWAY_S, LINK_S
from unbunch import StopEvent
from unbunch.network.layout import lay_out
from unbunch.network.timetable import build_timetable

STEADY = "schedule:gain=0,slack_s=40"
"""A rule that always asks for 40 s."""


def report(trip, position, late_s=0.0, type="ready", **changes):
    """Bus `bn` on trip Tn at stop S`position`, `late_s` after its scheduled time."""
    time = EIGHT + trip * HEADWAY_S + position * LINK_S + late_s
    event = StopEvent(type, time, f"b{trip}", f"T{trip}", stop_id=f"S{position}")
    return replace(event, **changes)


def send(controller, *events):
    """Send events one by one, and give the last decision."""
    return [controller.handle([event])[0] for event in events][-1]


def timetable_events(network, day=DAY, types=("ready",), noise_s=0.0, from_s=0, until_s=1e9):
    """Every visit of the runs that start between two times, with buses kept to their blocks."""
    layout = lay_out(network)
    timetable, draw = build_timetable(network, layout, day), random.Random(0)
    events, bus_of, late_s = [], {}, {}
    for run, start_s in enumerate(timetable.start_s.tolist()):
        if not from_s <= start_s < until_s:
            continue
        bus = bus_of[run] = bus_of.get(timetable.previous[run], f"bus{run}")
        trip = network.trips[timetable.trip[run]]
        timing, stops = network.timings[trip.timing], network.patterns[trip.pattern].stops
        start_time = f"{start_s // 3600:02.0f}:{start_s // 60 % 60:02.0f}:{start_s % 60:02.0f}"
        for position, stop in enumerate(stops):
            late_s[bus] = late_s.get(bus, 0.0) + draw.uniform(-noise_s, noise_s)
            time = timetable.day_start_s + start_s + timing.departure_s[position] + late_s[bus]
            events += [
                StopEvent(
                    kind,
                    time + step,
                    bus,
                    trip.id,
                    network.routes[network.patterns[trip.pattern].route].id,
                    start_time=start_time if trip.frequencies else None,
                    stop_id=network.stops[stop].id,
                    stop_sequence=timing.stop_sequence[position],
                )
                for step, kind in enumerate(types)
            ]
    return sorted(events, key=lambda event: event.time)


def drive(controller, visits):
    """Each of the `ready` events in `visits`, as it really happens, with its decision.

    Every run has a bus of its own, which starts on time, drives as timetabled and obeys.
    """
    network, runs = controller.network, defaultdict(list)
    timings = {trip.id: network.timings[trip.timing] for trip in network.trips}
    for event in visits:
        bus = f"{event.trip_id} {event.start_time}"
        runs[bus].append(replace(event, vehicle_id=bus))
    due = sorted((events[0].time, bus, 0) for bus, events in runs.items())
    while due:
        time, bus, position = heapq.heappop(due)
        event = replace(runs[bus][position], time=time)
        decision, timing = send(controller, event), timings[event.trip_id]
        yield event, decision
        if position < len(runs[bus]) - 2:
            link_s = timing.arrival_s[position + 1] - timing.departure_s[position]
            heapq.heappush(due, ((decision.depart_at or time) + link_s, bus, position + 1))
