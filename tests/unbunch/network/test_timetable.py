"""A day's platforms, blocks and target headways."""

from dataclasses import replace

from tests import networks
from tests.networks import DAY, network_of, pattern, trips_of
from unbunch.network.layout import lay_out
from unbunch.network.model import Frequency, Trip
from unbunch.network.timetable import build_timetable, routes_without_blocks


def timetable_of(network, turnarounds=None):
    return build_timetable(network, lay_out(network), DAY, turnarounds)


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


def shuttle(out_s, back_s):
    """Ten minutes each way, with no blocks. Trips are named by direction and start."""
    patterns = [pattern(range(11)), pattern(reversed(range(11)), direction_id=1)]
    trips = [Trip(f"out{s}", 0, 0, 0, s) for s in out_s]
    return network_of(patterns, trips + [Trip(f"back{s}", 1, 1, 0, s) for s in back_s])


def inferred_links(network, turnarounds):
    timetable = timetable_of(network, turnarounds)
    ids = [network.trips[trip].id for trip in timetable.trip]
    runs = timetable.inferred.nonzero()[0]
    assert timetable.previous[timetable.next[runs]].tolist() == runs.tolist()
    assert not timetable.through[runs].any()
    return {ids[run]: ids[timetable.next[run]] for run in runs}


def test_without_blocks_the_first_bus_in_takes_the_first_trip_after_its_turnaround():
    network = shuttle([0, 100, 1500], [659, 660, 900])
    links = {"out0": "back660", "out100": "back900", "back659": "out1500"}
    assert inferred_links(network, {0: 60.0}) == links


def test_turnarounds_are_inferred_only_on_the_routes_named():
    for turnarounds in (None, {1: 60.0}):
        assert timetable_of(shuttle([0], [900]), turnarounds).next.tolist() == [-1, -1]


def test_a_bus_that_would_stand_over_half_an_hour_spare_leaves_service():
    assert inferred_links(shuttle([0, 1], [2461]), {0: 60.0}) == {"out1": "back2461"}


def test_a_bus_turns_to_a_stop_across_the_street_but_not_400_m_away():
    network = shuttle([0], [900])
    for north_degrees, links in ((0.001, {"out0": "back900"}), (0.0036, {})):
        across = replace(network.stops[10], id="across", lat=north_degrees)
        patterns = (network.patterns[0], pattern([11, *reversed(range(10))], direction_id=1))
        moved = replace(network, stops=(*network.stops, across), patterns=patterns)
        assert inferred_links(moved, {0: 60.0}) == links


def test_runs_by_frequency_turn_around_whatever_block_they_name():
    window = (Frequency(0.0, 1200.0, 400.0),)
    trips = [Trip(str(i), i, i, 0, 0.0, "B", window) for i in range(2)]
    network = replace(shuttle([], []), trips=tuple(trips))
    assert timetable_of(network, {0: 60.0}).next.tolist() == [5, 4, -1, -1, -1, -1]
    assert routes_without_blocks(network) == ["R"]


def test_blocks_and_loops_need_no_inference():
    for network in (networks.two_way_network(), networks.loop_network()):
        assert routes_without_blocks(network) == []
        assert inferred_links(network, {0: 0.0}) == {}
        assert (timetable_of(network, {0: 0.0}).next == timetable_of(network).next).all()
