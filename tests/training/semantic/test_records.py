from tests.networks import line_network, network_of, pattern, trips_of
from training.semantic.history import read_histories
from training.semantic.records import describe, stop_records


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
