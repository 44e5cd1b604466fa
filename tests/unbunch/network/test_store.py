"""Network files survive a round trip, and a bad edit is named."""

import json
from dataclasses import replace
from datetime import date

import pytest

from tests.feeds import write_feed
from tests.networks import line_network
from unbunch.errors import NetworkError
from unbunch.gtfs import import_gtfs
from unbunch.network.built_in import BUILT_IN
from unbunch.network.model import Holding, Study
from unbunch.network.store import load_network, read_network, save_network


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return replace(
        import_gtfs(write_feed(tmp_path_factory.mktemp("feed"))),
        name='Ônibus "1"',
        holding=Holding(control_stops=(1,), rules={"daganzo": {"alpha": 0.4}}),
        study=Study(date(2024, 5, 6), 25_200, 3600),
    )


@pytest.fixture
def path(network, tmp_path):
    save_network(network, tmp_path / "network.json")
    return tmp_path / "network.json"


def test_a_saved_network_is_read_back_unchanged(network, path):
    assert load_network(str(path)) == network


def test_a_byte_order_mark_is_accepted(network, path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert read_network(path) == network


def test_a_built_in_name_needs_no_file(network, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "tiny", lambda: network)
    assert load_network("tiny") is network
    with pytest.raises(NetworkError, match=r"tinny is neither a file nor a built-in.*tiny"):
        load_network("tinny")


def test_a_faulty_network_does_not_replace_a_good_file(network, path):
    with pytest.raises(NetworkError, match="timezone"):
        save_network(replace(network, timezone="Chicago"), path)
    assert read_network(path) == network


WINDOW = {"start_s": 0, "end_s": 600, "headway_s": 60}


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("format_version", 3, "format version 3"),
        ("format_version", None, "not a network file"),
        ("timezone", "Mars/Olympus", "'Mars/Olympus' is not a zone"),
        ("trips", [], "trips: there must be at least one"),
        ("stops.1.id", "A", "stops: id 'A' is used 2 times"),
        ("stops.1.lat", 91, "stops[1].lat: 91"),
        ("routes.0.capacity", 0, "routes[0].capacity: 0"),
        ("routes.0.capacity", True, "routes[0].capacity: Input should be a valid integer"),
        ("routes.0.capacty", 50, "routes[0].capacty: no such field"),
        ("patterns.0.stops.2", -1, "patterns[0].stops: index -1"),
        ("patterns.0.pickup", [True], "patterns[0].pickup: has 1 values for 4 stops"),
        ("patterns.0.distance_m.2", 5, "patterns[0].distance_m: must never fall"),
        ("patterns.0.loop", True, "a loop must end at its first stop"),
        ("patterns.0.demand.riders_per_trip", [], "needs at least one value"),
        ("patterns.0.demand.boarding.0", -1, "demand.boarding: -1"),
        ("timings.0.arrival_s.2", 60, "timings[0] times: must never fall"),
        ("timings.0.stop_sequence.1", 1, "stop_sequence: must rise"),
        ("calendars.0.end", "2023-01-01", "before its start"),
        ("trips.1.timing", 1, "trips[1].timing: index 1"),
        ("trips.0.frequencies", [WINDOW | {"headway_s": 0}], "frequencies[0].headway_s"),
        ("trips.0.frequencies", [WINDOW | {"end_s": 6e5}] * 201, "limit of 2,000,000"),
        ("transfers", [{"from_stop": 0, "to_stop": 4, "walk_s": 9}], "transfers[0]: index 4"),
        ("operations.missed_trip_share", 5, "missed_trip_share: 5.0 is not between 0 and 1"),
        ("holding.control_stops", [9], "holding.control_stops: index 9"),
        ("study.horizon_s", 0, "study.horizon_s"),
    ],
)
def test_a_bad_edit_is_named(path, field, value, message):
    part = document = json.loads(path.read_bytes())
    *parents, last = (int(key) if key.isdigit() else key for key in field.split("."))
    for key in parents:
        part = part[key]
    part[last] = value
    path.write_text(json.dumps(document))
    with pytest.raises(NetworkError) as caught:
        read_network(path)
    assert str(caught.value).startswith(str(path))
    assert message in str(caught.value)


@pytest.mark.parametrize("content", [b"", b'{"name": 1,}', b"[]", b"\xff\x00\x80", b"[" * 9999])
def test_a_file_of_another_kind_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(NetworkError, match=r"not valid JSON|not a network file"):
        read_network(path)


def test_a_slip_in_the_json_is_named_by_its_line(path):
    lines = path.read_text().splitlines()
    lines[2] = '"timezone": NaN,'
    path.write_text("\n".join(lines))
    with pytest.raises(NetworkError, match=r"not valid JSON.*\(line 3\)"):
        read_network(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_on_windows_saved_is_the_same_network(path, encoding):
    before = read_network(path)
    path.write_text(path.read_text(), encoding)
    assert read_network(path) == before


def test_a_feed_given_as_a_network_points_to_the_import_command(tmp_path):
    with pytest.raises(NetworkError, match="unbunch network import"):
        load_network(write_feed(tmp_path))


def test_a_fault_far_down_a_long_list_is_named_by_its_own_index(tmp_path):
    path = tmp_path / "network.json"
    save_network(line_network(trips=1500), path)
    fields = json.loads(path.read_text())
    fields["trips"][1234]["pattern"] = "first"
    path.write_text(json.dumps(fields))
    with pytest.raises(NetworkError, match=r"trips\[1234\]\.pattern"):
        read_network(path)
