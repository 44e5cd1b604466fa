"""A day's platforms, blocks and target headways."""

from dataclasses import replace

from tests import networks
from tests.networks import DAY, network_of, pattern, trips_of
from unbunch.network.layout import lay_out
from unbunch.network.model import Trip
from unbunch.network.timetable import build_timetable


def timetable_of(network):
    return build_timetable(network, lay_out(network), DAY)


def test_a_platform_is_one_lines_one_pass_at_a_stop_with_pick_up():
    closed = replace(pattern([0, 1, 2, 3]), pickup=(True, False, True, True))
    patterns = [pattern([0, 1, 0, 2]), closed, pattern([0, 1], direction_id=1)]
    platforms = lay_out(network_of(patterns, [])).platform.tolist()
    assert platforms == [0, 1, 2, -1, 0, -1, 3, -1, 4, -1]


def test_targets_are_the_scheduled_gaps_and_the_ends_mirror_theirs():
    trips = [Trip(str(start_s), 0, 0, 0, start_s) for start_s in (600.0, 0.0, 200.0)]
    timetable = timetable_of(network_of([pattern([0, 1])], trips))
    assert timetable.forward_target_s[::2].tolist() == [200, 200, 400]
    assert timetable.backward_target_s[::2].tolist() == [200, 400, 400]
    assert timetable.last_bus[::2].tolist() == [False, False, True]


def test_a_block_runs_through_only_with_a_short_layover():
    for layover_s, through in ((60.0, True), (300.0, False)):
        timetable = timetable_of(networks.two_way_network(trips=1, layover_s=layover_s))
        assert (timetable.next.tolist(), timetable.through.tolist()) == ([1, -1], [through, False])


def test_on_a_loop_the_first_bus_back_goes_next():
    timetable = timetable_of(networks.loop_network(trips=5, frequencies=True))
    assert timetable.previous.tolist() == [-1, -1, -1, 0, 1]


def test_a_day_without_service_is_empty():
    network = network_of([pattern([0, 1])], trips_of(0, 2))
    assert len(build_timetable(network, lay_out(network), DAY.replace(2030)).run) == 0
