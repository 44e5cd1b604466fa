"""Passes decisions and commands to those who are listening, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from pydantic_core import to_json

from service.http.answers import answer_of
from service.refusals import Problem, Refusal
from unbunch.control.decisions import Decision
from unbunch.dispatch.commands import Command

MAX_WATCHERS = 2000
MAX_BACKLOG = 10_000
"""A listener who is this many messages behind is cut off, and can connect again."""
HEARTBEAT_S = 15.0
"""Proxies close a stream that is silent for long."""


@dataclass(eq=False)
class _Watcher:
    simulation_id: str | None
    route_id: str | None
    vehicle_id: str | None
    backlog: list[bytes] = field(default_factory=list)
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Watchers:
    def __init__(self) -> None:
        self._watchers: set[_Watcher] = set()

    def __len__(self) -> int:
        return len(self._watchers)

    def stream(
        self, simulation_id: str | None, route_id: str | None, vehicle_id: str | None
    ) -> AsyncIterator[bytes]:
        if len(self) >= MAX_WATCHERS:
            message = f"{MAX_WATCHERS:,} streams are open, which is the limit"
            problem = Problem(loc=[], msg=message, type="too_many_streams")
            raise Refusal(429, problem, headers={"Retry-After": "30"})
        return self._messages(_Watcher(simulation_id, route_id, vehicle_id))

    def tell_decisions(
        self, simulation_id: str | None, decisions: Sequence[Decision], zone: ZoneInfo
    ) -> None:
        if not self._watchers:
            return
        by_vehicle: dict[str | None, list[_Watcher]] = {}
        for watcher in self._watchers:
            if watcher.simulation_id == simulation_id:
                by_vehicle.setdefault(watcher.vehicle_id, []).append(watcher)
        for decision in decisions:
            message = b""
            for watcher in by_vehicle.get(None, []) + by_vehicle.get(decision.vehicle_id, []):
                if watcher.route_id in (None, decision.route_id):
                    message = message or _message("decision", answer_of(decision, zone))
                    self._send(watcher, message)

    def tell_command(self, simulation_id: str | None, command: Command) -> None:
        """Everyone hears it, since it may withdraw advice that they were sent."""
        message = _message("command", command)
        for watcher in list(self._watchers):
            if watcher.simulation_id == simulation_id:
                self._send(watcher, message)

    def end_all(self) -> None:
        while self._watchers:
            self._watchers.pop().woken.set()

    def _send(self, watcher: _Watcher, message: bytes) -> None:
        watcher.backlog.append(message)
        if len(watcher.backlog) > MAX_BACKLOG:
            watcher.backlog.clear()
            self._watchers.discard(watcher)
        watcher.woken.set()

    async def _messages(self, watcher: _Watcher) -> AsyncIterator[bytes]:
        self._watchers.add(watcher)
        try:
            while watcher in self._watchers:
                backlog, watcher.backlog = watcher.backlog, []
                watcher.woken.clear()
                yield b"".join(backlog) or b": alive\n\n"
                timer = asyncio.get_running_loop().call_later(HEARTBEAT_S, watcher.woken.set)
                try:
                    await watcher.woken.wait()
                finally:
                    timer.cancel()
        finally:
            self._watchers.discard(watcher)


def _message(name: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), to_json(data, inf_nan_mode="null"))
