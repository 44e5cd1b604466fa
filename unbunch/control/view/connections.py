"""Says whose riders a bus is to wait for at a timed transfer, and who is waiting for its own."""

from collections.abc import Iterable, Iterator

from unbunch.control.connections import feeders_of, onward_runs
from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.control.view.records import ConnectionWait
from unbunch.control.view.runs import run_view
from unbunch.core.connections import comes_in_s, has_left, wait_for
from unbunch.core.forecast import earliest_s
from unbunch.core.tables import NEVER


def waits_for(
    registry: RunRegistry, runs: Iterable[TrackedRun | None], now_s: float
) -> tuple[ConnectionWait, ...]:
    """The feeders that a bus's runs are to wait for, in the order of their stops."""
    return tuple(each for run in runs if run for _, each in _waits(registry, run, now_s))


def awaited_by(
    registry: RunRegistry, tracked: TrackedRun, now_s: float
) -> tuple[ConnectionWait, ...]:
    """For a run, or the one that its bus has just made."""
    return tuple(
        each
        for onward in onward_runs(registry, tracked)
        for feeder, each in _waits(registry, onward, now_s)
        if feeder in (tracked.index, tracked.run.previous)
    )


def _waits(
    registry: RunRegistry, onward: TrackedRun, now_s: float
) -> Iterator[tuple[int, ConnectionWait]]:
    """Each with its feeder's index."""
    fleet, run = registry.fleet, onward.run
    for feeder in feeders_of(registry, onward):
        position = feeder.onward_position
        until_s = earliest_s(fleet, run, position)
        told = fleet.visits.connection_s[run.first_visit + position] > 0 and until_s > now_s
        if run.closed or not told or has_left(fleet, run, position, now_s):
            continue
        if wait_for(fleet, onward.index, feeder, now_s)[0] > -NEVER:
            connection = ConnectionWait(
                feeder=run_view(registry, registry.tracked_runs[feeder.run]),
                onward=run_view(registry, onward),
                onward_position=position,
                arrives_s=comes_in_s(fleet, feeder, now_s),
                until_s=until_s,
            )
            yield feeder.run, connection
