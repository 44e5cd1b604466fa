"""What a GTFS feed says ends up in the network, and what is wrong with it is named."""

from datetime import date

import pytest

from tests.feeds import BASE, STOP_TIMES_HEADER, stop_times, write_feed
from unbunch.errors import FeedError
from unbunch.gtfs import import_gtfs, import_gtfs_with_notes
from unbunch.network.model import Calendar, Frequency, Timing, Transfer
from unbunch.network.store import read_network, save_network

FREQUENCIES = "trip_id,start_time,end_time,headway_secs,exact_times\n"
ONE_BLOCK = "route_id,service_id,trip_id,block_id\nr1,week,t1,b\nr1,week,t2,b"
TWO_ROUTES = {
    "routes": "route_id,route_short_name,route_type\nr1,1,3\nr2,2,704",
    "trips": "route_id,service_id,trip_id\nr1,week,t1\nr2,week,t2",
    "stops": BASE["stops"] + "E,Elm,41.011,-87.5",
    "stop_times": stop_times(t1="A 07:00, B 07:02", t2="E 07:00, D 07:09"),
}


@pytest.fixture
def imported(tmp_path):
    return lambda **files: import_gtfs(write_feed(tmp_path, **files))


def edited(name, old, new):
    assert old in BASE[name]
    return {name: BASE[name].replace(old, new, 1)}


def test_trips_share_their_pattern_and_timing(imported):
    network = imported()
    (pattern,) = network.patterns
    assert [network.stops[stop].id for stop in pattern.stops] == ["A", "B", "C", "D"]
    assert pattern.distance_m == pytest.approx([0, 1112, 3336, 4448], abs=1)
    assert network.timings == (Timing((0, 120, 360, 480), (0, 120, 360, 480), (1, 2, 3, 4)),)
    assert [(trip.id, trip.start_s) for trip in network.trips] == [("t1", 25_200), ("t2", 25_800)]
    assert (network.routes[0].name, network.timezone) == ("1 Main", "America/Chicago")


def test_a_short_turn_past_midnight_is_its_own_pattern(imported):
    network = imported(stop_times=stop_times(t1="A 7:00, D 7:08", t2="A 28:05/28:10, C 28:16"))
    late = network.trips[1]
    assert [pattern.stops for pattern in network.patterns] == [(0, 2), (0, 1)]
    assert (late.start_s, network.timings[late.timing].arrival_s) == (101_400, (-300, 360))


def test_calls_are_ordered_by_the_number_of_their_sequence(imported):
    network = imported(stop_times=f"{STOP_TIMES_HEADER}\nt1,7:09,7:09,B,10\nt1,7:00,7:00,A,9")
    assert network.timings == (Timing((0, 540), (0, 540), (9, 10)),)


@pytest.mark.parametrize(
    "files",
    [
        edited("stop_times", "07:02:00,07:02:00,B,2", "7:02 AM,7:02,B,2.0"),
        edited("stop_times", "07:02:00,07:02:00", ","),
        edited("stop_times", "t2", "t1,07:00:00,07:00:00,A,1\nt2"),
        edited("calendar", "20240101,20241231", "2024-01-01,2024/12/31"),
        edited("calendar", "20240101", "20240101.0"),
        {"stops": BASE["stops"].replace(",", ";").replace(".", ",")},
        {"stops": BASE["stops"] + "door,A door,,"},
        {"frequencies": "", "transfers": "from_stop_id,to_stop_id,transfer_type"},
    ],
)
def test_other_spellings_give_the_same_network(imported, files):
    assert imported() == imported(**files)


def test_afternoon_times_from_a_spreadsheet_are_understood(imported):
    network = imported(stop_times=f"{STOP_TIMES_HEADER}\nt1,12:50 PM,,A,1\nt1,1:00:00 pm,,B,2")
    assert (network.trips[0].start_s, network.timings[0].arrival_s) == (46_200, (0, 600))


def test_calendar_dates_add_to_a_calendar_or_stand_alone(imported, tmp_path):
    dates = "service_id,date,exception_type\nweek,20240704,2\nweek,20240706,1"
    exceptions = {"added": (date(2024, 7, 6),), "removed": (date(2024, 7, 4),)}
    assert imported(calendar_dates=dates).calendars == (
        Calendar("week", (0, 1, 2, 3, 4), date(2024, 1, 1), date(2024, 12, 31), **exceptions),
    )
    alone = import_gtfs(write_feed(tmp_path / "alone", calendar=None, calendar_dates=dates))
    assert alone.calendars == (Calendar("week", **exceptions),)


def test_a_calendar_that_no_trip_names_gets_a_note(tmp_path):
    dates = "service_id,date,exception_type\nweek,20240706,1"
    feed = write_feed(tmp_path, calendar_dates=dates, **edited("calendar", "week,", "Week,"))
    (note,) = import_gtfs_with_notes(feed)[1]
    assert (note.file, note.row) == ("calendar.txt", 2)


def test_frequency_windows_are_ordered_and_never_overlap(imported):
    network = imported(frequencies=FREQUENCIES + "t1,9:00,25:00,600,1\nt1,6:00,9:30,300,")
    assert [trip.frequencies for trip in network.trips] == [
        (Frequency(21_600, 32_400, 300), Frequency(32_400, 90_000, 600, exact_times=True)),
        (),
    ]


@pytest.mark.parametrize(
    ("second_start", "files", "loop"),
    [
        ("07:12", {"trips": ONE_BLOCK}, True),
        ("07:13", {"trips": ONE_BLOCK}, False),
        ("07:10", {}, False),
        ("07:13", {"frequencies": FREQUENCIES + "t1,6:00,9:00,300,0"}, True),
    ],
)
def test_a_round_trip_is_a_loop_only_if_buses_run_straight_on(imported, second_start, files, loop):
    times = stop_times(t1="A 07:00, B, A 07:10", t2=f"A {second_start}, B, A 07:30")
    assert [pattern.loop for pattern in imported(stop_times=times, **files).patterns] == [loop]


def test_nobody_boards_without_pick_up_or_alights_without_drop_off(imported):
    rows = ["t1,7:00,,A,1,0,0", "t1,,,B,2,1,2", "t1,,,C,3,3,1", "t1,7:09,,D,4,,"]
    header = f"{STOP_TIMES_HEADER},pickup_type,drop_off_type"
    (pattern,) = imported(stop_times="\n".join([header, *rows])).patterns
    assert pattern.pickup == (True, False, True, True)
    assert pattern.drop_off == (True, True, False, True)
    assert (pattern.demand.boarding, pattern.demand.alighting) == ((1, 0, 1, 0), (0, 1, 0, 1))


@pytest.mark.parametrize(
    ("calls", "riders"),
    [
        ("A 07:00, B 07:02", 35),
        # Of A's riders 1 / (1 + exp(2224 / 4000)) = 0.364 pass B, so 0.682 of all ride B-C.
        ("A 07:00, B 07:02, C 07:06", 51.3),
        # Half ride out and half ride back.
        ("A 07:00, B 07:02, A 07:04", 70),
    ],
)
def test_peak_demand_half_fills_a_bus(imported, calls, riders):
    by_hour = imported(stop_times=stop_times(t1=calls)).patterns[0].demand.riders_per_trip
    assert by_hour[8] == by_hour[17] == riders
    assert by_hour[2] < by_hour[12] < riders


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("", [(1, 3, 111), (3, 1, 111)]),
        ("B,E,3,\nE,B,2,300\nB,B,1,", [(3, 1, 300)]),
        ("A,D,0,", [(0, 2, 4448), (1, 3, 111), (3, 1, 111)]),
    ],
)
def test_transfers_join_nearby_routes_unless_the_feed_says_otherwise(imported, rows, expected):
    transfers = "from_stop_id,to_stop_id,transfer_type,min_transfer_time\n" + rows
    network = imported(**TWO_ROUTES, transfers=transfers)
    assert network.transfers == tuple(Transfer(*transfer) for transfer in expected)


@pytest.mark.parametrize("name", ["r2", "2"])
def test_a_chosen_route_brings_only_its_own_stops(tmp_path, name):
    network = import_gtfs(write_feed(tmp_path, **TWO_ROUTES), routes=[name])
    assert [part.id for part in (*network.routes, *network.stops)] == ["r2", "D", "E"]


def test_an_unknown_route_lists_the_known_ones(tmp_path):
    with pytest.raises(FeedError, match="no route '9'; its ids are r1, r2"):
        import_gtfs(write_feed(tmp_path, **TWO_ROUTES), routes=["9"])


def test_rail_is_left_out_with_a_note_unless_asked_for(tmp_path):
    feed = write_feed(tmp_path, **TWO_ROUTES | {"routes": "route_id,route_type\nr1,3\nr2,1"})
    network, (note,) = import_gtfs_with_notes(feed)
    assert [route.id for route in network.routes] == ["r1"]
    assert (note.file, note.row, note.count) == ("routes.txt", 3, 1)
    assert import_gtfs(feed, routes=["r2"]).routes[0].capacity == 200


def test_a_trip_with_one_stop_is_left_out_with_a_note(tmp_path):
    feed = write_feed(tmp_path, stop_times=stop_times(t1="A 07:00, B 07:02", t2="C 08:00"))
    network, (note,) = import_gtfs_with_notes(feed)
    assert ([trip.id for trip in network.trips], note.file, note.row) == (["t1"], "trips.txt", 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"stops": None}, "has no stops.txt"),
        ({"stop_times": None}, "not a GTFS feed"),
        ({"calendar": None}, "service_id 'week' is not in calendar.txt"),
        ({"stop_times": STOP_TIMES_HEADER}, "no trip of two or more stops"),
        ({"stop_times": stop_times(t1="A, B")}, "row 2: trip_id 't1' has no time"),
        ({"stop_times": stop_times(t1="A 7:00," * 2000 + "B")}, "has over 2,000 stops"),
        (edited("agency", "America/", ""), "agency.txt, row 2: agency_timezone 'Chicago'"),
        (edited("routes", ",3", ",2"), "no bus routes"),
        (edited("stops", "41.01", "NaN"), "stops.txt, row 3: stop_lat 'NaN' is not"),
        (edited("stops", "41.01", ""), "stops.txt, row 3: stop_lat is blank"),
        (edited("stops", "41.01,-87.5", "0,0"), "stops.txt, row 3: stop_id 'B' lies at 0, 0"),
        (edited("calendar", "20240101", "01/02/2024"), "row 2: start_date '01/02/2024' is not"),
        (edited("calendar", "20240101", "20240230"), "row 2: start_date '20240230' is not"),
        (edited("calendar", "20240101", "20250101"), "row 2: end_date '2024-12-31' is before"),
        (edited("calendar", "1,1,1,1,1", "0,0,0,0,0"), "runs on any date"),
        (edited("trips", "r1,week,t2", "r9,week,t2"), "trips.txt, row 3: route_id 'r9' is not in"),
        (edited("trips", "week,t2", "sun,t2"), "trips.txt, row 3: service_id 'sun' is not in"),
        (edited("trips", "t2,0", "t1,1"), "trips.txt, row 3: trip_id 't1' appears twice"),
        (edited("trips", "t2,0", "t2,East"), "trips.txt, row 3: direction_id 'East'"),
        (edited("stop_times", "t2", "t9"), "stop_times.txt, row 6: trip_id 't9' is not in"),
        (edited("stop_times", "07:02:00", "07:62:00"), "row 3: arrival_time '07:62:00'"),
        (edited("stop_times", "07:02:00", "999:00:00"), "at most 168 hours"),
        (edited("stop_times", "B,2", "B,1"), "row 3: stop_sequence '1' appears twice"),
        ({"frequencies": FREQUENCIES + "t1,6:00,9:00,0,"}, "row 2: headway_secs '0'"),
        ({"frequencies": FREQUENCIES + "t1,22:00,1:00,600,"}, "row 2: trip_id 't1' ends before"),
        (
            {"frequencies": FREQUENCIES + "".join(f"t1,{h}:00,168:00,10,\n" for h in range(60))},
            "limit of 2,000,000 runs",
        ),
    ],
)
def test_a_broken_feed_is_named_by_file_row_and_cause(imported, files, message):
    with pytest.raises(FeedError) as caught:
        imported(**files)
    assert message in str(caught.value)


# The counts are those of each feed's trips.txt.
@pytest.mark.parametrize(
    ("name", "trips"),
    [
        ("bullrunner", 15),
        ("cta-route20", 95),
        ("fortaleza", 2292),
        ("samtrans", 3721),
        ("umich", 11_320),
        ("wmata", 4167),
    ],
)
def test_real_feeds_import_and_read_back(shared_data, tmp_path, name, trips):
    network, notes = import_gtfs_with_notes(shared_data / name / "gtfs.zip")
    left_out = sum(note.count for note in notes if note.file == "trips.txt")
    assert len(network.trips) + left_out == trips
    save_network(network, tmp_path / "network.json")
    assert read_network(tmp_path / "network.json") == network


def marked_stop_times(*trips):
    """Each trip calls at A to D, with a `timepoint` for each; "-" is a blank one with no time."""
    rows = [f"{STOP_TIMES_HEADER},timepoint"]
    for trip, marks in enumerate(trips, 1):
        for position, mark in enumerate(marks):
            time = "" if mark == "-" else f"0{trip}:0{position}:00"
            rows.append(f"t{trip},{time},{time},{'ABCD'[position]},{position},{mark.strip('-')}")
    return "\n".join(rows)


@pytest.mark.parametrize(
    ("trips", "expected"),
    [
        (["1011"] * 3, (0, 2, 3)),
        (["1 01"] * 3, (0, 1, 3)),
        (["1-11"] * 3, (0, 2, 3)),
        (["1101", "1011", "1011"], (0, 2, 3)),
        (["1111"] * 3, None),
    ],
)
def test_timepoints_are_the_exact_times_of_most_trips_of_one_pattern(imported, trips, expected):
    network = imported(trips=BASE["trips"] + "r1,week,t3,0,", stop_times=marked_stop_times(*trips))
    assert [pattern.timepoints for pattern in network.patterns] == [expected]


def test_a_row_repeated_with_another_timepoint_is_read_once(imported):
    rows = marked_stop_times("1011", "1011") + "\nt1,01:01:00,01:01:00,B,1,1"
    assert imported(stop_times=rows).patterns[0].timepoints == (0, 2, 3)
