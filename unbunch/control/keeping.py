"""What a journal needs of a controller, to save its fleet and to rebuild it.

With `Controller` and `unbunch.control.view`, this is all that the service knows of a fleet.
"""

import weakref
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision
from unbunch.control.runs import KEEP_S as KEEP_S
from unbunch.control.snapshot import LAYOUT as LAYOUT
from unbunch.control.snapshot import dump_state, restore_state
from unbunch.dispatch.commands import Command, Origin

SAME_S = 0.01
"""A hold that the fold has right to within this is left as it is."""

StopName = tuple[str | None, int | None]
"""A `stop_id` and its `stop_sequence`."""
Leftovers = tuple[weakref.ref[Any], list[list[Any] | dict[Any, Any]]]
"""A fleet's largest containers, and the owner that must be gone before they are emptied."""


def dump_fleet(fleet: Controller) -> bytes:
    """Without its commands, which outlast a change of LAYOUT or network."""
    return dump_state(fleet.state)


def restore_fleet(fleet: Controller, dumped: bytes) -> None:
    restore_state(fleet.state, dumped)


def count_records(fleet: Controller) -> int:
    """How many answers and visits a dump would hold."""
    return len(fleet.state.answers) + len(fleet.state.registry.fleet.visits)


def folded_until_s(fleet: Controller) -> float | None:
    """The clock as the latest event found it."""
    return fleet.state.clock.now_s


def restore_commands(fleet: Controller, commands: Mapping[Command, Origin]) -> None:
    """To a fleet that has no runs yet. They were checked when they were given."""
    for command, origin in commands.items():
        fleet.commands.take(command)
        fleet.commands.note_origin(command, origin)
    fleet.state.registry.plan()


def restore_revisions(fleet: Controller, revised: Iterable[Decision], now_s: float) -> None:
    """Those of a command that the fold did not find again, under another timetable or limits."""
    fleet.state.replay_revisions(revised, now_s)


def keep_no_answers(fleet: Controller) -> None:
    """For a fleet that will get another's, by `pass_answers`."""
    fleet.state.answers.most_kept = 0


def pass_answers(old: Controller, new: Controller) -> None:
    """So that a retry gets its first answer after a reload."""
    new.state.answers = old.state.answers


def vehicle_ids(fleet: Controller) -> set[str]:
    return set(fleet.state.registry.buses)


def service_dates(fleet: Controller) -> set[date]:
    """Those of the runs that its buses are on."""
    return {bus.current.scheduled.day.date for bus in fleet.state.registry.buses.values()}


def leftovers(fleet: Controller) -> Leftovers:
    """Freed all at once, those of 10,000 buses would keep answers waiting for over 100 ms."""
    registry, network = fleet.state.registry, fleet.network
    tables = network.trips, network.stops, registry.schedule.network_index.pattern_stops
    return weakref.ref(registry), [registry.tracked_runs, [registry.schedule], *map(list, tables)]


def restore_holds(
    fleet: Controller, vehicle_id: str, trip_id: str, by_stop: Mapping[StopName, float]
) -> None:
    """Set how long a bus has been held on its trip, whose stops may have changed since."""
    schedule, registry = fleet.schedule, fleet.state.registry
    tracked = registry.buses[vehicle_id].current
    on_another = trip_id != tracked.trip.id and trip_id in schedule.trips
    if on_another or not registry.is_on(tracked, vehicle_id):
        return
    holds_s, position = [0.0] * (tracked.run.last_position + 1), 0
    for (stop_id, sequence), held_s in by_stop.items():
        found = schedule.positions(tracked.trip, stop_id, sequence) or [
            at for at in schedule.positions(tracked.trip, stop_id, None) if at >= position
        ]
        # The hold at a stop that is gone counts at the stop before.
        position = found[0] if found else position
        holds_s[position] += held_s
    visits = registry.fleet.visits
    for visit, held_s in enumerate(holds_s, tracked.run.first_visit):
        if abs(visits.held_s[visit] - held_s) > SAME_S:
            visits.held_s[visit] = held_s
