"""Fixtures for the commands that run episodes."""

import pytest

from tests.networks import line_network
from unbunch.network.store import save_network


@pytest.fixture
def line(tmp_path):
    """The file of a network whose day takes SUMO a fraction of a second."""
    save_network(line_network(stops=10, trips=8), tmp_path / "line.json")
    return tmp_path / "line.json"
