"""Connects a run to a live service, once that is ready and fit for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from unbunch.client import ServiceClient
from unbunch.control.decisions import Advisor
from unbunch.errors import ServiceError
from unbunch.network.model import Network


@contextmanager
def live_service(
    url: str, network: Network, wait_s: float, timeout_s: float, key: str | None = None
) -> Iterator[tuple[str, Advisor]]:
    """The served model's name, and an advisor with a fleet of its own."""
    with ServiceClient(url, f"sumo-{uuid4().hex}", timeout_s, key) as client:
        client.wait_until_ready(wait_s)
        served = client.model()
        if served["clock"] != "events":
            raise ServiceError(
                f"the service at {url} is on the wall clock, and SUMO runs faster than that: "
                "start one with --clock events"
            )
        if served["network"] != network.name:
            raise ServiceError(
                f"the service at {url} serves the network {served['network']!r}, "
                f"not {network.name!r}"
            )
        yield served["model"], client.handle
