"""Judges from a bus's progress where it is, and whether it is still on the same journey."""

from unbunch.control.board import Posting
from unbunch.core.headways import SILENT_S
from unbunch.core.tables import DEPARTURE, Fleet, Run


def planned_s(fleet: Fleet, run: Run, start: int, end: int) -> float:
    visits, first = fleet.visits, run.first_visit
    return visits[first + end].scheduled_s - visits[first + start].scheduled_s


def pick_position(fleet: Fleet, run: Run, positions: list[int], kind: int, time_s: float) -> int:
    """Which of its calls at one stop a run is reporting. Behind it, if there is none ahead."""
    if len(positions) == 1:
        return positions[0]
    elapsed_s = time_s - run.reported_s
    ahead = [position for position in positions if position > run.position]
    behind = [position for position in positions if position <= run.position]
    if behind and ahead and behind[-1] == run.position:
        laying_over = run.position == 0 and run.kind != DEPARTURE
        too_soon = elapsed_s < planned_s(fleet, run, run.position, ahead[0]) / 2
        if elapsed_s >= 0 and (kind > run.kind or laying_over or too_soon):
            return run.position
    likely = (behind or ahead) if elapsed_s < 0 else (ahead or behind)
    return min(likely, key=lambda at: abs(planned_s(fleet, run, run.position, at) - elapsed_s))


def could_be_same_run(fleet: Fleet, run: Run, position: int, time_s: float) -> bool:
    """False once the bus has had time to go round and come to this position again."""
    overdue_s = time_s - run.ready_s - planned_s(fleet, run, run.position, position)
    laying_over = run.position == 0 and run.kind != DEPARTURE
    round_s = 0.75 * planned_s(fleet, run, 0, run.last_position)
    return overdue_s < max(round_s, SILENT_S) + (2 * SILENT_S if laying_over else 0.0)


def was_mistaken(fleet: Fleet, old: Posting, new: Posting, position: int, time_s: float) -> bool:
    """Whether a bus that changes run is putting right its log-on, not starting its next trip.

    Left standing, the wrong run's passages would make the bus its own leader.
    """
    before, after = old.run, new.run
    if before.position >= before.last_position:
        return False
    half_trip_s = planned_s(fleet, before, 0, before.last_position) / 2
    elapsed_s = time_s - before.reported_s
    if before.position == 0 and before.last_position > 2 and elapsed_s < half_trip_s:
        return True
    was_at = fleet.calls[before.first_call + before.position].platform
    return before.line == after.line and any(
        fleet.calls[after.first_call + at].platform == was_at
        and elapsed_s < planned_s(fleet, after, at, position) + half_trip_s
        for at in range(position + 1)
        if was_at >= 0
    )
