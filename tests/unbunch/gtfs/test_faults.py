"""A fault costs only what it touches, and nothing implausible passes in silence."""

from datetime import date

import pytest

from tests.feeds import BASE, STOP_TIMES_HEADER, stop_times, write_feed
from unbunch.errors import FeedError
from unbunch.gtfs import import_gtfs, import_gtfs_with_notes
from unbunch.gtfs.summary import summarise
from unbunch.network.calendar import expiry_date, runs_on
from unbunch.network.model import Transfer

DATES = "service_id,date,exception_type\n"
# Route r2 has its own agency, service and stops. E is 111 m from B.
TWO = {
    "agency": "agency_id,agency_name,agency_timezone\na,A,America/Chicago\nb,B,America/Chicago",
    "routes": "route_id,agency_id,route_long_name,route_type\nr1,a,Main,3\nr2,b,Cross,3",
    "stops": BASE["stops"].rstrip() + "\nE,Elm,41.011,-87.5\nF,Fir,41.05,-87.5",
    "calendar": BASE["calendar"] + "sun,0,0,0,0,0,0,1,20240101,20241231",
    "trips": BASE["trips"] + "r2,sun,x,0,",
    "stop_times": BASE["stop_times"] + "x,08:00:00,08:00:00,E,1\nx,08:09:00,08:09:00,F,2",
    "frequencies": "trip_id,start_time,end_time,headway_secs\nx,8:00:00,9:00:00,600",
}


@pytest.fixture
def feed(tmp_path):
    def write(name=None, old="", new="", base=TWO, **files):
        if name:
            assert old in base[name]
            files[name] = base[name].replace(old, new, 1)
        return write_feed(tmp_path, **base | files)

    return write


def said(path, routes=()):
    network, notes = import_gtfs_with_notes(path, routes, strict=False)
    return network, summarise(network, notes, date(2024, 6, 1))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("agency", "B,America/", "B,", "agency.txt, row 3: agency_timezone 'Chicago' is not"),
        ("agency", "B,America/Chicago", "B,America/Denver", "differs from America/Chicago"),
        ("routes", "Cross,3", "Cross,bus", "routes.txt, row 3: route_type 'bus'"),
        ("routes", "Cross", "Cross, North", "routes.txt, row 3: 5 values for 4 columns"),
        ("stops", "41.05", "north", "stops.txt, row 7: stop_lat 'north'"),
        ("stops", "F,Fir", "F,Far,41,-87\nF,Fir", "stop_id 'F' appears twice"),
        ("calendar", "0,1,20240101", "0,1,2024", "calendar.txt, row 3: start_date '2024'"),
        ("trips", "sun,x,0", "sun,x,2", "trips.txt, row 4: direction_id '2'"),
        ("trips", "sun,x,0", "sun,x,1,\nr2,sun,x,0", "trip_id 'x' appears twice"),
        ("trips", "r2,sun", "r2,sat", "service_id 'sat' is not in calendar.txt"),
        ("trips", "r2,sun", "r9,sun", "route_id 'r9' is not in routes.txt"),
        ("stop_times", "08:09:00,F", "8h09,F", "stop_times.txt, row 11: departure_time '8h09'"),
        ("stop_times", "F,2", "G,2", "stop_id 'G' is not in stops.txt"),
        ("frequencies", "600", "ten", "frequencies.txt, row 2: headway_secs 'ten'"),
    ],
)
def test_a_fault_on_one_route_costs_its_trip_and_is_refused_only_if_strict_and_imported(
    feed, name, old, new, cause
):
    path = feed(name, old, new)
    network, summary = said(path)
    assert [trip.id for trip in network.trips] == ["t1", "t2"]
    assert [stop.id for stop in network.stops] == list("ABCD")
    assert cause in summary.partition("bad trips left out: 1\n    x: ")[2].partition("\n")[0]
    assert import_gtfs(path, ["r1"]).trips == network.trips
    with pytest.raises(FeedError, match=cause):
        import_gtfs(path)


def test_a_feed_with_no_sound_trip_is_refused_with_the_first_cause(feed):
    with pytest.raises(FeedError, match=r"every trip is left out.*row 3: stop_lat is blank"):
        said(feed("stops", "41.01", "", base=BASE))


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ('"Mill "Old Gate""', 'Mill "Old Gate"'),
        ('"Old Gate" Mill', '"Old Gate" Mill'),
        ('"Old Gate', '"Old Gate'),
        ('Old Gate"', 'Old Gate"'),
        ('"Mill, Old" Gate', "Mill, Old Gate"),
        ('"Mill\nOld Gate"', "Mill\nOld Gate"),
    ],
)
def test_a_stray_quote_swallows_no_row(feed, written, name):
    stops = BASE["stops"].replace("Birch", written).replace("Dogwood", '"Dog, wood"')
    network = import_gtfs(feed(base=BASE, stops=stops))
    assert [stop.name for stop in network.stops] == ["Ash", name, "Cedar", "Dog, wood"]


def test_two_stray_quotes_do_not_join_their_rows(feed):
    stops = BASE["stops"].replace("Ash", '"Ash').replace("Cedar", 'Cedar"')
    network = import_gtfs(feed(base=BASE, stops=stops))
    assert [stop.lat for stop in network.stops] == [41.0, 41.01, 41.03, 41.04]


def test_a_stray_quote_alters_no_id(feed):
    files = {name: BASE[name].replace("t2", '"t"2') for name in ("trips", "stop_times")}
    assert [trip.id for trip in import_gtfs(feed(base=BASE, **files)).trips] == ["t1", '"t"2']


def test_windows_1252_may_spoil_a_name_but_never_an_id(feed):
    path = feed()
    for name in ("stops", "stop_times"):
        text = TWO[name].replace("Birch", "Café").replace("F,", "É,")
        (path / f"{name}.txt").write_text(text, "cp1252")
    network, summary = said(path)
    assert [stop.name for stop in network.stops] == ["Ash", "Caf\ufffd", "Cedar", "Dogwood"]
    assert "x: stop_times.txt, row 11: stop_id '\ufffd' is not UTF-8 text" in summary
    assert import_gtfs(path, ["r1"]).trips == network.trips


def test_na_from_r_is_a_blank_and_not_one_block(feed):
    trips = BASE["trips"].replace("0,\n", "NA,NA\n")
    network = import_gtfs(feed("stop_times", "07:02:00,07:02:00", "NA,NA", BASE, trips=trips))
    assert [trip.block_id for trip in network.trips] == [None, None]
    assert network.timings[0].arrival_s == (0, 120, 360, 480)


def test_a_bad_date_costs_only_that_date(feed):
    path = feed(calendar_dates=DATES + "week,20240230,2\nweek,20240704,2")
    network, summary = said(path)
    assert network.calendars[0].removed == (date(2024, 7, 4),)
    assert "calendar_dates.txt, row 2: date '20240230' is not" in summary
    with pytest.raises(FeedError, match="20240230"):
        import_gtfs(path)
    assert len(import_gtfs(path, ["r2"]).trips) == 1


HOLIDAY = {"calendar_dates": DATES + "week,20300703,1\nsun,20300703,1"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (HOLIDAY | {"calendar": ""}, "calendar.txt has no rows, so trips run only on the dates"),
        (HOLIDAY | {"calendar": BASE["calendar"].split()[0]}, "calendar.txt has no rows"),
        (HOLIDAY | {"calendar": None}, "no calendar.txt, so trips run only on: 2030-07-03"),
        ({"calendar": TWO["calendar"].replace("0,1,2024", "0,0,2024")}, ": sun (trips: 1)"),
        ({"calendar_dates": DATES + "Week,20240704,2"}, "that no trip names left out: 1"),
        ({"calendar_dates": ""}, "calendar_dates.txt is empty"),
        ({"frequencies": ""}, "frequencies.txt is empty"),
        ({"stop_times": BASE["stop_times"]}, "no trip left out: 1 (such as routes.txt, row 3): r2"),
        ({"stop_times": TWO["stop_times"] + "\ny,,,A,1"}, "is not in trips.txt left out: 1"),
    ],
)
def test_service_that_vanishes_is_named(feed, files, words):
    assert words in said(feed(**files))[1]


@pytest.mark.parametrize("name", ["calendar_dates.csv", "Calendar_Dates.txt.txt"])
def test_a_file_that_a_spreadsheet_renamed_is_read(feed, name):
    (feed() / name).write_text(DATES + "week,20240704,2")
    assert not runs_on(import_gtfs(feed()).calendars[0], date(2024, 7, 4))


@pytest.mark.parametrize("name", ["calendar_dates.xlsx", "calendar-date (1).txt", "stops.csv"])
def test_a_file_that_looks_meant_and_is_not_read_is_named(feed, name):
    (feed() / name).write_text(DATES)
    assert f"{name} is not read" in said(feed())[1]


def test_an_on_demand_row_costs_a_fixed_trip_only_that_row(feed):
    rows = f"""{STOP_TIMES_HEADER},location_id,start_pickup_drop_off_window
    t1,7:00,7:00,A,1,,\nt1,,,,2,zone,7:00:00\nt1,,,C,3,,7:02:00\nt1,7:09,7:09,D,4,,
    t2,,,,1,zone,8:00:00\nt2,,,,2,zone,8:00:00"""
    network = import_gtfs(feed(base=BASE, stop_times=rows))
    assert [trip.id for trip in network.trips] == ["t1"]
    assert (network.timings[0].stop_sequence, network.timings[0].arrival_s) == ((1, 4), (0, 540))


@pytest.mark.parametrize(
    ("rules", "walk_s"),
    [
        ("B,E,2,300,,,,\nB,E,2,900,t1,x,,", 300),
        ("B,E,2,900,t1,x,,", 111),
        ("B,E,3,,t1,,,", 111),
        ("B,E,2,900,,,r1,r9", 111),
        ("B,E,2,900,,,r1,r2\nB,E,2,300,,,,", 900),  # Those are the only routes at B and E.
        ("B,E,2,300,,,,\nhub,hub,2,600,,,,", 300),
        ("B,gone,2,300,,,,", 111),
    ],
)
def test_a_walk_takes_the_most_specific_rule_that_holds_for_everyone(feed, rules, walk_s):
    header = "from_stop_id,to_stop_id,transfer_type,min_transfer_time,from_trip_id,to_trip_id,"
    stops = TWO["stops"].replace("stop_lon", "stop_lon,parent_station")
    for lat in ("41.01,", "41.011,"):
        stops = stops.replace(f"{lat}-87.5", f"{lat}-87.5,hub")
    path = feed(stops=stops, transfers=f"{header}from_route_id,to_route_id\n{rules}")
    assert import_gtfs(path).transfers[0] == Transfer(1, 4, walk_s)


@pytest.mark.parametrize(
    ("files", "expiry"),
    [
        (HOLIDAY, date(2024, 12, 31)),
        (HOLIDAY | {"feed_info": "feed_lang,feed_end_date\nen,20240430"}, date(2024, 4, 30)),
        ({"feed_info": "feed_end_date\n20990101"}, date(2024, 12, 31)),
        ({"feed_info": "feed_end_date\nsoon"}, date(2024, 12, 31)),
        ({"feed_info": "feed_lang\nen"}, date(2024, 12, 31)),
        ({"calendar_dates": DATES + "week,20250102,1"}, date(2025, 1, 2)),
    ],
)
def test_a_timetable_expires_with_its_regular_service_or_its_feed(feed, files, expiry):
    network, notes = import_gtfs_with_notes(feed(**files))
    assert expiry_date(network) == expiry
    assert f"expired on {expiry}" in summarise(network, notes, date(2026, 1, 1))


@pytest.mark.parametrize(
    ("calls", "start_s", "arrival_s"),
    [
        ("A 07:00, B 00:00, C 00:00, D 07:08", 25_200, (0, 120, 360, 480)),
        ("A 00:00/07:00, B 07:02, C 07:06, D 07:08/00:00", 25_200, (0, 120, 360, 480)),
        ("A 23:56, B 00:00, C 00:00, D 24:04", 86_160, (0, 120, 360, 480)),
        ("A 00:00, B 00:00, C 00:00, D 00:08", 0, (0, 120, 360, 480)),
        ("A 00:00, B 00:01, C 00:07, D 00:08", 0, (0, 60, 420, 480)),
        ("A 23:57, B 00:00, C 00:03, D 00:05", 86_220, (0, 180, 360, 480)),
    ],
)
def test_midnight_is_a_blank_unless_the_trip_passes_it_there(feed, calls, start_s, arrival_s):
    network = import_gtfs(feed(base=BASE, stop_times=stop_times(t1=calls)))
    assert (network.trips[0].start_s, network.timings[0].arrival_s) == (start_s, arrival_s)


@pytest.mark.parametrize("calls", ["A 07:00, F, D 07:08", "F, A 07:00, B 07:02"])
def test_a_stop_on_the_other_side_of_the_world_is_named(feed, calls):
    times = stop_times(t1="A 07:00, D 07:08", t2=calls, x="E 08:00, D 08:09")
    path = feed("stops", "41.05,-87.5", "41.05,87.5", stop_times=times)
    network, summary = said(path)
    assert [trip.id for trip in network.trips] == ["t1", "x"]
    assert "t2: stops.txt, row 7: stop_id 'F' at 41.05, 87.5 is 10,8" in summary
    with pytest.raises(FeedError, match="check stop_lat and stop_lon"):
        import_gtfs(path)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("stops", TWO["stops"].replace("-87", "87"), "longitude 87.5, far from America/Chicago"),
        ("stops", TWO["stops"].replace("41.05", "41.5"), "implausibly fast"),
        ("stops", TWO["stops"].replace("41.05", "41.011"), "all have one position"),
        ("stop_times", TWO["stop_times"].replace("08:09", "18:09"), "take over 2 hours"),
        ("stop_times", TWO["stop_times"].replace(",08:0", ",80:0"), "start after 48:00:00"),
        ("frequencies", TWO["frequencies"].replace("600", "10"), "may be in minutes"),
    ],
)
def test_what_is_hard_to_believe_is_kept_and_named(feed, name, text, words):
    assert "Nothing needed repair" in said(feed())[1]
    network, summary = said(feed(**{name: text}))
    assert (len(network.trips), words in summary) == (3, True)
