"""A network written as GTFS imports as the same timetable, and leaves the agency's own data be."""

import csv
import io
import zipfile
from dataclasses import replace
from datetime import date

import pytest

from tests.feeds import BASE, STOP_TIMES_HEADER, stop_times, write_feed
from unbunch import build_line, import_gtfs, load_network
from unbunch.errors import FeedError
from unbunch.gtfs import write_gtfs
from unbunch.network.calendar import calendars_on
from unbunch.network.model import Timing

AGENCY = {
    "routes": BASE["routes"] + "rail,R,Railway,2",
    "trips": """route_id,service_id,trip_id,direction_id,block_id,trip_headsign,shape_id
        r1,week,t1,0,b,"Town, centre",s1
        r1,week,t2,0,b,Dogwood,s1
        r1,week,t3,0,,Dogwood,s1
        rail,week,train,1,,Coast,""",
    "stop_times": f"""{STOP_TIMES_HEADER},pickup_type,shape_dist_traveled
        t1,7:00:00,7:00:00,A,5,,0
        t1,,,B,10,3,1.1
        t1,7:09:00,7:10:00,C,15,,3.3
        t1,7:14:00,7:14:00,D,20,1,4.4
        t2,24:00:00,24:00:00,A,5,,0
        t2,,,B,10,3,1.1
        t2,24:09:00,24:09:00,C,15,,3.3
        t2,24:14:00,24:14:00,D,20,1,4.4
        t3,9:00:00,9:00:00,B,1,,0
        t3,9:09:00,9:09:00,D,2,,3.3
        train,8:00:00,8:00:00,D,1,,
        train,8:05:00,8:05:00,A,2,,""",
    "frequencies": "trip_id,start_time,end_time,headway_secs\nt3,09:00:00,10:00:00,600",
    "calendar_dates": "service_id,date,exception_type\nweek,20240704,2\nweek,20240706,1",
    "transfers": "from_stop_id,to_stop_id,from_trip_id,to_trip_id,transfer_type\n"
    "D,D,t2,train,1\nA,B,,,2",
    "shapes": "shape_id,shape_pt_lat,shape_pt_lon,shape_pt_sequence\ns1,41,-87.5,1",
    "feed_info": "feed_end_date\n20241130",
}


def rows(path, name):
    with zipfile.ZipFile(path) as archive:
        return list(csv.DictReader(io.StringIO(archive.read(name).decode())))


def running(network, day):
    return sorted(
        (
            [network.stops[stop].id for stop in network.patterns[trip.pattern].stops],
            [round(trip.start_s + each) for each in network.timings[trip.timing].departure_s],
            trip.block_id,
        )
        for trip in network.trips
        if trip.calendar in calendars_on(network, day)
    )


def test_an_imported_network_comes_back_the_same(tmp_path):
    network = import_gtfs(write_feed(tmp_path / "feed", **AGENCY), ["r1", "rail"])
    write_gtfs(network, tmp_path / "out.zip")
    again = import_gtfs(tmp_path / "out.zip")
    for part in ("stops", "timings", "calendars", "trips", "transfers", "timed_transfers"):
        assert getattr(again, part) == getattr(network, part)
    assert again.patterns[:2] == network.patterns[:2]
    assert again.feed_end == date(2024, 11, 30)


def test_a_built_in_network_keeps_its_times_and_blocks(tmp_path):
    write_gtfs(city := load_network("city"), tmp_path / "out.zip")
    day = city.study.service_date
    assert running(import_gtfs(tmp_path / "out.zip"), day) == running(city, day)


def test_versions_of_a_feed_are_written_as_one(tmp_path):
    july = BASE["calendar"].replace("20240101,20241231", "20240701,20240731")
    times = stop_times(t1="A 09:00, B 09:02", t2="A 09:10, B 09:12")
    feeds = write_feed(tmp_path / "a"), write_feed(tmp_path / "b", calendar=july, stop_times=times)
    write_gtfs(network := import_gtfs(feeds), tmp_path / "out.zip")
    again = import_gtfs(tmp_path / "out.zip")
    for day in (date(2024, 6, 28), date(2024, 7, 1), date(2024, 8, 1)):
        assert running(again, day) == running(network, day) != []


def test_only_the_trips_that_changed_are_rewritten_in_the_agencys_feed(tmp_path):
    source, out = write_feed(tmp_path / "feed", **AGENCY), tmp_path / "out.zip"
    before = import_gtfs(source)
    first, _, by_frequency = before.trips
    slower = Timing((0, 200, 700, 1000), (0, 200, 700, 1000), (1, 2, 3, 4))
    summer = replace(before.calendars[0], start=date(2024, 6, 1))
    retimed = replace(first, timing=len(before.timings), block_id="c")
    added = replace(retimed, id="new", start_s=85_000.0, calendar=1)
    after = replace(
        before,
        timings=(*before.timings, slower),
        calendars=(*before.calendars, summer),
        trips=(retimed, added, by_frequency),
    )
    write_gtfs(after, out, source)

    again = import_gtfs(out)
    for day in (date(2024, 5, 31), date(2024, 6, 3)):
        assert running(again, day) == running(after, day)
    assert {each.timepoints for each in again.patterns} == {
        each.timepoints for each in after.patterns
    }
    trips = {
        row["trip_id"]: (row["service_id"], row["trip_headsign"]) for row in rows(out, "trips.txt")
    }
    assert trips == {
        "t3": ("week", "Dogwood"),
        "train": ("week", "Coast"),
        "t1": ("week", "Town, centre"),
        "new": ("week~2", "Dogwood"),
    }
    calls = [row for row in rows(out, "stop_times.txt") if row["trip_id"] == "new"]
    assert [(row["pickup_type"], row["shape_dist_traveled"]) for row in calls] == [
        ("", "0"),
        ("3", "1.1"),
        ("", "3.3"),
        ("1", "4.4"),
    ]
    assert [row["from_stop_id"] for row in rows(out, "transfers.txt")] == ["A"]
    with zipfile.ZipFile(out) as archive:
        for name in ("shapes.txt", "routes.txt", "stops.txt", "frequencies.txt"):
            assert archive.read(name) == (source / name).read_bytes()


def test_a_network_with_no_coordinates_is_refused(tmp_path):
    with pytest.raises(FeedError, match="needs the stops' coordinates"):
        write_gtfs(build_line([60], 300, 10), tmp_path / "out.zip")
