"""Reading a feed's bytes."""

import math
from datetime import date

import pytest
from google.transit import gtfs_realtime_pb2 as pb

from tests.networks import EIGHT
from tests.service.realtime.feed import bus, message, read_feed
from unbunch.errors import FeedError
from unbunch.positions import messages


def read(position):
    (report,) = read_feed(message(50, position)).reports
    return report


def test_the_status_defaults_to_in_transit_and_needs_a_sequence():
    assert read(bus(0, at=3)).stopped
    assert not read(bus(0, to=3)).stopped
    assert not read(bus(0, to=3, current_status="INCOMING_AT")).stopped
    assert not read(bus(0, stop_id="S3", current_status="STOPPED_AT")).stopped


def test_a_report_is_dated_by_the_vehicle_then_the_header_then_the_clock():
    assert read(bus(20)).time_s == EIGHT + 20
    assert read(bus(None)).time_s == EIGHT + 50
    assert read_feed(message(None, bus(None)), EIGHT + 7).reports[0].time_s == EIGHT + 7
    assert read_feed(message(None, bus(None))).left_out == {"bad_time": 1}


def test_one_wrong_clock_does_not_date_a_feed_without_a_time():
    assert read_feed(message(None, bus(5), bus(9), bus(9000))).time_s == EIGHT + 9


def test_milliseconds_are_converted_and_larger_times_left_out():
    assert read(bus(None, timestamp=int(EIGHT) * 1000 + 500)).time_s == EIGHT + 0.5
    assert read_feed(message(0, bus(None, timestamp=2**64 - 1))).left_out == {"bad_time": 1}


@pytest.mark.parametrize("point", [(math.nan, 1), (1, math.inf), (91, 1), (1, -181), (0, 0)])
def test_an_impossible_position_is_absent(point):
    position = {"latitude": point[0], "longitude": point[1], "speed": math.nan, "bearing": math.nan}
    report = read(bus(0, position=position))
    assert (report.point, report.speed_mps, report.bearing) == (None, None, None)


@pytest.mark.parametrize("junk", ["20260231", "2026-06-02", "00000000", "99991231", "8:61:00", "x"])
def test_a_junk_start_is_absent(junk):
    report = read(bus(0, trip={"start_date": junk, "start_time": junk, "direction_id": 7}))
    assert (report.start_date, report.start_s, report.direction_id) == (None, None, None)


def test_a_start_may_pass_midnight():
    report = read(bus(0, trip={"start_date": "20260602", "start_time": "25:10:05"}))
    assert (report.start_date, report.start_s) == (date(2026, 6, 2), 90605)


def test_a_vehicle_is_named_by_the_first_usable_of_id_label_and_entity():
    assert read(bus(0, vehicle={"id": "x" * 256})).vehicle_id == "x" * 256
    assert read(bus(0, vehicle={"id": "x" * 257, "label": "12"})).vehicle_id == "12"
    assert read(bus(0, vehicle={})).vehicle_id == "e0"
    not_utf8 = message(0, bus(0, "QQQQ")).replace(b"QQQQ", b"\xff\xfe\xff\xfe")
    assert read_feed(not_utf8).reports[0].vehicle_id == "e0"


def test_deleted_cancelled_and_other_entities_give_no_report():
    content = message(
        0,
        pb.FeedEntity(id="gone", is_deleted=True, vehicle=bus(0)),
        pb.FeedEntity(id="alert", alert={}),
        bus(0, trip={"trip_id": "T0", "schedule_relationship": "CANCELED"}),
    )
    assert read_feed(content).reports == []


@pytest.mark.parametrize("content", [b"<html>", b'{"entity": []}', message(0, bus(0))[:-3], b"x\1"])
def test_other_content_is_refused(content):
    with pytest.raises(FeedError, match="not GTFS-Realtime protobuf"):
        read_feed(content)


def test_the_number_of_entities_is_limited(monkeypatch):
    monkeypatch.setattr(messages, "MAX_ENTITIES", 2)
    with pytest.raises(FeedError, match="limit of 2 entities"):
        read_feed(message(0, bus(0), bus(0), bus(0)))
