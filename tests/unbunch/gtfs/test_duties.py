"""Reliefs and breaks, from blocks and from TODS, as a day's timetable has them."""

from datetime import date

import pytest

from tests.feeds import BASE, stop_times, write_feed, zip_feed
from unbunch import import_gtfs, load_network
from unbunch.errors import FeedError
from unbunch.gtfs import import_gtfs_with_notes
from unbunch.network.layout import lay_out
from unbunch.network.store import save_network
from unbunch.network.timetable import NO_RUN, build_timetable

MONDAY = date(2024, 3, 4)
HEADER = (
    "service_id,run_id,event_sequence,piece_id,block_id,event_type,trip_id,"
    "start_location,start_time,start_mid_trip,end_location,end_time,end_mid_trip\n"
)
TIMES = stop_times(
    t1="A 07:00, B 07:05, C 07:10, D 07:15",
    t2="D 07:20, C 07:25, B 07:30, A 07:35",
    t3="A 08:10, B 08:15, C 08:20/08:30, D 08:35",
    t4="D 08:40, C 08:45, B 08:50, A 08:55",
)
RELIEF_IN_MID_TRIP = """week,1,10,,,Sign-in,,garage,06:40,,garage,06:45,
    week,1,20,,,Operator,t1,A,07:00,2,D,07:15,2
    week,1,30,,,Operator,t2,D,07:20,2,A,07:35,2
    week,1,40,,,Meal Break,,A,07:37,,A,08:07,
    week,1,50,,,Operator,t3,A,08:10,2,B,08:15,1
    week,2,10,,,Operator,t3,B,08:15,1,C,08:20,1
    week,2,20,,,break,,C,08:20,,C,08:28,
    week,2,30,,,Operator,t3,C,08:30,1,D,08:35,2
    week,2,100,,,Operator,t4,D,08:40,2,A,08:55,2
    week,2,110,,,Pull-in,deadhead,A,08:55,2,garage,09:10,2
"""


def feed(folder, events=None, block="b", **files):
    rows = "".join(f"r1,week,t{n},{(n + 1) % 2},{block}\n" for n in (1, 2, 3, 4))
    trips = "route_id,service_id,trip_id,direction_id,block_id\n" + rows
    run_events = events and HEADER + events
    return write_feed(
        folder, **{"trips": trips, "stop_times": TIMES, "run_events": run_events} | files
    )


def day_of(network, day=MONDAY):
    return build_timetable(network, lay_out(network), day, {0: 60.0})


def reliefs(network, day=MONDAY):
    timetable, stops = day_of(network, day), lay_out(network).stop
    return [
        f"{network.trips[timetable.trip[run]].id} {network.stops[stops[at]].id}"
        for run, at, relief in zip(
            timetable.run, timetable.pattern_stop, timetable.relief, strict=True
        )
        if relief
    ]


def test_a_block_ends_in_a_relief_and_an_inferred_one_does_not(tmp_path):
    assert reliefs(import_gtfs(feed(tmp_path))) == ["t4 A"]
    assert reliefs(import_gtfs(feed(tmp_path, block=""))) == []


@pytest.mark.parametrize("block", ["b", ""])
def test_duties_give_reliefs_and_breaks_with_or_without_blocks(tmp_path, block):
    save_network(import_gtfs(feed(tmp_path, RELIEF_IN_MID_TRIP, block)), tmp_path / "n.json")
    network = load_network(tmp_path / "n.json")
    timetable = day_of(network)
    assert reliefs(network) == ["t3 B", "t4 A"]
    assert timetable.break_s.tolist() == [0, 1800, 0, 0]
    assert timetable.mid_trip_break_s.tolist() == [0] * 10 + [480] + [0] * 5
    assert timetable.next.tolist() == [1, 2, 3, NO_RUN]
    assert timetable.has_duty.all()
    assert not timetable.inferred.any()


def test_a_relief_in_mid_trip_is_found_by_its_stop_where_the_file_does_not_flag_it(tmp_path):
    unflagged = RELIEF_IN_MID_TRIP.replace(",1\n", ",\n").replace(",2\n", ",\n")
    assert reliefs(import_gtfs(feed(tmp_path, unflagged))) == ["t3 B", "t4 A"]


def test_a_driver_who_hands_the_bus_over_for_a_meal_is_relieved_and_the_bus_has_no_break(tmp_path):
    events = """week,1,1,,,Operator,t1,A,07:00,,D,07:15,
        week,1,2,,,Break,,D,07:15,,D,08:35,
        week,1,3,,,Operator,t4,D,08:40,,A,08:55,
        week,2,1,,,Operator,t2,D,07:20,,A,07:35,"""
    network, notes = import_gtfs_with_notes(feed(tmp_path, events))
    assert reliefs(network) == ["t1 D", "t2 A", "t4 A"]
    assert not day_of(network).break_s.any()
    assert day_of(network).has_duty.tolist() == [True, True, False, True]
    assert "trips that no driver's run names: t3" in map(str, notes)


def test_a_break_may_lie_within_a_trips_event_or_between_two_pieces(tmp_path):
    events = """week,1,1,am,,Operator,t2,D,07:20,,A,07:35,
        week,1,2,pm,,Operator,t3,A,08:10,,D,08:35,
        week,1,3,pm,,Lunch,t3,C,08:21,,C,08:29,
        week,1,4,pm,,Operator,t4,D,08:40,,A,08:55,"""
    timetable = day_of(import_gtfs(feed(tmp_path, events)))
    assert timetable.break_s.tolist() == [0, 2100, 0, 0]
    assert timetable.mid_trip_break_s.tolist() == [0] * 10 + [480] + [0] * 5


def test_duties_are_read_from_a_folder_a_zip_or_a_file_of_their_own(tmp_path):
    inside = import_gtfs(feed(tmp_path / "inside", RELIEF_IN_MID_TRIP))
    (tods := tmp_path / "tods").mkdir()
    (tmp_path / "inside/run_events.txt").rename(tods / "Run_Events.csv")
    for duties in (tods, zip_feed(tods, "tods/"), tods / "Run_Events.csv"):
        assert import_gtfs(tmp_path / "inside", duties=duties) == inside
    with pytest.raises(FeedError, match=r"has no run_events\.txt"):
        import_gtfs(tmp_path / "inside", duties=tmp_path / "inside")


def test_duties_of_another_feed_are_refused(tmp_path):
    with pytest.raises(FeedError, match=r"names no trip of trips\.txt"):
        import_gtfs(feed(tmp_path, RELIEF_IN_MID_TRIP.replace(",t", ",old")))


def test_a_file_of_the_standards_first_version_is_named_and_does_not_stop_the_import(tmp_path):
    network, notes = import_gtfs_with_notes(feed(tmp_path, run_events="run_event_id,piece_id\n1,2"))
    assert not day_of(network).has_duty.any()
    assert ["for want of TODS 2" in str(note) for note in notes] == [True]


def test_a_bad_row_costs_its_run_and_invents_no_relief(tmp_path):
    path = feed(tmp_path, RELIEF_IN_MID_TRIP.replace("07:20", "soon"))
    with pytest.raises(FeedError, match=r"run_events\.txt, row 4: start_time 'soon'"):
        import_gtfs(path)
    network = import_gtfs(path, strict=False)
    assert day_of(network).has_duty.tolist() == [False, False, True, True]
    assert reliefs(network) == ["t3 B", "t4 A"]


def interlined(folder, **others):
    """The trips named are on route r2, each with the service given."""
    rows = [f"r{1 + (t in others)},{others.get(t, 'week')},{t},b" for t in ("t1", "t2", "t3", "t4")]
    path = feed(
        folder,
        trips="\n".join(["route_id,service_id,trip_id,block_id", *rows]),
        routes=BASE["routes"] + "r2,2,Other,3",
        calendar=BASE["calendar"] + "sunday,0,0,0,0,0,0,1,20240101,20241231",
    )
    return import_gtfs(path, ["r1"])


def test_a_block_that_goes_on_to_a_route_left_out_has_no_next_trip_and_no_relief(tmp_path):
    network = interlined(tmp_path, t2="week", t4="week")
    assert day_of(network).next.tolist() == day_of(network).previous.tolist() == [NO_RUN] * 2
    assert reliefs(network) == []
    assert (network.trips[1].left_out_until_s, network.trips[1].left_out_s) == (27_300, 31_200)


def test_a_trip_left_out_on_other_days_does_not_cut_a_block(tmp_path):
    network = interlined(tmp_path, t2="sunday", t4="sunday")
    assert day_of(network).next.tolist() == [1, NO_RUN]
    assert reliefs(network) == ["t3 D"]
