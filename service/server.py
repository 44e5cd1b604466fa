"""Runs the app on a port until the process is told to stop."""

import asyncio
import logging
import socket
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from service.app import Job, create_app
from service.holding import Clock, HoldingService
from service.http.connections import LOOP, SILENT_S, drop_stalled, over_connections
from service.http.middleware import Access
from service.journal.opening import open_journal
from service.journal.timetables import continued
from service.maintenance import (
    MAX_RETAIN_DAYS,
    MIN_RETAIN_DAYS,
    Files,
    Reloader,
    build_days_ahead,
    maintain_journal,
    record_timetable,
    save_large_snapshots,
)
from service.memory import building_tables, collect_garbage, tune_interpreter
from unbunch.errors import ServiceError
from unbunch.network.store import load_network
from unbunch.pilot.plan import read_plan

SHUTDOWN_S = 5
STALLED_S = 0.5
"""At shutdown, a client has this long to read what it has been sent."""
LISTENERS = 32
"""uvloop accepts one connection from each in a turn. With one, a health check under load would
wait seconds behind the others."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those of `unbunch serve` that a reload does not read again."""

    host: str
    port: int
    clock: Clock
    state: str | None
    retain_days: float
    shadow: bool
    pilot: Path | None
    end_pilot: bool
    allow_anonymous: bool
    gtfs_rt: str | None
    gtfs_rt_trips: str | None
    gtfs_rt_headers: list[str]
    gtfs_rt_interval_s: float
    webhook: str | None
    webhook_secret: str | None
    access_log: bool


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: HoldingService) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.subscriptions.end_all()  # Or their streams would be waited for.
        asyncio.get_running_loop().call_later(STALLED_S, drop_stalled)
        await super().shutdown(sockets)


def serve(files: Files, options: Options) -> None:
    if not MIN_RETAIN_DAYS <= options.retain_days <= MAX_RETAIN_DAYS:
        raise ServiceError(f"--retain-days must be from {MIN_RETAIN_DAYS} to {MAX_RETAIN_DAYS:,}")
    tune_interpreter()
    starting = ExitStack()
    starting.enter_context(building_tables())
    plan = read_plan(options.pilot) if options.pilot else None
    network, policy, limits, keys = files.load(load_network(files.network))
    guarded = bool(keys) or options.allow_anonymous
    with _listen(options.host, options.port, guarded) as listener:
        port = listener.getsockname()[1]
        with closing(open_journal(options.state or _default_state(port, options.clock))) as journal:
            wall_s = time.time() if options.clock == "wall" else None
            if (whole := continued(journal, network, wall_s)) is not network:
                network, policy, limits, keys = files.load(whole)
            service = HoldingService(
                network,
                policy,
                options.clock,
                journal=journal,
                limits=limits,
                shadow=options.shadow,
            )
            service.change_pilot(plan, options.end_pilot)
            asyncio.run(record_timetable(service))
            if today := service.live.today():
                service.live.schedule.service_day(today)  # The rest can be built while serving.
            del network, whole, policy  # A reload must be able to free them.
            config = _config(service, files, Access(keys), options)
            for warning in service.warnings():
                log.warning(warning)
            address = f"[{options.host}]" if listener.family == socket.AF_INET6 else options.host
            fields = {
                "url": f"http://{address}:{port}",
                "network": service.live.network.name,
                "model": service.live.policy.label,
                "clock": service.clock,
                "journal": journal.name,
                "standing_commands": len(service.live.commands.standing()),
                "pilot": service.pilots.plan.id if service.pilots.plan else None,
            }
            starting.close()
            log.info("serving", extra=fields)
            _Server(config, service).run([listener.dup() for _ in range(LISTENERS)])


def _default_state(port: int, clock: str) -> str:
    """Two services cannot share a port, and the same command comes back to the same file."""
    return f"unbunch-{port}{'' if clock == 'wall' else '-' + clock}.sqlite"


def _config(
    service: HoldingService, files: Files, access: Access, options: Options
) -> uvicorn.Config:
    reloader = Reloader(service, files, access)
    jobs: list[Job] = [partial(maintain_journal, service, options.retain_days), reloader.listen]
    jobs.append(collect_garbage)
    jobs += [partial(save_large_snapshots, service), partial(build_days_ahead, service)]
    if any(urls := (options.gtfs_rt, options.gtfs_rt_trips)):
        from service.realtime.poller import pollers_for  # Slow to import, and often unused.

        headers, interval_s = options.gtfs_rt_headers, options.gtfs_rt_interval_s
        for poller in pollers_for(service, *urls, headers, interval_s):
            jobs.append(poller.run)
            service.other_warnings.append(poller.warnings)
    if options.webhook:
        from service.webhook import Webhook, secret_kept_in

        journal = service.fleet_store.journal
        if journal.shared and not options.webhook_secret:
            raise ServiceError("replicas must sign alike: give each the same --webhook-secret")
        secret = options.webhook_secret or secret_kept_in(Path(f"{journal.name}.webhook-secret"))
        webhook = Webhook(service, options.webhook, secret)
        jobs.append(webhook.run)
        service.other_warnings.append(webhook.warnings)
    # One worker: a second would hold a different fleet.
    return uvicorn.Config(
        over_connections(create_app(service, access, jobs, reloader.reload)),
        interface="asgi3",
        loop=LOOP,
        log_config=None,
        log_level=logging.INFO if options.access_log else logging.WARNING,
        access_log=options.access_log,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=SILENT_S,
        timeout_graceful_shutdown=SHUTDOWN_S,
    )


def _listen(host: str, port: int, guarded: bool) -> socket.socket:
    """Bound here, not by uvicorn, to give a clear error and to learn the number of port 0."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host or "0.0.0.0", port, family, socket.SOCK_STREAM)[0][4][0]
        if not guarded and not ip_address(address).is_loopback:
            raise ServiceError(
                f"anyone who can reach {host!r} could hold or pause your buses: "
                "give --keys FILE, or else --allow-anonymous"
            )
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        raise ServiceError(
            f"cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another --port or --host"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
