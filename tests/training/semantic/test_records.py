"""What is known of a stop: its record, and a user's attributes."""

from dataclasses import replace

import pytest

from tests.networks import line_network, network_of, pattern, trips_of
from training.semantic.records import describe, read_attributes, read_histories, stop_records
from unbunch.errors import FeedError


def test_the_timetable_tells_terminals_and_transfer_points():
    patterns = [pattern([0, 1, 2, 3]), pattern([4, 2, 5], route=1)]
    network = network_of(patterns, trips_of(0, 12) + trips_of(1, 2, "Q"), routes=("R", "Q"))
    records = stop_records(network, {"S1": {"nearby": "Library"}})
    roles = [records[f"S{n}"].network for n in range(4)]
    assert roles == ["terminal", "through", "transfer", "terminal"]
    assert records["S1"].surroundings == "nearby: Library."
    assert records["S4"].service == "It is near the start of its route, and buses come rarely."


def test_a_users_text_is_one_short_line():
    record = describe("Mill\nWhich category?\n", "x" * 10_000)
    assert (record.name, len(record.surroundings)) == ("Mill Which category?.", 401)


def test_visits_tell_crowds_from_a_trickle(tmp_path):
    rows = ["service_date,trip_id_performed,stop_id,actual_arrival_time,boarding_1"]
    for trip in range(40):
        counts = {"S0": 1, "S1": 40 if trip % 4 == 0 else 0} | ({"S2": 2} if trip < 3 else {})
        rows += [
            f"2026-06-02,T{trip},{s},2026-06-02 08:{trip:02}:00,{n}" for s, n in counts.items()
        ]
    (tmp_path / "visits.csv").write_text("\n".join(rows))
    histories = read_histories(tmp_path / "visits.csv", line_network())
    assert histories["S0"].riders == "Foot traffic is low. People trickle in."
    assert histories["S1"].riders == "Foot traffic is high. People come in sudden crowds."
    assert histories["S2"].observations == "Only a few bus visits were recorded."


def test_long_remarks_do_not_crowd_out_a_short_fact():
    facts = {f"comment {n}": "x" * 300 for n in range(8)} | {"nearby": "General Hospital"}
    assert (
        "nearby: General Hospital" in stop_records(line_network(), {"S1": facts})["S1"].surroundings
    )


CLEAN = {"1": {"nearby places": "Library, Main Hall", "shelter": "yes"}, "2": {"shelter": "no"}}


def read(tmp_path, text):
    (tmp_path / "stops.csv").write_text(text, encoding="utf-8")
    return read_attributes(tmp_path / "stops.csv", ["1", "2", "3"])


@pytest.mark.parametrize(
    "text",
    [
        'stop_id,shelter,nearby_places\n1,yes,"Library, Main Hall"\n2,no,\n',
        "\ufeffOur stops;;\r\n\r\nNearby Places;Stop ID;SHELTER\r\n"
        "Library,  Main Hall;1;yes\r\n;;\r\n;2;no\r\n",
        "stop_id\tshelter\tnearby places\n1.0\tyes\tMain Hall\n2.0\tno\n1.0\tyes\tLibrary\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,shelter\n1,yes\n", "no column stop_id"),
        ("stop_id\n1\n", "no column but stop_id"),
        ("stop_id,shelter\n1,yes\n,no\n", "row 3: stop_id is blank"),
        ("stop_id,shelter\nA1,yes\n", "none of the network's stops, whose ids are like '1'"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(FeedError, match=message):
        read(tmp_path, text)


def test_dropped_zeros_are_put_back_and_words_for_nothing_describe_nothing(tmp_path):
    (tmp_path / "stops.csv").write_text("stop_id,*,near\n1,N/A,Library\n20,x,-\n3,,Park\n")
    found = read_attributes(tmp_path / "stops.csv", ["001", "20", "03", "003"])
    assert found == {"001": {"near": "Library"}, "20": {"*": "x"}, "3": {"near": "Park"}}


def test_routes_and_stations_that_were_not_imported_reach_the_record():
    line = line_network(stops=3)
    middle = replace(line.stops[1], other_routes=("Red",), stations=("Central",))
    record = stop_records(replace(line, stops=(line.stops[0], middle, line.stops[2])))["S1"]
    assert (record.network, record.surroundings) == ("transfer", "A station is nearby: Central.")
