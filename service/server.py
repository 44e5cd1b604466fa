"""Runs the app on a port until the process is told to stop."""

import logging
import socket

import uvicorn

from service.app import create_app
from service.desk import Desk
from unbunch.errors import ServiceError

KEEP_ALIVE_S = 75
"""Longer than an AVL system's reporting interval, and than most proxies' idle time."""
SHUTDOWN_S = 5

log = logging.getLogger(__name__)


def serve(desk: Desk, host: str, port: int, access_log: bool) -> None:
    # One worker: a second would hold a different fleet.
    config = uvicorn.Config(
        create_app(desk),
        log_config=None,
        log_level=logging.INFO if access_log else logging.WARNING,
        access_log=access_log,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=SHUTDOWN_S,
    )
    with _listen(host, port) as listener:
        for warning in desk.warnings():
            log.warning(warning)
        address = f"[{host}]" if listener.family == socket.AF_INET6 else host
        fields = {
            "url": f"http://{address}:{listener.getsockname()[1]}",
            "network": desk.live.network.name,
            "model": desk.live.policy.label,
            "clock": desk.clock,
        }
        log.info("serving", extra=fields)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, not by uvicorn, to give a clear error and to learn the number of port 0."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ServiceError(
            f"cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another --port or --host"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
