"""Publishes decisions and commands to subscribers, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from pydantic_core import to_json

from service.answers import answer_of
from service.errors import ApiError, Problem
from unbunch.control.decisions import Decision
from unbunch.dispatch.commands import Command

MAX_SUBSCRIPTIONS = 2000
MAX_BACKLOG = 10_000
"""A subscriber who is this many messages behind is cut off, and can connect again."""
HEARTBEAT_S = 15.0
"""Proxies close a stream that is silent for long."""


@dataclass(eq=False)
class _Subscription:
    simulation_id: str | None
    route_id: str | None
    vehicle_id: str | None
    backlog: list[bytes] = field(default_factory=list)
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Subscriptions:
    def __init__(self) -> None:
        self._subscriptions: set[_Subscription] = set()

    def __len__(self) -> int:
        return len(self._subscriptions)

    def stream(
        self, simulation_id: str | None, route_id: str | None, vehicle_id: str | None
    ) -> AsyncIterator[bytes]:
        if len(self) >= MAX_SUBSCRIPTIONS:
            message = f"{MAX_SUBSCRIPTIONS:,} streams are open, which is the limit"
            problem = Problem(loc=[], msg=message, type="too_many_streams")
            raise ApiError(429, problem, headers={"Retry-After": "30"})
        return self._messages(_Subscription(simulation_id, route_id, vehicle_id))

    def publish_decisions(
        self, simulation_id: str | None, decisions: Sequence[Decision], zone: ZoneInfo
    ) -> None:
        """Each is followed by the revisions that its event caused, as decisions of their own."""
        if not self._subscriptions:
            return
        by_vehicle: dict[str | None, list[_Subscription]] = {}
        for subscription in self._subscriptions:
            if subscription.simulation_id == simulation_id:
                by_vehicle.setdefault(subscription.vehicle_id, []).append(subscription)
        for decision in (each for one in decisions for each in (one, *(one.revised or ()))):
            message = b""
            for subscription in by_vehicle.get(None, []) + by_vehicle.get(decision.vehicle_id, []):
                if subscription.route_id in (None, decision.route_id):
                    message = message or _message("decision", answer_of(decision, zone))
                    self._send(subscription, message)

    def publish_command(self, simulation_id: str | None, command: Command) -> None:
        """Everyone gets it, since it may withdraw advice that they were sent."""
        message = _message("command", command)
        for subscription in list(self._subscriptions):
            if subscription.simulation_id == simulation_id:
                self._send(subscription, message)

    def end_all(self) -> None:
        while self._subscriptions:
            self._subscriptions.pop().woken.set()

    def _send(self, subscription: _Subscription, message: bytes) -> None:
        subscription.backlog.append(message)
        if len(subscription.backlog) > MAX_BACKLOG:
            subscription.backlog.clear()
            self._subscriptions.discard(subscription)
        subscription.woken.set()

    async def _messages(self, subscription: _Subscription) -> AsyncIterator[bytes]:
        self._subscriptions.add(subscription)
        try:
            while subscription in self._subscriptions:
                backlog, subscription.backlog = subscription.backlog, []
                subscription.woken.clear()
                yield b"".join(backlog) or b": alive\n\n"
                timer = asyncio.get_running_loop().call_later(HEARTBEAT_S, subscription.woken.set)
                try:
                    await subscription.woken.wait()
                finally:
                    timer.cancel()
        finally:
            self._subscriptions.discard(subscription)


def _message(name: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), to_json(data, inf_nan_mode="null"))
