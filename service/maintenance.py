"""What the service does between requests: reloads its files, and looks after the journal."""

import asyncio
import logging
import signal
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from service import snapshots
from service.errors import ApiError, Problem, unavailable
from service.fleets import Fleets, fingerprint_of
from service.holding import HoldingService, file_warnings
from service.http.keys import Key, read_keys
from service.http.middleware import Access
from service.journal import timetables
from service.journal.entries import ReloadEntry
from service.journal.store import Full
from service.memory import building_tables, free_gradually
from unbunch.control import keeping
from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.limits_file import read_limits
from unbunch.errors import JournalError, ServiceError, UnbunchError
from unbunch.network.model import Network
from unbunch.network.store import load_network
from unbunch.network.versions import until_it_begins
from unbunch.policies import Policy, load_policy

TICK_S = 0.25
DAY_CHECK_S = 1.0
MAX_RETAIN_DAYS = 36_500
MIN_RETAIN_DAYS = 0.1
"""A new timetable is folded from the last 70 minutes of events."""


log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    network: Network
    policy: Policy
    limits: OperatingRules
    keys: list[Key]


@dataclass(frozen=True)
class Files:
    network: str
    model: str
    embeddings: str | None = None
    limits: str | Path | None = None
    keys: Path | None = None

    def load(self, network: Network) -> Loaded:
        """The rest, for a network that has been made from this one's file."""
        keys = read_keys(self.keys) if self.keys else []
        limits = OperatingRules() if self.limits is None else read_limits(self.limits, network)
        return Loaded(network, load_policy(self.model, network, self.embeddings), limits, keys)

    def refuse_stale_mounts(self) -> None:
        """A container keeps the file that was mounted, even once another is renamed over it."""
        for name in filter(None, astuple(self)):
            if Path(name).is_file() and not Path(name).stat().st_nlink:
                raise ServiceError(
                    f"{name} was replaced outside the container, which still has the old file: "
                    "restart the container, and from then on overwrite the file with `cp`"
                )


class Reloader:
    """The new is loaded, and has caught up with the fleet, before the old goes."""

    def __init__(self, service: HoldingService, files: Files, access: Access) -> None:
        self._service, self._files, self._access = service, files, access
        self._asked: asyncio.Queue[bool] = asyncio.Queue()
        self._failure: str | None = None
        service.fleet_store.on_replica_reload = lambda: self._asked.put_nowait(False)
        service.other_warnings.append(lambda: [self._failure] if self._failure else [])

    async def reload(self, by: str | None, announce: bool = True) -> None:
        """`announce` stores it in the journal, where other replicas see it and do the same."""
        service = self._service
        async with service.fleet_store.busy:
            before = service.fleet_store.fleets.fingerprint
            try:
                keys, leftovers = await self._replace(by, announce)
            except UnbunchError as error:
                self._failure = f"the reload failed, so nothing has changed: {error}"
                log.error(self._failure)
                if isinstance(error, JournalError):
                    raise unavailable() from None
                raise ApiError(422, Problem(loc=[], msg=self._failure, type="bad_file")) from None
            if keys != self._access.keys:
                self._access.keys = keys
                service.subscriptions.end_all()  # Or a withdrawn key would keep its stream.
            self._failure = None
            new = _served_from_now(service)
            if new.fingerprint != before:  # First, since storing a timetable takes memory too.
                await free_gradually(*leftovers)
            await record_timetable(service, new)
            for warning in service.warnings():
                log.warning(warning)
            served = {"network": service.live.network.name, "model": service.live.policy.label}
            log.info("reloaded", extra=served | {"by": by})

    async def _replace(self, by: str | None, announce: bool) -> tuple[list[Key], keeping.Leftovers]:
        """Gives the new keys, and the largest parts of the fleet that was replaced."""
        service, fleet_store = self._service, self._service.fleet_store
        days = keeping.service_dates(service.live) | {service.live.today()}
        with building_tables():
            fleets, keys, warnings = await asyncio.to_thread(self._load, filter(None, days))
        await fleet_store.prepare(fleets)
        if announce:
            at_us = round(service.real_time() * 1e6)
            await fleet_store.together(lambda: fleet_store.append(ReloadEntry(by), at_us))
        else:
            await fleet_store.catch_up()
        old = service.live
        await service.adopt(fleets, warnings)
        return keys, keeping.leftovers(old)

    def _load(self, days: Iterable[date]) -> tuple[Fleets, list[Key], list[str]]:
        self._files.refuse_stale_mounts()
        network, live = load_network(self._files.network), self._service.live
        if today := live.today():
            network = until_it_begins(live.network, network, today)
        network, policy, limits, keys = self._files.load(network)
        template = self._service.controller_for(network, policy, limits)
        for day in days:
            template.schedule.service_day(day)
        return Fleets(template, fingerprint_of(template)), keys, file_warnings(template)

    async def listen(self) -> None:
        """Reload on SIGHUP, and when another replica has."""
        if hasattr(signal, "SIGHUP"):
            asyncio.get_running_loop().add_signal_handler(
                signal.SIGHUP, self._asked.put_nowait, True
            )
        while True:
            announce = await self._asked.get()
            with suppress(ApiError):  # It is in the log and among the warnings.
                await self.reload("SIGHUP" if announce else "another replica", announce)


def _served_from_now(service: HoldingService) -> timetables.Served:
    fleets = service.fleet_store.fleets
    return timetables.Served(fleets.fingerprint, fleets.entry_id.number)


async def record_timetable(service: HoldingService, new: timetables.Served | None = None) -> None:
    """Store the one that is served, unless it is the journal's latest."""
    store, fleets = service.fleet_store, service.fleet_store.fleets
    new = new or _served_from_now(service)
    with suppress(JournalError):  # `maintain_once` tries again.
        served = timetables.served_in(await store.wait_for(store.journal.header))
        if not served or served[-1].fingerprint != new.fingerprint:
            body = await asyncio.to_thread(timetables.packed, fleets.live.network)
            await store.wait_for(timetables.record, store.journal, new, body)


async def build_days_ahead(service: HoldingService) -> None:
    """The timetables that an event may need, so that none has to wait while one is built."""
    built_for = None
    while True:
        today = service.live.today()
        if today and (wanted := (today, weakref.ref(service.live.schedule))) != built_for:
            async with service.fleet_store.busy:
                for days in (0, 1, -1):
                    day = today + timedelta(days)
                    await asyncio.to_thread(service.live.schedule.service_day, day)
            built_for = wanted
        await asyncio.sleep(DAY_CHECK_S)


async def save_large_snapshots(service: HoldingService) -> None:
    while True:
        await asyncio.sleep(TICK_S)
        with suppress(JournalError):  # It is logged, and tried again next time.
            await snapshots.save_if_large(service.fleet_store)


async def maintain_journal(service: HoldingService, retain_days: float) -> None:
    try:
        while True:
            await asyncio.sleep(TICK_S)
            service.fleet_store.fleets.simulations.expire(service.real_time())
            with suppress(JournalError):  # It is logged, and tried again next time.
                await maintain_once(service, retain_days)
    finally:
        with suppress(JournalError):  # A snapshot only makes the next start quicker.
            await snapshots.save(service.fleet_store)


async def maintain_once(service: HoldingService, retain_days: float) -> None:
    fleet_store = service.fleet_store
    with suppress(Full):  # It must still be pruned.
        service.pilots.refresh(header := await fleet_store.check())
        known = (each.fingerprint for each in timetables.served_in(header))
        if fleet_store.fleets.fingerprint not in known and not fleet_store.busy.locked():
            await record_timetable(service)  # The journal was failing then, or has lost it.
    from_s = service.pilots.retain_from_s(service.real_time() - retain_days * 86_400)
    await snapshots.compact(fleet_store, max(from_s, 0.0))
