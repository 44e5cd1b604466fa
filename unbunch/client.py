"""A client for a running service, which can stand in for a `Controller`."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import date, datetime
from typing import Any, Self
from urllib.parse import urlencode

import urllib3
from pydantic_core import from_json, to_json

from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.events import StopEvent
from unbunch.dispatch.commands import Command
from unbunch.errors import ServiceError
from unbunch.network.model import Network
from unbunch.network.store import network_from

MAX_BATCH = 2048
"""The most events or observations that the service takes in one request."""
POLL_S = 0.05
RETRY_S = 0.2
TRY_AGAIN = (429, 502, 503)

_EVENT_FIELDS = tuple(field.name for field in fields(StopEvent) if field.name != "hints")
_DECISION_FIELDS = frozenset(field.name for field in fields(Decision))
_COMMAND_FIELDS = frozenset(field.name for field in fields(Command))
_FILLED_IN = ("overrules", "found")


class ServiceClient:
    """Not thread-safe. A dropped request is sent once more, which is safe for events.

    For `patience_s`, events are also sent again while the service is away, busy or failing.
    """

    def __init__(
        self,
        url: str,
        simulation_id: str | None = None,
        timeout_s: float = 30.0,
        key: str | None = None,
        patience_s: float = 0.0,
    ) -> None:
        self._headers = {"Content-Type": "application/json"}
        if key:
            if not (key.isascii() and key.isprintable()):
                raise ServiceError("an API key has only printable ASCII characters")
            self._headers["Authorization"] = f"Bearer {key}"
        self._prefix = _path_prefix(url)
        self._timeout_s, self._patience_s = timeout_s, patience_s
        self.url = url
        self.simulation_id = simulation_id
        self._pool: urllib3.HTTPConnectionPool | None = None

    def handle(self, events: Sequence[StopEvent]) -> list[Decision]:
        """One decision for each event. `depart_at` is to the millisecond; `repeat` is never set."""
        decisions: list[Decision] = []
        for start in range(0, len(events), MAX_BATCH):
            batch = [_event_body(event) for event in events[start : start + MAX_BATCH]]
            body = to_json({"events": batch, "simulation_id": self.simulation_id}, fallback=_number)
            answer = self._call("POST", "/v1/events", body, expect="decisions")
            decisions += map(_decision, answer["decisions"])
        return decisions

    def command(self, command: Command) -> list[Command]:
        """Gives the commands that then stand. A refusal's ServiceError names the cause."""
        given = {name: value for name, value in asdict(command).items() if value is not None}
        given = {name: value for name, value in given.items() if name not in _FILLED_IN}
        body = to_json(given | {"simulation_id": self.simulation_id}, fallback=_number)
        answer = self._call("POST", "/v1/commands", body, expect="standing")
        return list(map(_command, answer["standing"]))

    def acknowledge(self, advice: Decision) -> None:
        """Its driver has seen it. Raises ServiceError if the bus has had other advice since."""
        seen = {name: getattr(advice, name) for name in ("vehicle_id", "stop_id", "depart_at")}
        body = to_json(seen | {"simulation_id": self.simulation_id})
        self._call("POST", "/v1/acknowledgements", body, expect="acknowledged_at")

    def model(self) -> dict[str, Any]:
        """What is served: `model`, `network`, `timezone`, `clock` and the model's description."""
        return self._call("GET", "/v1/model", expect="clock")

    def network(self) -> Network:
        return network_from(self._content("GET", "/v1/network"), self.url)

    def trip_updates(self) -> bytes:
        """The GTFS-Realtime feed for riders' apps, as protobuf."""
        query = urlencode({"simulation_id": self.simulation_id} if self.simulation_id else {})
        return self._content("GET", f"/v1/gtfs-rt/trip-updates?{query}".rstrip("?"))

    def wait_until_ready(self, timeout_s: float = 30.0) -> None:
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                self._call("GET", "/readyz", expect="status")
                return
            except ServiceError as error:
                if time.monotonic() >= deadline:
                    raise ServiceError(f"not ready after {timeout_s:g} s: {error}") from error
            time.sleep(POLL_S)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _content(self, method: str, path: str, body: bytes = b"") -> bytes:
        status, content = self._request(method, path, body)
        if status != 200:
            raise ServiceError(f"{self.url} answered {path} with {status}: {_cause(content)}")
        return content

    def _call(self, method: str, path: str, body: bytes = b"", *, expect: str) -> dict[str, Any]:
        content = self._content(method, path, body)
        try:
            answer = from_json(content)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or expect not in answer:
            raise ServiceError(f"what answers at {self.url} is not an Unbunch service")
        return answer

    def _request(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        deadline = time.monotonic() + (self._patience_s if body else 0.0)
        while True:
            try:
                try:
                    response = self._send(method, path, body)
                except urllib3.exceptions.ProtocolError:  # Servers drop idle connections.
                    response = self._send(method, path, body)
                if response.status not in TRY_AGAIN or time.monotonic() >= deadline:
                    return response.status, response.data
            except urllib3.exceptions.HTTPError as error:
                if time.monotonic() >= deadline:
                    cause = error.__cause__ or error
                    raise ServiceError(
                        f"cannot reach the service at {self.url}: {cause}"
                    ) from error
            time.sleep(RETRY_S)

    def _send(self, method: str, path: str, body: bytes) -> urllib3.BaseHTTPResponse:
        """With urllib3, because httpx takes twice as long over each of a simulation's requests."""
        self._pool = self._pool or urllib3.connection_from_url(self.url, timeout=self._timeout_s)
        return self._pool.urlopen(
            method, self._prefix + path, body or None, self._headers, retries=False, redirect=False
        )


def _path_prefix(url: str) -> str:
    """What a proxy puts before the service's own paths."""
    with suppress(ValueError):
        parts = urllib3.util.parse_url(url)
        if parts.scheme in ("http", "https") and parts.host:
            return (parts.path or "").rstrip("/")
    raise ServiceError(f"{url!r} is not a URL such as http://127.0.0.1:8000")


def _event_body(event: StopEvent) -> dict[str, object]:
    return {name: value for name in _EVENT_FIELDS if (value := getattr(event, name)) is not None}


def _number(scalar: Any) -> object:
    """Simulators count in NumPy scalars."""
    return scalar.item()


def _decision(answer: dict[str, Any]) -> Decision:
    known = {name: value for name, value in answer.items() if name in _DECISION_FIELDS}
    known["status"] = Status(known["status"])
    known["reason"] = Reason(known["reason"])
    if known["depart_at"] is not None:
        known["depart_at"] = datetime.fromisoformat(known["depart_at"]).timestamp()
    if known.get("revised"):
        known["revised"] = tuple(map(_decision, known["revised"]))
    return Decision(**known)


def _command(given: dict[str, Any]) -> Command:
    known = {name: value for name, value in given.items() if name in _COMMAND_FIELDS}
    if known["service_date"] is not None:
        known["service_date"] = date.fromisoformat(known["service_date"])
    if known["until"] is not None:
        known["until"] = datetime.fromisoformat(known["until"]).timestamp()
    return Command(**known)


def _cause(content: bytes) -> str:
    try:
        problem = from_json(content)["detail"][0]
        where = ".".join(map(str, problem["loc"][1:]))
        return f"{where}: {problem['msg']}" if where else str(problem["msg"])
    except (ValueError, LookupError, TypeError):
        return repr(content[:200].decode(errors="replace"))
