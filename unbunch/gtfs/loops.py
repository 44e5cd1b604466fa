"""Tells loops, where riders stay aboard past the start, from round trips that lay over."""

from collections import Counter, defaultdict
from itertools import pairwise

from unbunch.gtfs.trips import Schedule
from unbunch.network.model import Trip

MAX_LOOP_LAYOVER_S = 120


def find_loops(schedule: Schedule) -> set[int]:
    """Patterns that end at their first stop, and run by frequency or mostly straight on."""
    courses = schedule.courses
    straight_on_lead: Counter[int] = Counter()
    blocks: defaultdict[tuple[str, int], list[Trip]] = defaultdict(list)
    for trip in schedule.trips:
        if trip.frequencies:
            straight_on_lead[trip.pattern] += 1
        elif trip.block_id is not None:
            blocks[trip.block_id, trip.calendar].append(trip)
    for block in blocks.values():
        for trip, following in pairwise(sorted(block, key=lambda trip: trip.start_s)):
            end_s = trip.start_s + schedule.timings[trip.timing].arrival_s[-1]
            course, onward = courses[trip.pattern], courses[following.pattern]
            straight_on = (
                abs(following.start_s - end_s) <= MAX_LOOP_LAYOVER_S
                and onward.route_id == course.route_id
                and onward.stops[0] == course.stops[-1]
            )
            straight_on_lead[trip.pattern] += 1 if straight_on else -1
    return {
        pattern
        for pattern, lead in straight_on_lead.items()
        if lead > 0 and courses[pattern].stops[0] == courses[pattern].stops[-1]
    }
