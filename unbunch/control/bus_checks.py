"""Checks a command about one bus against where that bus is, and notes where it was found."""

from itertools import islice

from unbunch.control.runs import RunRegistry, TrackedRun
from unbunch.control.schedule import ScheduledRun
from unbunch.control.view.buses import has_ended, is_on_the_road, state_of
from unbunch.control.view.runs import has_its_bus, next_run
from unbunch.core.forecast import end_position, is_standing, next_served
from unbunch.core.tables import DEPARTURE, LOOKAHEAD_S, NONE
from unbunch.dispatch.commands import Command, Found
from unbunch.errors import CommandError

STILL_THERE_S = 30.0
"""Where a feed reports no departures, a bus is taken to stand this long past its time to leave."""


def for_its_bus(command: Command, registry: RunRegistry, now_s: float) -> Found | None:
    """Raises CommandError."""
    out = registry.commands.vehicles_out.get(command.vehicle_id)
    bus = registry.buses.get(command.vehicle_id or "")
    on = bus.current if bus and registry.is_on(bus.current, command.vehicle_id or "") else None
    if command.type == "remove_vehicle":
        if out or not on or on.extra:
            return out.found if out else None
        return Found(gives_up=registry.schedule.run_name(on.scheduled))
    if out:
        raise _conflict("vehicle_id", "this vehicle is out of service: return it first")
    on = on if on and is_on_the_road(registry, on, now_s) else None
    if command.type == "assign_vehicle":
        return _assignment(command, registry, on, now_s)
    if on is None:
        raise CommandError("vehicle_id", "this vehicle has not reported lately")
    if state_of(registry, on, now_s) in ("cancelled", "reassigned"):
        raise _conflict("vehicle_id", "this vehicle's trip is cancelled, or it is assigned another")
    if command.type == "hold_vehicle":
        return _hold(command, registry, on, now_s)
    return _short_turn(command, registry, on, now_s)


def _conflict(field: str, message: str) -> CommandError:
    return CommandError(field, message, conflict=True)


def _found_at(registry: RunRegistry, run: ScheduledRun, extra: bool, position: int) -> Found:
    schedule = registry.schedule
    sequence = schedule.timing(schedule.network.trips[run.trip]).stop_sequence[position]
    return Found(schedule.run_name(run), extra, sequence)


def _hold(command: Command, registry: RunRegistry, on: TrackedRun, now_s: float) -> Found:
    """At the end of a trip, it is the start of the next that is held."""
    fleet, run = registry.fleet, on.run
    left_s = fleet.visits.left_s[run.first_visit + run.position]
    stands = is_standing(run) or (run.kind != DEPARTURE and now_s <= left_s + STILL_THERE_S)
    if (position := run.position if stands else next_served(fleet, run)) < end_position(run):
        found = _found_at(registry, on.scheduled, on.extra, position)
    else:
        onward = (
            None if on.extra else next(islice(registry.blocks.onward(on.scheduled), 1, 2), None)
        )
        if onward is None or registry.is_cancelled(onward):
            raise _conflict("vehicle_id", "this vehicle has no stop left to be held at")
        position = max((each.run.joins_at for each in registry.at(onward)), default=0)
        found, stands = _found_at(registry, onward, False, position), has_ended(fleet, run, now_s)
    return found._replace(leaves_s=now_s + (command.hold_s or 0.0)) if stands else found


def _short_turn(command: Command, registry: RunRegistry, on: TrackedRun, now_s: float) -> Found:
    schedule, fleet = registry.schedule, registry.fleet
    if command.stop_id not in schedule.stop_index:
        raise CommandError("stop_id", "this stop_id is not in the network")
    ended = has_ended(fleet, on.run, now_s) and not on.run.cut_stops
    tracked = (next_run(registry, on) if ended else None) or on
    run, positions = tracked.run, schedule.positions(tracked.trip, command.stop_id, None)
    if not positions:
        raise CommandError("stop_id", f"its trip, {tracked.trip.id}, does not call at this stop")
    inner = [at for at in positions if run.joins_at < at < run.last_position]
    if not inner:
        raise CommandError("stop_id", "its trip begins or ends there: name a stop on the way")
    ahead = [at for at in inner if at >= run.position + (run.kind == DEPARTURE)]
    if not ahead:
        raise _conflict("stop_id", "the vehicle has already left this stop")
    if ahead[0] in registry.closed_positions(tracked):
        raise _conflict("stop_id", "this stop is closed")
    return _found_at(registry, tracked.scheduled, tracked.extra, ahead[0])


def _assignment(
    command: Command, registry: RunRegistry, on: TrackedRun | None, now_s: float
) -> Found | None:
    """The bus makes those of its own runs that end in time, and gives up the rest."""
    schedule, blocks = registry.schedule, registry.blocks
    standing = registry.commands.assigned.get(command.run)
    if standing and standing.vehicle_id == command.vehicle_id:
        return standing.found
    if (run := schedule.run_named(command.run)) is None:
        raise CommandError("trip_id", "this trip does not run on that date")
    _check_free(registry, run, command.vehicle_id, now_s)

    first = None if on is None or on.extra else on.scheduled
    begun = first if on and (on.run.position > 0 or on.run.kind == DEPARTURE) else None
    for other in (each for each, id_ in blocks.assigned.items() if id_ == command.vehicle_id):
        if other.start_s < run.end_s and run.start_s < other.end_s and other != begun:
            message = f"this vehicle is assigned to trip {schedule.run_name(other)[0]} at that time"
            raise _conflict("vehicle_id", message)
        if (first.start_s if first else now_s - LOOKAHEAD_S) < other.start_s < run.start_s:
            first = other
    before = None
    for own in blocks.onward(first):
        if own == run:
            break
        if own != begun and own.end_s > run.start_s:
            return Found(before, gives_up=schedule.run_name(own))
        before = schedule.run_name(own)
    return Found(before)


def _check_free(
    registry: RunRegistry, run: ScheduledRun, vehicle_id: str | None, now_s: float
) -> None:
    if registry.is_cancelled(run):
        raise _conflict("trip_id", "this trip is cancelled: reinstate it first")
    if other := registry.blocks.assigned.get(run):
        raise _conflict("trip_id", f"bus {other} is assigned to this trip: unassign it first")
    seen = [each for each in registry.at(run) if each.run.position != NONE]
    for tracked in seen:
        running = has_its_bus(registry, tracked) and state_of(registry, tracked, now_s) == "running"
        if tracked.run.position == tracked.run.last_position:
            raise _conflict("trip_id", "this trip is over")
        if running and tracked.run.position > 0 and tracked.vehicle_id != vehicle_id:
            message = f"bus {tracked.vehicle_id} is under way on this trip: take it out first"
            raise _conflict("trip_id", message)
    if not seen and run.end_s < now_s - LOOKAHEAD_S:
        raise _conflict("trip_id", "this trip is over")
