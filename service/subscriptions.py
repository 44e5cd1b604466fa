"""Sends the journal's messages to subscribers, as server-sent events."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from service.errors import ApiError, Problem
from service.fleet_store import FleetStore
from service.journal.entries import Entry, EntryId
from service.messages import Message, Position, messages_of, read_messages
from service.slices import PAUSE_S
from unbunch.control.decisions import Decision
from unbunch.errors import JournalError

MAX_SUBSCRIPTIONS = 2000
MAX_BACKLOG = 5000
"""A subscriber who is further behind reads from the journal, and holds nothing in memory."""
SENT_AT_ONCE = 32
"""Messages: some 20 kB, which is what a reader that has stalled keeps waiting."""
HEARTBEAT_S = 15.0
"""Proxies close a stream that is silent for long."""


@dataclass(eq=False)
class _Subscription:
    simulation_id: str | None
    route_id: str | None
    vehicle_id: str | None
    position: Position
    """Nothing before it is still to be sent."""
    backlog: deque[Message] | None = None
    """None while it is behind."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    def wants(self, message: Message) -> bool:
        """Everyone gets a command, since it may withdraw advice that they were sent."""
        if message.simulation_id != self.simulation_id:
            return message.item is None
        return not isinstance(item := message.item, Decision) or (
            self.vehicle_id in (None, item.vehicle_id) and self.route_id in (None, item.route_id)
        )


class Subscriptions:
    def __init__(self, store: FleetStore) -> None:
        self._store = store
        self._subscriptions: set[_Subscription] = set()
        self._reading = asyncio.Lock()
        """Those who are behind take turns, so that answers wait for one of them at most."""

    def __len__(self) -> int:
        return len(self._subscriptions)

    def stream(
        self,
        simulation_id: str | None,
        route_id: str | None,
        vehicle_id: str | None,
        after: Position | None = None,
    ) -> AsyncIterator[bytes]:
        """What follows a position, or else what comes from now on."""
        if len(self) >= MAX_SUBSCRIPTIONS:
            message = f"{MAX_SUBSCRIPTIONS:,} streams are open, which is the limit"
            problem = Problem(loc=[], msg=message, type="too_many_streams")
            raise ApiError(429, problem, headers={"Retry-After": "30"})
        position = after or Position(self._store.fleets.entry_id)
        return self._events(_Subscription(simulation_id, route_id, vehicle_id, position))

    def publish(self, entry_id: EntryId, entry: Entry, decisions: Sequence[Decision]) -> None:
        """Once it is stored."""
        if not self._subscriptions:
            return
        messages = messages_of(entry_id, entry, decisions)
        named = {each.item.vehicle_id for each in messages if isinstance(each.item, Decision)}
        for_all = any(each.kind == "command" for each in messages[:1])
        for subscription in self._subscriptions:
            if (backlog := subscription.backlog) is None:
                continue
            if for_all or subscription.vehicle_id is None or subscription.vehicle_id in named:
                backlog += filter(subscription.wants, messages)
            if len(backlog) > MAX_BACKLOG:
                subscription.backlog = None
            if backlog:
                subscription.woken.set()

    def read_again(self) -> None:
        """When entries may have been folded and not published."""
        for subscription in self._subscriptions:
            subscription.backlog = None
            subscription.woken.set()

    def end_all(self) -> None:
        while self._subscriptions:
            self._subscriptions.pop().woken.set()

    async def _events(self, subscription: _Subscription) -> AsyncIterator[bytes]:
        self._subscriptions.add(subscription)
        self._rejoin(subscription)
        try:
            yield b": alive\n\n"
            while subscription in self._subscriptions:
                if text := await self._next_events(subscription):
                    yield text
        except JournalError:
            return  # The client connects again, with the last id that it read.
        finally:
            self._subscriptions.discard(subscription)

    async def _next_events(self, subscription: _Subscription) -> bytes:
        if (backlog := subscription.backlog) is None:
            return self._as_events(await self._catch_up(subscription))
        if backlog:
            messages = [backlog.popleft() for _ in range(min(len(backlog), SENT_AT_ONCE))]
            subscription.position = messages[-1].id
            if backlog:
                await asyncio.sleep(0)
            return self._as_events(messages)
        subscription.woken.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(HEARTBEAT_S):
                await subscription.woken.wait()
        if subscription.woken.is_set():
            return b""
        # An id with no data moves a client on, past the messages that were for others.
        subscription.position = Position(self._store.current().entry_id)
        return f": alive\nid: {subscription.position}\n\n".encode()

    async def _catch_up(self, subscription: _Subscription) -> list[Message]:
        async with self._reading:
            await asyncio.sleep(PAUSE_S)
            page = await read_messages(self._store, subscription.position, SENT_AT_ONCE)
        subscription.position = page.end
        self._rejoin(subscription)
        return list(filter(subscription.wants, page.messages))

    def _rejoin(self, subscription: _Subscription) -> None:
        if subscription.position == Position(self._store.fleets.entry_id):
            subscription.backlog = deque()

    def _as_events(self, messages: list[Message]) -> bytes:
        zone = self._store.fleets.live.schedule.zone
        return b"".join(
            b"id: %b\nevent: %b\ndata: %b\n\n"
            % (str(each.id).encode(), each.kind.encode(), each.data(zone))
            for each in messages
        )
