"""At every minute of a morning, the decisions, the console and TripUpdates agree on each bus."""

from collections import Counter
from datetime import date, datetime
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

import pytest
from google.transit import gtfs_realtime_pb2 as pb

from tests.networks import two_way_network, with_timepoints, with_wait
from tests.reports import timetable_events
from unbunch import StopEvent, import_gtfs
from unbunch.control.keeping import dump_fleet
from unbunch.dispatch.limits_file import STREET
from unbunch.visits.records import read_records
from unbunch.visits.replay import recorded_events


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


def check_minute(http, route_id, latest, seen):
    """`latest` is the answer to the last event. `seen` counts what was checked, by kind."""
    fleet, now_s = http.service.live, http.service.live.now()
    directions = http.get("/v1/ladder", params={"route_id": route_id}).json()["directions"]
    feed = pb.FeedMessage.FromString(http.get("/v1/gtfs-rt/trip-updates").content)
    published = {
        (each.trip_update.vehicle.id, each.trip_update.trip.trip_id): each.trip_update
        for each in feed.entity
    }
    cards = {bus["vehicle_id"]: bus for one in directions for bus in one["buses"]}
    assert len(cards) == sum(len(one["buses"]) for one in directions)

    for update in published.values():
        times_s = [
            s for at in update.stop_time_update for s in (at.arrival.time, at.departure.time)
        ]
        assert times_s == sorted(times_s)
        assert update.vehicle.id in cards

    for vehicle_id, card in cards.items():
        decision = fleet.advice(vehicle_id)
        if card["silent"] or card["decision"] is None or decision.depart_at is None:
            continue
        assert card["decision"]["hold_s"] == decision.hold_s
        update = published.get((vehicle_id, decision.next_trip_id or card["trip_id"]))
        if update is None:  # Another bus has reported on its trip since.
            assert any(trip_id == card["trip_id"] for _, trip_id in published)
            continue
        (shown,) = (
            at for at in update.stop_time_update if at.stop_sequence == decision.stop_sequence
        )
        leaves_s = seconds(card["leaves_at"])
        if card["standing"] and decision.depart_at > now_s:
            assert leaves_s == pytest.approx(decision.depart_at, abs=0.01)
            assert shown.departure.time == pytest.approx(leaves_s, abs=1)
            seen["held" if decision.hold_s else "standing"] += 1
            seen["on its old trip"] += bool(decision.next_trip_id)
        elif not card["standing"]:
            # Riders get a forecast a little sooner, but never before a hold would end.
            assert shown.departure.time <= leaves_s + 2
            assert not decision.hold_s or shown.departure.time >= decision.depart_at - 1
            seen["coming"] += 1

    card = cards.get(latest.vehicle_id)
    if card and latest.forward_headway_s is not None and card["gaps_stop"] == card["advice_stop"]:
        assert card["headway_s"] == pytest.approx(latest.forward_headway_s, abs=0.1)
        seen["gap"] += 1

    for direction in directions:
        coming = [each for each in direction["departures"] if each["expected_at"]]
        assert all(
            seconds(a["expected_at"]) <= seconds(b["expected_at"]) for a, b in pairwise(coming)
        )
        for departure in coming:
            expected_s = seconds(departure["expected_at"])
            assert expected_s >= now_s - 0.01
            assert (
                expected_s >= seconds(departure["break_until"] or departure["expected_at"]) - 0.01
            )
            card = cards[departure["vehicle_id"]]
            if departure["decision"] and card["leaves_at"] and seconds(card["leaves_at"]) > now_s:
                assert expected_s == pytest.approx(seconds(card["leaves_at"]), abs=1)
                seen["departure"] += 1


def check_morning(http, real_time, route_id, events):
    seen = Counter()
    for minute, batch in groupby(events, lambda event: event.time // 60):
        sent = list(batch)
        real_time.now = sent[-1].time
        latest = http.service.handle(sent, None)[-1]
        before = dump_fleet(http.service.live) if minute % 10 == 0 else None
        check_minute(http, route_id, latest, seen)
        assert before in (None, before and dump_fleet(http.service.live)), "looking changed it"
    return seen


def test_on_a_line_with_layovers_breaks_and_a_timetabled_wait(start, real_time):
    network = with_timepoints(with_wait(two_way_network(layover_s=420.0), 5, 60), 0, 3, 5, 8, 10)
    events = timetable_events(network, types=("arrival", "departure"), noise_s=45)
    # Half the buses name their next trip only as they leave on it.
    first = [e for e in events if e.type == "arrival" and e.stop_sequence == 1]
    unnamed = {event for event in first if int(event.trip_id[1:]) % 2}
    http = start("general", "wall", network=network, limits=STREET)
    seen = check_morning(http, real_time, "R", [event for event in events if event not in unnamed])
    assert min(seen[kind] for kind in ("held", "on its old trip", "coming", "gap", "departure")) > 0


def test_on_a_recorded_morning_in_chicago(start, real_time, shared_data):
    folder = shared_data / "cta-route20"
    network = import_gtfs(folder / "gtfs.zip")
    visits = read_records(folder / "stop_visits.csv", network).visits
    rows = recorded_events(visits.filter(service_date=date(2019, 9, 3))).drop("mid_route")
    events = [StopEvent(**row) for row in rows.to_dicts() if row["type"] != "ready"]
    seven_s = datetime(2019, 9, 3, 7, tzinfo=ZoneInfo(network.timezone)).timestamp()
    events = [event for event in events if seven_s <= event.time < seven_s + 5400]
    seen = check_morning(
        start("general", "wall", network=network, limits=STREET),
        real_time,
        network.routes[0].id,
        events,
    )
    assert min(seen[kind] for kind in ("held", "on its old trip", "coming", "gap", "departure")) > 5
