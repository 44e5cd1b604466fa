"""Fixtures for the commands that run episodes."""

import pytest

from tests.networks import line_network
from unbunch.cli import main
from unbunch.network.store import save_network


@pytest.fixture
def line(tmp_path):
    """The file of a network whose day takes SUMO a fraction of a second."""
    save_network(line_network(stops=10, trips=8), tmp_path / "line.json")
    return tmp_path / "line.json"


@pytest.fixture
def unbunch(capsys):
    """Runs the command line, and gives its exit code and all that it printed."""

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return stop.value.code, "".join(capsys.readouterr())

    return run
