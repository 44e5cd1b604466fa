"""Decides which trips each bus makes, when round trips take longer or shorter than today's.

Buses leave the garage about as they do today. One that comes to a terminal then does what today's
bus did there at about that time: it makes a copy of that trip, and goes in if that was its block's
last. So the stop patterns and the buses out at each hour stay, and the number of trips follows
from the time that they take.
"""

from bisect import bisect, insort
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush

import numpy as np

from training.retime.plan import STEP_S, TimetablePlan
from training.retime.running_times import RunningTimes
from training.retime.service import Service, block_spans_s, most_buses
from unbunch.network.model import Timing
from unbunch.network.timetable import LONGEST_HEADWAY_S, LONGEST_SPARE_S, NO_RUN, SMOOTHING_TRIPS

LEAST_HEADWAYS = 0.55
"""Of today's headway: buses that left closer could not be evened out in the time that is left."""
UNSEEN_HEADWAYS = 1.3
"""Buses that have not left for a terminal yet are expected there this far apart."""


@dataclass(frozen=True)
class NewTrip:
    run: int
    """The one of today's that it copies."""
    start_s: float
    timing: Timing
    pinned: bool

    @property
    def length_s(self) -> float:
        return self.timing.arrival_s[-1]


Block = list[NewTrip]


def choose_blocks(service: Service, buses: int) -> list[list[int]] | None:
    """Today's blocks, with the longest of the peak repeated or left out. None if none can go."""
    timetable, blocks = service.scenario.timetable, list(service.blocks)
    spare = sorted(
        (block for block in blocks if not service.shared[block[0]]),
        key=lambda block: timetable.start_s[block[0]] - timetable.end_s[block[-1]],
    )
    while True:
        out, peak_s = most_buses(*block_spans_s(timetable, blocks))
        if out == buses:
            return blocks
        at_peak = [
            block
            for block in spare
            if timetable.start_s[block[0]] <= peak_s < timetable.end_s[block[-1]]
            and (out < buses or not service.pinned[block[0]])
        ]
        if not at_peak:
            return None
        chosen = min(at_peak, key=lambda block: service.pinned[[block[0], block[-1]]].any())
        spare.remove(chosen)
        if out < buses:
            blocks.append(chosen)
            spare.append(chosen)
        else:
            blocks.remove(chosen)


@dataclass
class _Terminal:
    """What today's buses did next, after a trip that ended at one stop. Each list has runs."""

    starts_s: list[float] = field(default_factory=list)
    pinned: list[int] = field(default_factory=list)
    owed: list[int] = field(default_factory=list)
    """Each is to be made once, but may move: it ends a block, or follows a meal."""
    others: list[int] = field(default_factory=list)

    def headway_s(self, time_s: float) -> float:
        at = int(np.searchsorted(self.starts_s, time_s))
        near_s = self.starts_s[max(at - SMOOTHING_TRIPS, 0) : at + SMOOTHING_TRIPS]
        gaps_s = np.diff(near_s).clip(max=LONGEST_HEADWAY_S)
        return float(gaps_s.mean()) if len(gaps_s) else LONGEST_HEADWAY_S


def run_blocks(
    service: Service, today: list[list[int]], times: RunningTimes, plan: TimetablePlan
) -> list[Block] | None:
    """A new block for each of `today`, with rough starts. None if a pinned trip gets no bus."""
    timetable, copies = service.scenario.timetable, Counter[int]()
    taken_s = defaultdict[tuple[int, int], list[float]](list)

    def copy(run: int, start_s: float, apart_s: float = 0.0) -> NewTrip:
        """It leaves at least `apart_s` from the other buses that start at its stop."""
        pinned = bool(service.pinned[run]) and not copies[run]
        others_s = taken_s[_place(service, run, 0)]
        for other_s in others_s[bisect(others_s, start_s - apart_s) :]:
            start_s = other_s + apart_s if abs(other_s - start_s) < apart_s else start_s
        insort(others_s, start_s := float(timetable.start_s[run]) if pinned else start_s)
        copies[run] += 1
        return NewTrip(run, start_s, times.timing(run, start_s, plan), pinned)

    def begin(runs: list[int]) -> Block:
        start_s = timetable.start_s[runs[0]] - plan.sooner_s
        start_s = max(start_s, service.hours_s[runs[0], 0] + STEP_S)
        kept = 1 if copies[runs[0]] else max(service.fixed[runs].sum(), 1)
        return [copy(run, start_s) for run in runs[:kept]]

    blocks = [begin(runs) for runs in today]
    terminals, missed = _terminals(service, today), list[int]()
    # When each bus that is out will end its trip, and where.
    due = [
        (block[-1].start_s + block[-1].length_s, _place(service, block[-1].run), bus)
        for bus, block in enumerate(blocks)
        if timetable.next[block[-1].run] != NO_RUN
    ]
    heapify(due)
    while due:
        end_s, place, bus = heappop(due)
        before = blocks[bus][-1]
        recovery_s = plan.recovery_at(before.start_s) * before.length_s
        free_s = end_s + recovery_s + _turn_s(service, before.run)
        behind_s = sorted(free_s + other_s - end_s for other_s, at, _ in due if at == place)
        pinned = terminals[place].pinned
        while pinned and not _in_time(service, before, pinned[0]):
            missed.append(pinned.pop(0))
        run = _next_run(service, terminals[place], [free_s, *behind_s], copies, plan)
        if run is None:
            continue
        start_s = end_s + service.least_layover_s[run] + recovery_s * service.recovers[run]
        headway_s = terminals[place].headway_s(free_s)
        start_s = max(start_s, timetable.start_s[run] - headway_s)
        blocks[bus].append(trip := copy(run, start_s, LEAST_HEADWAYS * headway_s))
        if timetable.next[run] != NO_RUN:
            heappush(due, (trip.start_s + trip.length_s, _place(service, run), bus))
    for run in sorted(missed + [run for each in terminals.values() for run in each.pinned]):
        if (found := _last_bus_for(service, blocks, run)) is None:
            return None
        block, at = found
        block[at:] = [copy(run, timetable.start_s[run])]
    made = {timetable.pattern[trip.run] for block in blocks for trip in block}
    return blocks if made == set(timetable.pattern) else None


def _in_time(service: Service, before: NewTrip, run: int) -> bool:
    free_s = before.start_s + before.length_s + service.least_layover_s[run]
    return bool(free_s <= service.scenario.timetable.start_s[run])


def _last_bus_for(service: Service, blocks: list[Block], run: int) -> tuple[Block, int] | None:
    """For a pinned trip that no bus came for: the last that could have waited, and from where on.

    It gives up the rest of its block.
    """
    place = _place(service, service.scenario.timetable.previous[run])
    found = [
        (block, at)
        for block in blocks
        for at, before in enumerate(block, 1)
        if _place(service, before.run) == place
        and _in_time(service, before, run)
        and not (service.shared[before.run] or any(trip.pinned for trip in block[at:]))
    ]
    return max(found, key=lambda each: each[0][each[1] - 1].start_s, default=None)


def _place(service: Service, run: int, position: int = -1) -> tuple[int, int]:
    """The route, and the last stop or another."""
    pattern = service.scenario.network.patterns[service.scenario.timetable.pattern[run]]
    return pattern.route, pattern.stops[position]


def _turn_s(service: Service, run: int) -> float:
    following = service.scenario.timetable.next[run]
    return float(service.least_layover_s[following] * service.recovers[following])


def _terminals(service: Service, today: list[list[int]]) -> dict[tuple[int, int], _Terminal]:
    timetable = service.scenario.timetable
    terminals = defaultdict[tuple[int, int], _Terminal](_Terminal)
    endings = Counter(block[-1] for block in today)
    trips = np.bincount(timetable.pattern)
    for run in np.flatnonzero((timetable.previous != NO_RUN) & ~service.fixed).tolist():
        terminal = terminals[_place(service, timetable.previous[run])]
        terminal.starts_s.append(timetable.start_s[run])
        rare = trips[timetable.pattern[run]] <= SMOOTHING_TRIPS
        times = endings[run] if timetable.next[run] == NO_RUN else int(service.meal[run] or rare)
        if service.pinned[run]:
            terminal.pinned.append(run)
        elif timetable.next[run] != NO_RUN and not times:
            terminal.others.append(run)
        terminal.owed += [run] * (times - int(service.pinned[run]))
    return terminals


def _next_run(
    service: Service,
    terminal: _Terminal,
    free_s: list[float],
    copies: Counter[int],
    plan: TimetablePlan,
) -> int | None:
    """For the first of the buses that will be free at these times. None: it goes in."""
    start_s, now_s = service.scenario.timetable.start_s, free_s[0]
    headway_s = terminal.headway_s(now_s)

    def near(runs: list[int]) -> list[int]:
        """A bus does not stand through a break in service."""
        until_s = now_s + headway_s + LONGEST_SPARE_S
        return [run for run in runs if start_s[run] - service.least_layover_s[run] <= until_s]

    pinned = near(terminal.pinned)
    unseen_s = [free_s[-1] + UNSEEN_HEADWAYS * headway_s * n for n in range(1, len(pinned) + 1)]
    if any(
        start_s[run] < then_s for run, then_s in zip(pinned, free_s[1:] + unseen_s, strict=False)
    ):
        return terminal.pinned.pop(0)
    if not terminal.pinned and now_s > terminal.starts_s[-1] - headway_s / 2:
        in_time = terminal.owed and now_s < service.hours_s[terminal.owed[0], 1]
        return terminal.owed.pop(0) if in_time else None
    off_s = {
        run: abs(start_s[run] - now_s) + headway_s * copies[run] / 3
        for run in near(terminal.others)
        if now_s - start_s[run] <= headway_s + LONGEST_SPARE_S
    }
    off_s |= {run: max(start_s[run] + plan.linger_s - now_s, 0) for run in near(terminal.owed[:1])}
    off_s |= {run: abs(start_s[run] - now_s) + headway_s for run in pinned[:1]}
    run = min(off_s, key=off_s.__getitem__, default=None)
    for once in (terminal.pinned, terminal.owed):
        if once and once[0] == run:
            return once.pop(0)
    return run
