"""Made-up GTFS-Realtime messages for the networks of tests/networks.py, and a server of them."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from google.transit import gtfs_realtime_pb2 as pb

from tests.networks import EIGHT
from unbunch.positions.messages import parse_message
from unbunch.positions.reports import read_positions

STOP_DEGREES = 0.0036


def bus(after_s, name="a", trip="T0", to=None, at=None, x=None, north_m=1.0, speed=None, **fields):
    """A report `after_s` past eight: in transit `to` or stopped `at` a position, `x` stops east."""
    fields.setdefault("vehicle", {"id": name})
    fields["trip"] = {"trip_id": trip} if isinstance(trip, str) else trip
    if after_s is not None:
        fields.setdefault("timestamp", int(EIGHT + after_s))
    if to is not None:
        fields["current_stop_sequence"] = to + 1
    if at is not None:
        fields |= {"current_stop_sequence": at + 1, "current_status": "STOPPED_AT"}
    if x is not None:
        point = {"latitude": north_m / 111_195, "longitude": x * STOP_DEGREES}
        fields["position"] = point | {"speed": speed}
    return pb.VehiclePosition(**fields)


def cancel(**name):
    trip = {"schedule_relationship": "CANCELED"} | name
    return pb.FeedEntity(id=str(name), trip_update={"trip": trip})


def message(after_s, *buses):
    header = {"gtfs_realtime_version": "2.0"}
    if after_s is not None:
        header["timestamp"] = int(EIGHT + after_s)
    entities = [
        each if isinstance(each, pb.FeedEntity) else pb.FeedEntity(id=f"e{n}", vehicle=each)
        for n, each in enumerate(buses)
    ]
    return pb.FeedMessage(header=header, entity=entities).SerializeToString()


@contextmanager
def feed_server():
    """Answers with its `status`, `headers` and `body`, after any `queue` of bodies."""
    feed = SimpleNamespace(status=200, headers={}, body=b"", queue=[], requests=[], hang=False)
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            feed.requests.append(self)
            if feed.queue:
                feed.body = feed.queue.pop(0)
            asked = self.headers["If-None-Match"], self.headers["If-Modified-Since"]
            same = any(asked) and asked == tuple(map(feed.headers.get, ("ETag", "Last-Modified")))
            self.send_response_only(304 if same else feed.status)
            for name, value in feed.headers.items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(b"" if same else feed.body)
                while feed.hang and not closing.wait(0.01):
                    self.wfile.write(b"\0")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        feed.url = f"http://127.0.0.1:{server.server_port}/vehicles.pb"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield feed
        finally:
            closing.set()
            server.shutdown()


def read_feed(content, now_s=None):
    return read_positions(parse_message(content), now_s)
