"""Answers the requests that wait together as one batch, and refuses an overload."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from service.errors import overloaded
from service.holding import HoldingService
from unbunch.control.decisions import Decision
from unbunch.control.events import Situation, StopEvent

MAX_WAITING = 16_384
"""Events and observations: about two seconds' work, and more than one report from 10,000 buses."""
BATCH_SIZE = 256
"""After about this many, the event loop gets a turn, so that health checks are answered."""


class _Request(NamedTuple):
    stateless: bool
    simulation_id: str | None
    items: Sequence[Any]
    answer: asyncio.Future[list[Decision]]


class RequestBatcher:
    """Requests that come together share one journal entry, and their calls to the model.

    None waits on a timer: they are answered once a turn of the event loop brings no more.
    """

    def __init__(self, service: HoldingService) -> None:
        self._service = service
        self._requests: deque[_Request] = deque()
        self._waiting = 0

    def check_room(self) -> None:
        if self._waiting >= MAX_WAITING:
            raise overloaded()

    def handle(
        self, events: Sequence[StopEvent], simulation_id: str | None
    ) -> asyncio.Future[list[Decision]]:
        return self._enqueue(False, simulation_id, events)

    def decide(self, situations: Sequence[Situation]) -> asyncio.Future[list[Decision]]:
        return self._enqueue(True, None, situations)

    def _enqueue(
        self, stateless: bool, simulation_id: str | None, items: Sequence[Any]
    ) -> asyncio.Future[list[Decision]]:
        loop = asyncio.get_running_loop()
        if not self._requests:
            loop.call_soon(self._gather, 0)
        request = _Request(stateless, simulation_id, items, loop.create_future())
        self._requests.append(request)
        self._waiting += len(items)
        return request.answer

    def _gather(self, before: int) -> None:
        count = len(self._requests)
        if count == before or max(count, self._waiting) >= BATCH_SIZE:
            self._serve()
        else:
            asyncio.get_running_loop().call_soon(self._gather, count)

    def _serve(self) -> None:
        served = 0
        while self._requests and served < BATCH_SIZE:
            served += self._answer(self._next_batch()) or 1
        if self._requests:
            asyncio.get_running_loop().call_soon(self._serve)

    def _next_batch(self) -> list[_Request]:
        """A joint model's answers depend on what it is asked at once, so its requests go alone."""
        requests = self._requests
        batch = [first := requests.popleft()]
        size = len(first.items)
        while requests and not self._service.live.policy.joint and requests[0][:2] == first[:2]:
            if (size := size + len(requests[0].items)) > BATCH_SIZE:
                break
            batch.append(requests.popleft())
        return batch

    def _answer(self, batch: list[_Request]) -> int:
        items = [item for request in batch for item in request.items]
        self._waiting -= len(items)
        try:
            if batch[0].stateless:
                decisions = self._service.decide(items)
            else:
                decisions = self._service.handle(items, batch[0].simulation_id)
        except Exception as error:
            for request in batch:
                if not request.answer.cancelled():
                    request.answer.set_exception(error)
            return len(items)
        end = 0
        for request in batch:
            start, end = end, end + len(request.items)
            if not request.answer.cancelled():
                request.answer.set_result(decisions[start:end])
        return len(items)
