"""Follows a bus through an archive, where later reports can disprove earlier ones.

A bus is never taken to go back, so one wrong place ahead would fix every departure up to it. Here
the reports that led there are left out, and the run is followed again.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, takewhile
from operator import attrgetter

from unbunch.positions.following import FORGET_S, FollowedBus, StopCrossing, follow
from unbunch.positions.matching import JITTER_M, Place, Sighting, places
from unbunch.positions.reports import PositionReport

MOST_STRAY = 3
"""Reports in a row."""
LAYOVER_M = 1000.0
"""A bus that is back at its first stop from no further than this had not begun its trip."""

_Step = tuple[FollowedBus, list[StopCrossing], str]
"""What `follow` gives."""


def follow_archived(
    sightings: Sequence[Sighting],
) -> tuple[list[StopCrossing], list[tuple[PositionReport, str]]]:
    """From one bus's reports in order of time: its passages, and the unused reports with why."""
    bus, passages, unused = None, list[StopCrossing](), list[tuple[PositionReport, str]]()
    for _, group in groupby(sightings, attrgetter("run")):
        steps = _steps(bus, own := list(group))
        refused = [at for at, step in enumerate(steps) if step[2] != "used"]
        if refused and (wrong := set(_disproved(own, steps))):
            unused += [(own[at].report, "disproved") for at in wrong]
            own = [seen for at, seen in enumerate(own) if at not in wrong]
            steps = _steps(bus, own)
            refused = [at for at, step in enumerate(steps) if step[2] != "used"]
        unused += [(own[at].report, steps[at][2]) for at in refused]
        passages += chain.from_iterable([step[1] for step in steps])
        bus = steps[-1][0]
    return passages, unused


def _steps(bus: FollowedBus | None, sightings: list[Sighting]) -> list[_Step]:
    steps = []
    for seen in sightings:
        if bus and seen.report.time_s - bus.report.time_s > FORGET_S:
            bus = None
        steps.append(step := follow(bus, seen))
        bus = step[0]
    return steps


def _disproved(sightings: list[Sighting], steps: list[_Step]) -> Iterator[int]:
    """Where reports lie behind the bus's place, it is they or the ones before that are wrong."""
    used, behind = list[tuple[int, Place]](), list[tuple[int, Place]]()
    for at, (bus, _, outcome) in enumerate(steps):
        if not (track := bus.track):
            continue
        if outcome == "used":
            if behind:
                yield from _weigh(sightings, used, behind, (at, track.place))
                behind = []
            used.append((at, track.place))
        elif outcome == "impossible_move" and used:
            found = places(track.candidate, sightings[at].report, until_m=track.place.along_m)
            if found:
                behind.append((at, min(found, key=lambda place: place.misfit_m)))
    if behind:
        yield from _weigh(sightings, used, behind, None)


def _weigh(
    sightings: list[Sighting],
    used: list[tuple[int, Place]],
    behind: list[tuple[int, Place]],
    after: tuple[int, Place] | None,
) -> list[int]:
    """The reports to leave out. Each argument has reports' indexes with their places."""

    def speed_mps(one: tuple[int, Place], other: tuple[int, Place]) -> float:
        elapsed_s = sightings[other[0]].report.time_s - sightings[one[0]].report.time_s
        return abs(other[1].along_m - one[1].along_m) / elapsed_s

    def beyond(along_m: float) -> list[tuple[int, Place]]:
        return list(takewhile(lambda each: each[1].along_m > along_m, reversed(used)))[::-1]

    turn, back = min(behind, key=lambda each: each[1].along_m)
    # One that never sets out again has been turned back, and did serve the stops that it passed.
    if after is None and behind[-1][1].along_m <= back.along_m + JITTER_M:
        return []
    laid_over = back.position == 0 and len(behind) > 1 and used[-1][1].along_m <= LAYOVER_M
    if laid_over and (ahead := beyond(back.along_m)):
        return list(range(ahead[0][0], turn))
    ahead = beyond(back.along_m + JITTER_M)
    if not 0 < len(ahead) <= min(MOST_STRAY, len(behind), len(used) - 1) or turn != behind[0][0]:
        return []
    # With as many reports on each side, the wrong ones are those that need the greater leap.
    leap_mps = speed_mps(used[-len(ahead) - 1], ahead[0])
    if len(ahead) == len(behind) and after and leap_mps <= speed_mps(behind[-1], after):
        return []
    return [at for at, _ in ahead]
