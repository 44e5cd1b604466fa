"""Archives of positions: two buses that run on time, and report half way along each link."""

import struct
from datetime import date

import polars as pl
import pytest

from tests.networks import DAY, EIGHT, line_network, loop_network
from tests.service.realtime.feed import STOP_DEGREES, bus, message
from unbunch import import_gtfs
from unbunch.errors import FeedError
from unbunch.visits import tables
from unbunch.visits.records import read_records

NETWORK = line_network(stops=6, trips=4)
REPORTS = [(trip, link, 300 * trip + 60 * link + 30) for trip in (0, 2) for link in range(5)]
PASSED = [
    (f"T{t}", f"b{t}", stop, EIGHT + 300 * t + 60 * stop) for t in (0, 2) for stop in (1, 2, 3, 4)
]
POSITIONS = pl.DataFrame(
    {
        "trip_id": f"T{trip}",
        "route_id": "R",
        "start_date": "20260602",
        "vehicle_id": f"b{trip}",
        "latitude": 0.00001,
        "longitude": (link + 0.5) * STOP_DEGREES,
        "current_stop_sequence": link + 2,
        "current_status": 2,
        "timestamp": int(EIGHT) + after_s,
    }
    for trip, link, after_s in REPORTS
)
STOPS = ("current_stop_sequence", "current_status")


def passed(path, network=NETWORK):
    visits = read_records(path, network).visits.sort("departure")
    return visits.select("trip_id", "vehicle_id", "position", pl.col("departure").round()).rows()


def saved(positions, tmp_path):
    positions.write_csv(path := tmp_path / "positions.csv")
    return path


@pytest.mark.parametrize(
    "positions",
    [
        POSITIONS.reverse(),
        pl.concat([POSITIONS, POSITIONS]),
        POSITIONS.drop(STOPS),
        POSITIONS.drop("trip_id", "start_date", *STOPS),
        POSITIONS.with_columns(pl.col("timestamp") * 1000),
        POSITIONS.with_columns(pl.col(STOPS).cast(pl.Float64)).rename(
            {
                "trip_id": "vehicle.trip.trip_id",
                "vehicle_id": "vehicle.vehicle.id",
                "latitude": "vehicle.position.latitude",
                "longitude": "vehicle.position.longitude",
                "timestamp": "vehicle.timestamp",
            }
        ),
        POSITIONS.select(
            "vehicle_id",
            "latitude",
            "longitude",
            service_date=DAY,
            trip_id_performed="trip_id",
            event_timestamp=pl.from_epoch("timestamp"),
        ),
    ],
    ids=["reversed", "twice", "coordinates", "by route", "milliseconds", "flattened", "TIDES"],
)
def test_every_layout_gives_the_departures_between_the_reports(positions, tmp_path):
    assert passed(saved(positions, tmp_path)) == PASSED


def test_sequences_that_count_from_zero_give_the_same_visits(tmp_path):
    by_stop = POSITIONS.drop("latitude", "longitude").with_columns(
        stop_id=pl.format("S{}", pl.col("current_stop_sequence") - 1)
    )
    from_one = passed(saved(by_stop, tmp_path))
    assert [visit[:3] for visit in from_one] == [visit[:3] for visit in PASSED]
    from_zero = by_stop.with_columns(pl.col("current_stop_sequence") - 1)
    assert passed(saved(from_zero, tmp_path)) == from_one


def test_positions_to_the_minute_are_said_to_be_rounded(tmp_path):
    for after_s, rounded in ((0, False), (30, True)):
        path = saved(POSITIONS.with_columns(pl.col("timestamp") + after_s), tmp_path)
        said = " ".join(read_records(path, NETWORK).notes.lines())
        assert ("rounded to the minute" in said) is rounded


def test_parquet_in_parts_takes_the_feeds_time_where_a_bus_gives_none(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "PART_ROWS", 3)
    positions = POSITIONS.with_columns(
        feed_timestamp=pl.from_epoch("timestamp").dt.replace_time_zone("UTC"),
        timestamp=pl.when(vehicle_id="b0").then("timestamp"),
    )
    positions.write_parquet(tmp_path / "day.parquet")
    assert passed(tmp_path) == PASSED


def test_a_folder_of_messages_is_read_in_order_of_time_and_a_bad_one_is_named(tmp_path):
    for trip, link, after_s in REPORTS:
        report = bus(after_s, f"b{trip}", f"T{trip}", to=link + 1, x=link + 0.5)
        (tmp_path / f"{after_s}.pb").write_bytes(message(after_s, report))
    cancelled = bus(0, "b1", {"trip_id": "T1", "schedule_relationship": "CANCELED"}, to=1)
    (tmp_path / "0.pb").write_bytes(message(0, cancelled))
    (tmp_path / "error.pb").write_text("<html>Bad gateway</html>")
    assert passed(tmp_path) == PASSED
    notes = read_records(tmp_path, NETWORK).notes
    assert "error.pb: it is not GTFS-Realtime" in notes.details()[0]
    assert "1 (no vehicle, or a cancelled trip)" in " ".join(notes.details())
    assert read_records(tmp_path, NETWORK).cancelled.rows() == [(DAY, "T1", None)]
    assert (notes.kind, notes.resolution_s) == ("vehicle positions", 60)


def test_archived_buses_that_share_a_label_stay_apart(tmp_path):
    for after_s in range(300, 900, 20):
        buses = [
            bus(after_s, trip=f"T{trip}", x=after_s / 60 - 5 * trip, vehicle={"label": "1"})
            for trip in (0, 1)
        ]
        (tmp_path / f"{after_s}.pb").write_bytes(message(after_s, *buses))
    found = {(trip, at): time_s - EIGHT for trip, _, at, time_s in passed(tmp_path, line_network())}
    assert [found["T0", at] for at in range(6, 14)] == list(range(360, 840, 60))
    assert [found["T1", at] for at in range(1, 9)] == list(range(360, 840, 60))


def test_an_added_run_does_not_take_the_trip_whose_id_it_borrows(tmp_path):
    added = POSITIONS.filter(trip_id="T0").with_columns(
        trip_id=pl.lit("T2"),
        vehicle_id=pl.lit("extra"),
        timestamp=pl.col("timestamp") + 300,
        schedule_relationship=pl.lit("ADDED"),
    )
    found = passed(saved(pl.concat([POSITIONS, added], how="diagonal"), tmp_path))
    assert [visit for visit in found if visit[0] in ("T0", "T2")] == PASSED


def test_a_bus_stopped_at_a_stop_has_an_arrival_there(tmp_path):
    stopped = POSITIONS[1:2].with_columns(
        current_status=pl.lit("STOPPED_AT"), timestamp=int(EIGHT) + 110, longitude=2 * STOP_DEGREES
    )
    positions = pl.concat([POSITIONS, stopped], how="vertical_relaxed")
    visits = read_records(saved(positions, tmp_path), NETWORK).visits
    assert visits.drop_nulls("arrival").select("position", "arrival").rows() == [(2, EIGHT + 110)]


def test_the_laps_of_a_trip_by_frequency_are_runs_of_their_own(tmp_path):
    positions = POSITIONS.with_columns(trip_id=pl.lit("F")).drop("latitude", "longitude")
    network = loop_network(stops=6, trips=4, frequencies=True)
    visits = read_records(saved(positions, tmp_path), network).visits
    runs = visits.select("service_date", "start_s", "vehicle_id").unique().sort("start_s")
    assert runs.rows() == [(DAY, 28_800, "b0"), (DAY, 29_400, "b2")]


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        (POSITIONS.with_columns(pl.col("trip_id") + "x"), "like 'T0x', and the feed's like 'T0'"),
        (POSITIONS.drop("trip_id").with_columns(route_id=7), "like '7', and the feed's like 'R'"),
        (POSITIONS.drop("trip_id", "route_id"), "names no trip and no route"),
        (POSITIONS.drop("latitude", *STOPS), "no bus .* was seen to pass a stop"),
        (POSITIONS.with_columns(pl.col("timestamp") - 5 * 3600), "--local-times"),
        (POSITIONS.with_columns(timestamp=pl.lit("1.78039E+09")), "rounded by a spreadsheet"),
        (POSITIONS.clear(), "has no position"),
    ],
)
def test_positions_that_cannot_be_used_are_refused_with_the_cause(positions, cause, tmp_path):
    with pytest.raises(FeedError, match=cause):
        passed(saved(positions, tmp_path))


def test_washington_gives_a_visit_for_nineteen_in_twenty_of_the_stops_passed(shared_data):
    folder = shared_data / "wmata"
    network = import_gtfs(folder / "gtfs.zip")
    records = read_records(folder / "vehicle_positions.csv", network)
    sequences = {trip.id: network.timings[trip.timing].stop_sequence for trip in network.trips}
    sequence = pl.col("vehicle.current_stop_sequence")
    spans = (
        pl.read_csv(folder / "vehicle_positions.csv")
        .group_by("vehicle.trip.trip_id", "vehicle.vehicle.id")
        .agg(low=sequence.min(), high=sequence.max())
    )
    stops = sum(
        low <= n <= high for trip, _, low, high in spans.rows() for n in sequences[str(trip)]
    )
    assert 0.95 * stops <= len(records.visits) <= 1.05 * stops
    assert records.notes.dates == [date(2026, 2, 16)]


@pytest.mark.parametrize(
    "point",
    [
        lambda x, y: struct.pack("<BIdd", 1, 1, x, y),
        lambda x, y: struct.pack(">BIddd", 0, 1001, x, y, 30),
        lambda x, y: struct.pack("<BIIdd", 1, 0x20000001, 4326, x, y).hex().upper(),
        lambda x, y: f"SRID=4326;POINT({x} {y})",
        lambda x, y: f"Point Z ({x} {y} 30)",
        lambda x, y: {"x": x, "y": y},
    ],
    ids=["WKB", "big-endian with height", "PostGIS", "EWKT", "WKT", "GeoArrow"],
)
def test_a_geometry_column_stands_for_the_coordinates(point, tmp_path):
    def save(scale):
        points = [point(scale * x, y) for x, y in POSITIONS["longitude", "latitude"].rows()]
        bare = POSITIONS.drop("latitude", "longitude", *STOPS)
        bare.with_columns(geometry=pl.Series(points)).write_parquet(tmp_path / "day.parquet")
        return tmp_path

    assert passed(save(1)) == PASSED
    with pytest.raises(FeedError, match=r"row 1: geometry .* is not a point in degrees"):
        passed(save(1e6))


def test_a_vendors_own_trip_ids_are_followed_by_route_and_direction(tmp_path):
    own = POSITIONS.drop(STOPS).with_columns(pl.col("trip_id") + "x", direction_id=pl.lit("East"))
    assert passed(saved(own, tmp_path)) == PASSED


@pytest.mark.parametrize(
    ("starts", "ids", "said"),
    [
        (("08:00:00", "08:10:00"), ("T1", "T3"), "taken as the one that has their start_time: 2"),
        (("08:05:00", "08:13:07"), ("T0", "T2"), "start_time is not the timetable's: 2"),
    ],
    ids=["ids of another feed", "starts as they happened"],
)
def test_a_start_time_overrules_a_trip_id_only_if_the_starts_are_the_timetables(
    starts, ids, said, tmp_path
):
    trip = pl.col("trip_id")
    named = POSITIONS.with_columns(
        trip.replace(["T0", "T2"], ids), start_time=trip.replace(["T0", "T2"], starts)
    )
    assert passed(path := saved(named, tmp_path)) == PASSED
    assert said in " ".join(read_records(path, NETWORK).notes.details())


def test_positions_name_their_cancelled_trips_and_those_out_of_service(tmp_path):
    notices = pl.DataFrame(
        {"trip_id": ["T1", "T1", "T3"], "timestamp": int(EIGHT), "schedule_relationship": "3"}
    )
    empty = POSITIONS.with_columns(trip_type=pl.when(trip_id="T2").then(pl.lit("Deadhead")))
    path = saved(pl.concat([empty, notices], how="diagonal_relaxed"), tmp_path)
    assert read_records(path, NETWORK).cancelled["trip_id"].to_list() == ["T1", "T3"]
    assert passed(path) == PASSED[:4]


def test_an_added_stop_in_tides_is_not_an_added_trip(tmp_path):
    pings = POSITIONS.with_columns(
        location_ping_id=pl.int_range(pl.len()),
        schedule_relationship=pl.when(current_stop_sequence=4).then(pl.lit("Added")),
    )
    assert passed(saved(pings, tmp_path)) == PASSED


@pytest.mark.parametrize(("renamed", "runs"), [(True, 1), (False, 2)])
def test_a_bus_under_another_name_for_a_while_is_one_bus_but_a_second_beside_it_is_two(
    renamed, runs, tmp_path
):
    first, on_the_way = POSITIONS.filter(trip_id="T0"), pl.col(STOPS[0]).is_in([3, 4])
    other = first.filter(on_the_way).with_columns(vehicle_id=pl.lit("other"))
    path = saved(pl.concat([first.remove(on_the_way & renamed), other]), tmp_path)
    assert read_records(path, NETWORK).visits["run_id"].n_unique() == runs


@pytest.mark.parametrize(("behind_s", "runs"), [(0, 1), (45, 2)])
def test_a_name_that_flips_at_every_report_is_one_bus(behind_s, runs, tmp_path):
    first = POSITIONS.filter(trip_id="T0").drop(STOPS)
    other = first.with_columns(
        pl.col("timestamp") + 20 + behind_s,
        pl.col("longitude") + STOP_DEGREES / 3,
        vehicle_id=pl.lit("other"),
    )
    visits = read_records(saved(pl.concat([first, other]), tmp_path), NETWORK).visits
    assert visits["run_id"].n_unique() == runs
