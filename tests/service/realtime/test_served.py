"""The real `unbunch serve --gtfs-rt` process."""

import time

import httpx2

from tests.networks import line_network
from tests.service.realtime.feed import bus, cancel, feed_server, message
from unbunch.launch import running_service
from unbunch.network.store import save_network


def test_a_bunched_bus_in_a_polled_feed_is_told_to_hold(tmp_path):
    save_network(line_network(), tmp_path / "network.json")
    with feed_server() as feed, feed_server() as trips:
        trips.body = message(420, cancel(trip_id="T5"))
        # T0 runs 260 s late, so T1 comes 40 s behind it.
        feed.queue = [b"<html>"] + [
            message(
                40 * n + 300,
                bus(40 * n + 300, "late", at=n + 1),
                bus(40 * n + 300, "b", "T1", at=n),
            )
            for n in range(4)
        ]
        options = [
            f"--gtfs-rt={feed.url}",
            f"--gtfs-rt-trips={trips.url}",
            "--gtfs-rt-header=api_key: k",
            "--gtfs-rt-header=app_id: 7",
            "--gtfs-rt-interval=0.01",
        ]
        with (
            running_service(tmp_path / "network.json", "welfare", options=options) as url,
            httpx2.Client(base_url=url) as http,
        ):
            deadline = time.monotonic() + 60
            while min(len(feed.requests), len(trips.requests)) < 6 and time.monotonic() < deadline:
                time.sleep(0.02)
            decision = http.get("/v1/advice", params={"vehicle_id": "b"}).json()["decision"]
            metrics = http.get("/metrics").text
            (standing,) = http.get("/v1/commands").json()["standing"]
            feed.status = 401
            asked = len(feed.requests)
            while len(feed.requests) < asked + 2 and time.monotonic() < deadline:
                time.sleep(0.02)
            warnings = http.get("/readyz").json()["warnings"]
    for request in (feed.requests[0], trips.requests[0]):
        assert (request.headers["api_key"], request.headers["app_id"]) == ("k", "7")
    assert (standing["trip_id"], standing["source"]) == ("T5", "trip_updates")
    assert (decision["status"], decision["stop_id"]) == ("advised", "S3")
    assert decision["hold_s"] > 0
    assert 'unbunch_feed_polls_total{outcome="ok"} 4.0' in metrics
    assert 'unbunch_feed_polls_total{outcome="failed"} 1.0' in metrics
    assert any("it answered 401" in warning for warning in warnings)
