"""Timed transfers, from `transfers.txt` to a day's connections."""

from datetime import date

import pytest

from tests.feeds import BASE, stop_times, write_feed
from unbunch import import_gtfs, load_network
from unbunch.gtfs import import_gtfs_with_notes
from unbunch.network.layout import lay_out
from unbunch.network.store import save_network
from unbunch.network.timetable import build_timetable

HEADER = (
    "from_stop_id,to_stop_id,from_route_id,to_route_id,from_trip_id,to_trip_id,"
    "transfer_type,min_transfer_time"
)
TRIPS = {
    "f1": "A 07:00, B 07:10",
    "f2": "A 07:30, B 07:40",
    "n1": "B 07:10, C 07:20",
    "n2": "B 07:15, C 07:25",
    "n3": "B 07:45, C 07:55",
    "x1": "E 07:12, D 07:30",
    "f3": "B 07:50, A 08:00",
}


def feed(folder, *rules, **files):
    """B and E are two bays of the station S, 56 m apart."""
    stops = """stop_id,stop_lat,stop_lon,parent_station
        A,41.00,-87.5,\nB,41.01,-87.5,S\nE,41.0105,-87.5,S\nS,41.01,-87.5,\nC,41.03,-87.5,\nD,41.04,-87.5,"""
    trips = [f"{trip[0]},week,{trip},{int(trip == 'f3')}" for trip in TRIPS]
    return write_feed(
        folder,
        stops=stops,
        routes="route_id\nf\nn\nx",
        trips="\n".join(["route_id,service_id,trip_id,direction_id", *trips]),
        stop_times=stop_times(**TRIPS),
        transfers="\n".join([HEADER, *rules]),
        **files,
    )


def connections(network, day=date(2024, 3, 4)):
    timetable = build_timetable(network, lay_out(network), day)
    found = []
    for each in timetable.connections:
        runs = timetable.run[[each.feeder_visit, each.onward_visit]].tolist()
        assert runs == [each.feeder_run, each.onward_run]
        feeder, onward = (network.trips[trip].id for trip in timetable.trip[runs])
        found.append(f"{feeder}>{onward} {each.change_s:.0f}")
    return sorted(found)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["B,B,,,,,1,"], ["f1>n1 0", "f2>n3 20"]),
        (["B,B,f,n,,,1,120"], ["f1>n2 120", "f2>n3 120"]),
        (["B,B,,,f1,n3,1,"], ["f1>n3 20"]),
        (["S,S,,,,,1,"], ["f1>n1 0", "f1>x1 56", "f2>n3 20"]),
        (["S,S,,,,,1,", "B,E,,,,,3,"], ["f1>n1 0", "f2>n3 20"]),
        (["B,B,f,n,,,1,", "B,B,,,f2,,0,"], ["f1>n1 0"]),
        (["B,B,,,,,3,", "B,B,f,n,,,1,"], ["f1>n1 0", "f2>n3 20"]),
        (["B,B,f,f,,,1,"], ["f1>f3 20", "f2>f3 20"]),
        (["B,B,,,,,2,60"], []),
    ],
)
def test_a_feeder_meets_the_first_bus_that_the_most_specific_rule_allows(tmp_path, rules, expected):
    save_network(import_gtfs(feed(tmp_path, *rules)), tmp_path / "network.json")
    assert connections(load_network(tmp_path / "network.json")) == expected


def test_a_feeder_that_is_not_imported_is_named(tmp_path):
    network, notes = import_gtfs_with_notes(feed(tmp_path, "B,B,f,n,,,1,"), ["n"])
    assert network.timed_transfers == ()
    assert ["add the feeder with --route" in str(note) for note in notes] == [True]


def test_a_timed_transfer_holds_on_the_dates_of_its_own_version(tmp_path):
    later = BASE["calendar"].replace("20240101", "20240603")
    network = import_gtfs(
        [
            feed(tmp_path / "a", "B,B,,,f1,n3,1,"),
            feed(tmp_path / "b", "B,B,,,f1,n2,1,", calendar=later),
        ]
    )
    assert connections(network, date(2024, 5, 31)) == ["f1>n3 20"]
    assert connections(network, date(2024, 6, 3)) == ["f1>n2 20"]
