"""Answers the requests that wait together as one batch, and refuses an overload."""

import asyncio
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import islice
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


Outcome = list[Decision] | Exception


class RequestBatcher:
    """Requests that come together share one sync, and where they can, their calls to the model.

    None waits on a timer: they are answered once a turn of the event loop brings no more.
    """

    def __init__(self, service: HoldingService) -> None:
        self._service = service
        self._requests: deque[_Request] = deque()
        self._waiting = 0
        self._serving: asyncio.Task[None] | None = None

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
        self._serving = self._serving or loop.create_task(self._serve())
        request = _Request(stateless, simulation_id, items, loop.create_future())
        self._requests.append(request)
        self._waiting += len(items)
        return request.answer

    async def _serve(self) -> None:
        try:
            while self._requests:
                gathered = 0
                while gathered < len(self._requests) and max(gathered, self._waiting) < BATCH_SIZE:
                    gathered = len(self._requests)
                    await asyncio.sleep(0)
                await self._answer_some()
                if self._requests:
                    await asyncio.sleep(0)
        finally:
            self._serving = None

    async def _answer_some(self) -> None:
        """No answer is given until all their entries are stored."""
        outcomes: list[tuple[_Request, Outcome]] = []
        decide = partial(self._decide_some, outcomes)
        try:
            if self._requests[0].stateless:
                await self._service.catch_up()
                decide()
            else:
                await self._service.together(decide)
        except Exception as error:
            refused = [request for request, _ in outcomes]
            while self._requests and not outcomes:  # There was no turn to be had, for any of them.
                refused += self._next_batch()
            outcomes = [(request, error) for request in refused]
        for request, outcome in outcomes:
            if request.answer.cancelled():
                continue
            if isinstance(outcome, Exception):
                request.answer.set_exception(outcome)
            else:
                request.answer.set_result(outcome)

    def _decide_some(self, outcomes: list[tuple[_Request, Outcome]]) -> None:
        service, stateless, served = self._service, self._requests[0].stateless, 0
        while self._requests and self._requests[0].stateless == stateless and served < BATCH_SIZE:
            batch = self._next_batch()
            items = [item for request in batch for item in request.items]
            served += len(items) or 1
            try:
                if stateless:
                    decisions = iter(service.decide(items))
                else:
                    decisions = iter(service.handle(items, batch[0].simulation_id))
            except Exception as error:
                outcomes += ((request, error) for request in batch)
                return  # The fleets may have to be recovered before the next.
            outcomes += ((each, list(islice(decisions, len(each.items)))) for each in batch)

    def _next_batch(self) -> list[_Request]:
        """A joint model's answers depend on what it is asked at once, so its requests go alone."""
        requests = self._requests
        batch = [first := requests.popleft()]
        size = len(first.items)
        while requests and not self._service.live.policy.joint and requests[0][:2] == first[:2]:
            if (size := size + len(requests[0].items)) > BATCH_SIZE:
                break
            batch.append(requests.popleft())
        self._waiting -= sum(len(request.items) for request in batch)
        return batch
