"""Takes a bus from one run to its next: its driver's break, and the riders who stay aboard."""

from unbunch.core.forecast import break_ends_s, break_s, end_position, ends_s, planned_s
from unbunch.core.kernel import kernel
from unbunch.core.tables import ARRIVAL, NEVER, NONE, Fleet, Run


@kernel
def hand_over(fleet: Fleet, old: int, new: int, position: int, kind: int, time_s: float) -> None:
    """A report from a position on another run shows that a bus has moved on."""
    before, after = fleet.runs[old], fleet.runs[new]
    before.closed = True
    if before.position == NONE:
        return
    ended = before.position >= end_position(before)
    fleet.lines[before.line].ends_heard = int(
        ended or (kind == ARRIVAL and position == after.joins_at)
    )
    length_s = break_s(fleet, before)
    if length_s > 0:
        # Many feeds report the end of a trip only as the next one's first stop.
        came_s = ends_s(fleet, before, -NEVER)
        unsure_s = break_ends_s(came_s, length_s, kind, time_s)
        after.rested_s = min(came_s, time_s) + length_s if ended else unsure_s
    if before.through and after.position == NONE:
        load = before.load
        for at in range(before.position + 1, before.last_position + 1):
            load *= 1.0 - fleet.pattern_stops[before.first_pattern_stop + at].alighting_share
        after.load, after.gap_ratio = load, before.gap_ratio


@kernel
def assume_break(fleet: Fleet, index: int, time_s: float) -> None:
    """A bus is first heard as it arrives for a run. It may have just made the one before."""
    run = fleet.runs[index]
    if run.previous == NONE:
        return
    before = fleet.runs[run.previous]
    unheard = before.position == NONE and not before.withdrawn
    if unheard and break_s(fleet, before) > 0 and not _was_missed(fleet, before):
        run.rested_s = time_s + break_s(fleet, before)


@kernel
def _was_missed(fleet: Fleet, unheard: Run) -> bool:
    """Whether its pattern's other runs were being heard by the time that it was half-way."""
    halfway_s = unheard.start_s + planned_s(fleet, unheard, 0, unheard.last_position) / 2.0
    first_s = NEVER
    for index in fleet.listed[unheard.pattern]:
        first_s = min(first_s, fleet.runs[index].first_report_s)
    return first_s <= halfway_s
