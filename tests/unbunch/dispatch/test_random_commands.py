"""Commands at random, among buses that take no notice of them."""

import random
from contextlib import suppress

import pytest

from tests import networks
from tests.reports import timetable_events
from unbunch import Command, CommandError, Controller
from unbunch.control import keeping
from unbunch.dispatch.commands import UNDO

NETWORKS = {
    "two ways": lambda: networks.two_way_network(stops=6, trips=6),
    "no layover": lambda: networks.two_way_network(stops=6, trips=6, layover_s=0.0),
    "a loop by headway": lambda: networks.loop_network(stops=8, trips=8, frequencies=True),
    "timed transfers": lambda: networks.pulse_network(trips=3),
}


def any_command(draw, near, now_s):
    """About the bus, trip and stop of some events."""
    one, other = draw.choice(near), draw.choice(near)
    run = {"trip_id": other.trip_id, "start_time": other.start_time}
    bus = {"vehicle_id": one.vehicle_id}
    type_, subject, more = draw.choice(
        [
            ("pause", draw.choice([bus, {"route_id": "R", "direction_id": 0}]), {}),
            ("cancel_trip", run, {}),
            ("remove_vehicle", bus, {}),
            ("close_stops", {"stop_ids": [one.stop_id, other.stop_id]}, {}),
            ("hold_vehicle", bus, {"hold_s": 120}),
            ("short_turn", bus, {"stop_id": one.stop_id}),
            ("assign_vehicle", bus, run),
        ]
    )
    if draw.random() < 0.25:
        return Command(UNDO[type_], **subject)
    return Command(type_, **subject, **more, until=draw.choice([None, now_s + 200, now_s + 200]))


def seen(fleet):
    view = fleet.view()
    buses = [(view.bus(id_), view.predictions(id_)) for id_ in sorted(view.vehicle_ids())]
    return buses, view.unfinished("R"), view.uncovered(), view.diverted(), fleet.commands.standing()


@pytest.mark.parametrize("limits", [None, "street"])
@pytest.mark.parametrize("name", NETWORKS)
def test_no_bus_is_advised_at_a_closed_stop_and_a_replay_or_a_snapshot_agrees(name, limits):
    network, draw = NETWORKS[name](), random.Random(f"{name} {limits}")
    events = timetable_events(network, types=("arrival", "ready", "departure"), noise_s=20)
    fleet, obeyed = Controller(network, "welfare", limits=limits), 0
    replayed = fleet.fresh()
    for n, event in enumerate(events):
        replayed.replay([event], answers := fleet.handle([event]))
        if n % 4 == 0:
            with suppress(CommandError):
                command = any_command(draw, events[max(n - 5, 0) : n + 60], event.time)
                fleet.preview(command)
                command, obeyed = fleet.check(command), obeyed + 1
                answers += (revised := fleet.obey(command))
                replayed.obey(command, given=revised)
        for told in filter(None, map(fleet.advice, fleet.view().vehicle_ids())):
            closures = fleet.commands.closures_of(told.route_id, told.stop_id)
            stands = [each for each in closures if each.until is None]
            assert not stands or told.status != "advised" or told.reason == "dispatcher", told
        if n % 50 == 49:
            restored = fleet.fresh()
            keeping.restore_commands(restored, fleet.commands.origins)
            keeping.restore_fleet(restored, keeping.dump_fleet(fleet))
            assert seen(fleet) == seen(replayed) == seen(restored)
    assert obeyed > 20
