"""`unbunch network import` writes the file and reports on the feed."""

import pytest

from tests.feeds import BASE, stop_times, write_feed, zip_feed
from unbunch.cli import main
from unbunch.network.store import read_network


def run(*args):
    with pytest.raises(SystemExit) as stop:
        main(["network", "import", *map(str, args)])
    return stop.value.code


def test_the_summary_names_repairs_defaults_frequent_routes_and_expiry(tmp_path, capsys):
    feed = write_feed(
        tmp_path / "feed",
        routes="route_id,route_long_name\nr1,[red]Main\x1b\nr2,Rare",
        trips="route_id,service_id,trip_id\nr1,week,t1\nr2,week,t2",
        stop_times=stop_times(t1="A 07:00, B, C 07:06", t2="A 07:00, D 07:30"),
        frequencies="trip_id,start_time,end_time,headway_secs\nt1,6:00:00,10:00:00,300",
    )
    assert run(feed, "--out", tmp_path / "n.json") == 0
    out = capsys.readouterr().out
    assert "blank times filled in by distance: 1 (such as stop_times.txt, row 3)" in out
    assert "capacity: 70 riders" in out
    assert "holding: 1 of 2 routes" in out
    assert r"r1: every 5.0 min ([red]Main\x1b)" in out
    assert "expired on 2024-12-31" in out
    assert len(read_network(tmp_path / "n.json").trips) == 2


def test_options_of_a_grouped_command_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("UNBUNCH_OUT", str(tmp_path / "n.json"))
    assert run(write_feed(tmp_path / "feed")) == 0
    assert read_network(tmp_path / "n.json").name == "Test Transit"


def test_a_bad_trip_is_left_out_counted_and_named(tmp_path, capsys):
    feed = write_feed(tmp_path / "feed", stop_times=BASE["stop_times"] + "t2,,,Z,5")
    assert run(feed, "--out", tmp_path / "n.json") == 0
    said = (
        "bad trips left out: 1\n    t2: stop_times.txt, row 10: stop_id 'Z' is not in stops.txt\n"
    )
    assert said in capsys.readouterr().out
    assert [trip.id for trip in read_network(tmp_path / "n.json").trips] == ["t1"]


def test_a_strict_import_of_a_broken_feed_leaves_no_output(tmp_path, capsys):
    feed = write_feed(tmp_path / "feed", stop_times=BASE["stop_times"] + "t2,,,Z,5")
    assert run(feed, "--strict", "--out", tmp_path / "out/n.json") == 1
    message = "Error: stop_times.txt, row 10: stop_id 'Z' is not in stops.txt\n"
    assert capsys.readouterr().err == message
    assert not (tmp_path / "out").exists()


def test_the_feed_is_never_overwritten(tmp_path):
    feed = zip_feed(write_feed(tmp_path / "feed"))
    assert run(feed, "--out", feed) == 1
    assert feed.read_bytes().startswith(b"PK")


@pytest.mark.parametrize(
    ("birch", "said"),
    [
        ("B 07:02", "of a line's stops\n  route r1, direction 0: Ash (A); Cedar (C)\n"),
        ("B", "Timepoints came from the feed\n"),
    ],
)
def test_the_summary_lists_timepoints_only_where_it_chose_them(tmp_path, capsys, birch, said):
    calls = f"A 07:00, {birch}, C 07:09, D 07:15"
    feed = write_feed(tmp_path / "feed", stop_times=stop_times(t1=calls, t2=calls))
    assert run(feed, "--out", tmp_path / "n.json") == 0
    assert said in capsys.readouterr().out


@pytest.mark.parametrize(("command", "out"), [("visits", "out.csv"), ("diagnose", "out")])
def test_other_commands_that_take_a_feed_name_its_bad_trips(tmp_path, capsys, command, out):
    trips = BASE["trips"] + "r1,week,t3,0,\nr1,week,bad,East,"
    calls = {f"t{n}": f"A 07:{n}0, B 07:{n}2, C 07:{n}6" for n in (1, 2, 3)}
    feed = write_feed(tmp_path / "feed", trips=trips, stop_times=stop_times(**calls))
    rows = [
        f"2024-06-03,t{n},{stop},2024-06-03T07:{n}{minute}:00-05:00\n"
        for n in (1, 2, 3)
        for stop, minute in ("A0", "B2", "C6")
    ]
    records = tmp_path / "visits.csv"
    records.write_text("".join(["service_date,trip_id,stop_id,actual_departure_time\n", *rows]))
    for options, status in (([], 0), (["--strict"], 1)):
        with pytest.raises(SystemExit) as stop:
            main([command, str(feed), str(records), "--out", str(tmp_path / out), *options])
        assert stop.value.code == status
        assert "trips.txt, row 5: direction_id 'East'" in capsys.readouterr()[status]
