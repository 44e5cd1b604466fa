"""A client for a running service, which can stand in for a `Controller`."""

import json
import time
from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json

from unbunch.control.decisions import Decision, Reason, Status
from unbunch.control.events import StopEvent
from unbunch.errors import ServiceError

MAX_BATCH = 2048
"""The most events or observations that the service takes in one request."""
POLL_S = 0.05

_EVENT_FIELDS = tuple(field.name for field in fields(StopEvent))
_DECISION_FIELDS = frozenset(field.name for field in fields(Decision))


class ServiceClient:
    """One kept-alive connection. Not thread-safe.

    It uses `http.client`: a simulation posts many thousands of small batches one after another,
    and httpx spends longer on each than the service does.
    """

    def __init__(self, url: str, simulation_id: str | None = None, timeout_s: float = 30.0) -> None:
        self.url = url
        self.simulation_id = simulation_id
        try:
            parts = urlsplit(url)
            connect = {"http": HTTPConnection, "https": HTTPSConnection}[parts.scheme]
            self._connection: HTTPConnection = connect(parts.netloc, timeout=timeout_s)
        except (KeyError, ValueError, HTTPException):
            raise ServiceError(f"{url!r} is not a URL such as http://127.0.0.1:8000") from None
        self._prefix = parts.path.rstrip("/")

    def handle(self, events: Sequence[StopEvent]) -> list[Decision]:
        """One decision for each event. `depart_at` is to the millisecond; `repeat` is never set."""
        decisions: list[Decision] = []
        for start in range(0, len(events), MAX_BATCH):
            batch = [_event_body(event) for event in events[start : start + MAX_BATCH]]
            body = to_json({"events": batch, "simulation_id": self.simulation_id}, fallback=_number)
            answer = self._call("POST", "/v1/events", body, expect="decisions")
            decisions += map(_decision, answer["decisions"])
        return decisions

    def model(self) -> dict[str, Any]:
        """What is served: `model`, `network`, `timezone`, `clock` and the model's description."""
        return self._call("GET", "/v1/model", expect="clock")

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
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(
        self, method: str, path: str, body: bytes | None = None, *, expect: str
    ) -> dict[str, Any]:
        try:
            try:
                status, content = self._exchange(method, path, body)
            except ConnectionError:
                # The service drops an idle connection. It answers a repeated event as it did first.
                self.close()
                status, content = self._exchange(method, path, body)
        except (OSError, HTTPException, UnicodeError) as error:
            self.close()
            raise ServiceError(f"cannot reach the service at {self.url}: {error}") from error
        if status != 200:
            raise ServiceError(f"{self.url} answered {path} with {status}: {_cause(content)}")
        try:
            answer = from_json(content)
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or expect not in answer:
            raise ServiceError(f"what answers at {self.url} is not an Unbunch service")
        return answer

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"}
        self._connection.request(method, self._prefix + path, body, headers)
        response = self._connection.getresponse()
        return response.status, response.read()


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
    return Decision(**known)


def _cause(content: bytes) -> str:
    try:
        problem = json.loads(content)["detail"][0]
        return f"{'.'.join(map(str, problem['loc'][1:]))}: {problem['msg']}"
    except (ValueError, LookupError, TypeError):
        return repr(content[:200].decode(errors="replace"))
