"""Reads the files that the service is given, at start-up and again while it runs."""

import asyncio
import gc
import logging
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from service.desk import Desk
from service.http.access import Access
from service.http.keys import Key, read_keys
from service.journal.entries import Reload
from service.refusals import Problem, Refusal, unavailable
from unbunch.dispatch.limits import Limits
from unbunch.dispatch.limits_file import read_limits
from unbunch.errors import JournalError, UnbunchError
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.policies import Policy, load_policy

log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    network: Network
    policy: Policy
    limits: Limits
    keys: list[Key]


@dataclass(frozen=True)
class Files:
    network: str
    model: str
    embeddings: str | None = None
    limits: Path | None = None
    keys: Path | None = None

    def load(self) -> Loaded:
        keys = read_keys(self.keys) if self.keys else []
        network = load_network(self.network)
        limits = read_limits(self.limits, network) if self.limits else {}
        return Loaded(network, load_policy(self.model, network, self.embeddings), limits, keys)


class Reloader:
    """The new is loaded, and has caught up with the fleet, before the old goes."""

    def __init__(self, desk: Desk, files: Files, access: Access) -> None:
        self._desk, self._files, self._access = desk, files, access
        self._one_at_a_time = asyncio.Lock()
        self._asked: asyncio.Queue[bool] = asyncio.Queue()
        self._failure: str | None = None
        desk.on_reload = lambda: self._asked.put_nowait(False)
        desk.other_warnings.append(lambda: [self._failure] if self._failure else [])

    async def reload(self, by: str | None, announce: bool = True) -> None:
        """`announce` stores it in the journal, where other replicas see it and do the same."""
        desk, keeper = self._desk, self._desk.keeper
        async with self._one_at_a_time:
            try:
                network, policy, limits, keys = await asyncio.to_thread(self._files.load)
                template = await asyncio.to_thread(desk.controller_for, network, policy, limits)
                fleets = await keeper.prepare(template)
                keeper.current(turn=announce)
                if announce:
                    keeper.store(Reload(by), round(desk.real_time() * 1e6))
                keeper.adopt(fleets)
            except UnbunchError as error:
                self._failure = f"the reload failed, so nothing has changed: {error}"
                log.error(self._failure)
                if isinstance(error, JournalError):
                    raise unavailable() from None
                raise Refusal(422, Problem(loc=[], msg=self._failure, type="bad_file")) from None
        if keys != self._access.keys:
            self._access.keys = keys
            desk.watchers.end_all()  # Or a key that was withdrawn would keep its stream.
        self._failure = None
        gc.collect()  # The old timetable is large, and is held by a cycle.
        log.info("reloaded", extra={"network": network.name, "model": policy.label, "by": by})

    async def listen(self) -> None:
        """Reload on SIGHUP, and when another replica has."""
        if hasattr(signal, "SIGHUP"):
            asyncio.get_running_loop().add_signal_handler(
                signal.SIGHUP, self._asked.put_nowait, True
            )
        while True:
            announce = await self._asked.get()
            with suppress(Refusal):  # It is in the log and among the warnings.
                await self.reload("SIGHUP" if announce else "another replica", announce)
