"""Joins a running Ray cluster, or says soon why it cannot."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from training.pool.local import THREAD_LIMITS
from unbunch.errors import UnbunchError

CONNECT_S = 5
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Leaving ends the workers that ran our jobs, and leaves the cluster running."""
    host, port = _split(address)
    # Ray reads these as it loads. By default it would try for minutes.
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    os.environ.setdefault("RAY_py_gcs_connect_timeout_s", str(CONNECT_S))
    if host in LOOPBACK:  # Or Ray would look up this machine's outside address, and use that.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    try:
        socket.create_connection((host, port), CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnbunchError(f"cannot reach a Ray cluster at {address}: {cause}") from None
    one_thread = {"env_vars": dict.fromkeys(THREAD_LIMITS, "1")}
    try:
        try:
            ray.init(address, logging_level=logging.ERROR, runtime_env=one_thread)
        except (ray.exceptions.AuthenticationError, RuntimeError) as error:
            raise UnbunchError(f"cannot join the Ray cluster at {address}: {error}") from None
        except ConnectionError:
            raise UnbunchError(
                f"cannot join a Ray cluster at {address}: that must be the port of its head, and "
                f"this machine one of its nodes (ray start --address {address} --num-cpus 0)"
            ) from None
        yield
    finally:
        ray.shutdown()


def _split(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise UnbunchError(f"--ray takes the HOST:PORT that `ray start --head` prints, not {address!r}")
