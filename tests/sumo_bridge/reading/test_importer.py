"""Reading a `.sumocfg` as a network."""

import pytest

from sumo_bridge.reading.importer import import_sumo
from tests.sumo_bridge.street import BUS_STOPS, BUSES, block, write_ring, write_street
from unbunch.errors import SumoError


def test_a_flow_becomes_trips_under_sumos_vehicle_ids(tmp_path):
    no_stops = '<vehicle id="van" type="bus" depart="0"><route edges="main"/></vehicle>'
    network = import_sumo(write_street(tmp_path / "a b", BUSES + no_stops))
    assert [stop.id for stop in network.stops] == list("ABCD")
    assert [trip.id for trip in network.trips] == [f"f.{n}" for n in range(6)]
    assert [(route.id, route.capacity) for route in network.routes] == [("unnamed 1", 40)]
    assert network.patterns[0].distance_m == pytest.approx((0, 300, 600, 900))
    # 300 m at 6 m/s, and 10 s at the stop.
    assert network.timings[0].departure_s == (0, 60, 120, 180)


def test_until_is_the_timetable_on_a_route_and_on_a_vehicle(tmp_path):
    calls = '<stop busStop="A" until="{}"/><stop busStop="C" until="{}"/>'
    routes = f"""<route id="r" edges="main">{calls.format(30, 230)}</route>
    <vehicle id="relative" type="bus" line="7" route="r" depart="100"/>
    <trip id="absolute" type="bus" line="7" from="main" to="main" depart="0:10:00">
    {calls.format(630, 830)}</trip>"""
    network = import_sumo(write_street(tmp_path, routes))
    assert [trip.start_s for trip in network.trips] == [130, 630]
    assert [timing.departure_s for timing in network.timings] == [(0, 200)]
    assert [route.id for route in network.routes] == ["7"]


def test_a_bus_drives_only_from_its_depart_edge_to_its_arrival_edge(tmp_path):
    stops = "".join(f'<stop busStop="S{n}" duration="10"/>' for n in (1, 2, 3))
    routes = f"""<route id="r" edges="e0 e1 e2 e3"/>
    <vehicle id="v" type="bus" route="r" depart="100" departEdge="1" arrivalEdge="2">
    {stops}</vehicle>"""
    network = import_sumo(write_ring(tmp_path, routes))
    assert [stop.id for stop in network.stops] == ["S1", "S2"]
    assert network.trips[0].start_s == 100 + 60 / 6 + 10


@pytest.mark.parametrize(
    "drawn",
    ["", '<routeDistribution id="d"><route refId="ra" probability="1"/></routeDistribution>'],
    ids=["read", "tried in SUMO"],
)
def test_each_trip_id_begins_a_trip_of_the_vehicles_block(tmp_path, drawn):
    routes = block("a", 100, ["t1", "twice"]) + block("b", 300, ["twice", "t4"])
    network = import_sumo(write_ring(tmp_path, routes + drawn))
    assert [(trip.id, trip.block_id, trip.start_s) for trip in network.trips] == [
        ("t1", "a", 100),
        ("a trip 2", "a", 600),
        ("b trip 1", "b", 300),
        ("t4", "b", 800),
    ]
    assert [timing.departure_s for timing in network.timings] == [(0, 100, 200, 300)]


def test_demand_is_the_planned_rides_shared_among_the_trips(tmp_path):
    riders = """<personFlow id="p" begin="0" end="600" number="12">
    <stop busStop="B" duration="0"/><ride busStop="D" lines="ANY"/></personFlow>"""
    demand = import_sumo(write_street(tmp_path, BUSES + riders)).patterns[0].demand
    assert (demand.riders_per_trip, demand.boarding) == ((2,), (0, 2, 0, 0))


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ("", "no vehicle that calls at two bus stops"),
        ("<vehicle", "cannot read .*routes.xml"),
        (BUSES.replace('period="200"', 'probability="0.1"'), "depart at random"),
        (BUSES.replace('period="200"', 'period="0"'), "<flow> f"),
        (BUSES.replace('period="200"', 'period="0.001"'), "at most 100,000"),
        (BUSES.replace('"D"', '"Z"'), "stop 'Z', which no additional file defines"),
        (f'<trip id="t" depart="triggered">{BUS_STOPS}</trip>', "'triggered' is not a time"),
        ('<include href="more.xml"/>', "<include>: Unbunch does not read"),
    ],
)
def test_an_unusable_scenario_is_refused_by_cause(tmp_path, routes, cause):
    with pytest.raises(SumoError, match=cause):
        import_sumo(write_street(tmp_path, routes))


def test_a_missing_input_is_named(tmp_path):
    config = write_street(tmp_path)
    (tmp_path / "stops.xml").unlink()
    with pytest.raises(SumoError, match=r"stops\.xml, which is not a file"):
        import_sumo(config)
