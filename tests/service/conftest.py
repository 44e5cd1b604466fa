"""The app in process, on a clock that the tests move."""

from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import pytest
from fastapi import routing
from fastapi.testclient import TestClient

from service.app import create_app
from service.holding import HoldingService
from tests.service.line import SEVEN, line
from unbunch.policies import load_policy


@pytest.fixture(scope="session", autouse=True)
def response_models_built_once():
    """They are most of the cost of an app, and hundreds of tests make one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routing, "create_model_field", cache(routing.create_model_field))
        yield


@pytest.fixture
def real_time():
    return SimpleNamespace(now=SEVEN)


@pytest.fixture
def start(real_time):
    with ExitStack() as stack:

        def start(model="welfare", clock="events", access=None, network=None, **settings):
            network = network or line()
            policy = load_policy(str(model), network)
            service = HoldingService(network, policy, clock, lambda: real_time.now, **settings)
            http = stack.enter_context(TestClient(create_app(service, access)))
            http.service = service
            return http

        yield start


@pytest.fixture
def http(start):
    return start()
