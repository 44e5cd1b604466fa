"""A day of noisy buses, and the journals that can keep it."""

import pytest

from service.journal.opening import open_journal
from tests import networks
from tests.reports import timetable_events
from tests.service.processes import Redis
from unbunch.network.store import save_network


@pytest.fixture(scope="session")
def network():
    return networks.two_way_network(trips=10, layover_s=120.0)


@pytest.fixture(scope="session")
def events(network):
    return timetable_events(network, types=("arrival", "ready", "departure"), noise_s=30)


@pytest.fixture
def network_file(network, tmp_path):
    save_network(network, tmp_path / "network.json")
    return tmp_path / "network.json"


@pytest.fixture
def redis(program, tmp_path):
    with Redis(tmp_path, program("redis-server")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis").url
    return str(tmp_path / "journal.sqlite")


@pytest.fixture
def reopen(state):
    """Gives the journal as a restarted service would find it."""
    opened = []

    def reopen():
        if opened:
            opened.pop().close()
        opened.append(open_journal(state))
        return opened[0]

    yield reopen
    for journal in opened:
        journal.close()
