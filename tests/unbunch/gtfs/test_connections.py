"""What a one-route import keeps of the rest of the feed. 0.001 degrees of latitude is 111 m."""

import pytest

from tests.feeds import BASE, stop_times, write_feed
from unbunch import import_gtfs
from unbunch.network.store import load_network, save_network

FILES = {
    "routes": BASE["routes"] + "r2,2,Cross,3\nrail,Red,,1\n",
    "stops": BASE["stops"].rstrip()
    + "\nB2,Birch East,41.011,-87.5\nC2,Cedar Station,41.029,-87.5\nD2,Far Station,41.043,-87.5",
    "trips": BASE["trips"] + "r2,week,x,0,\nrail,week,y,0,\n",
    "stop_times": stop_times(
        t1="A 07:00, B 07:02, C 07:06, D 07:08", x="B2 07:00, C 07:05", y="C2 07:00, D2 07:05"
    ),
}


def test_other_routes_and_stations_within_a_walk_are_kept_nearest_first(tmp_path):
    save_network(import_gtfs(write_feed(tmp_path / "feed", **FILES), ["1"]), tmp_path / "n.json")
    assert [
        (s.id, s.other_routes, s.stations) for s in load_network(tmp_path / "n.json").stops
    ] == [
        ("A", (), ()),
        ("B", ("r2",), ()),
        ("C", ("r2", "rail"), ("Cedar Station",)),
        ("D", (), ()),
    ]


@pytest.mark.parametrize("latitude", ["", "north", "inf"])
def test_a_fault_at_another_routes_stop_does_not_stop_the_import(tmp_path, latitude):
    files = FILES | {"stops": FILES["stops"].replace("41.011", latitude)}
    assert import_gtfs(write_feed(tmp_path, **files), ["1"]).stops[1].other_routes == ()
