"""Fixtures for all tests."""

import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.sumo import SkipOnImport, skip_without_sumo
from unbunch.cli import GC_THRESHOLD, main

# The workers fill the cores, so OpenMP's threads would only spin while they wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Many images turn this off, and then each of the tests' subprocesses compiles the source again.
sys.dont_write_bytecode = False
gc.set_threshold(GC_THRESHOLD)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

IN_CI = os.environ.get("CI") == "true"
"""There, a test fails where it would be skipped for want of a program."""
if not IN_CI:
    sys.meta_path.insert(0, SkipOnImport())


def pytest_collection_modifyitems(items):
    """One worker compiles the simulator while the others run the folders that do not need it."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/training/simulator/test_sim"))


def pytest_collection_finish():
    """Or each full collection of garbage would search torch and all the tests again."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """Other people's data, which lies beside the checkout and is never committed."""
    folder = Path(os.environ.get("UNBUNCH_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}")
    return folder


@pytest.fixture(scope="session")
def program():
    """`program("prometheus")` is its path. If it is missing the test skips, or in CI fails."""

    def find(name):
        if path := shutil.which(name):
            return path
        message = f"{name} is not on the PATH (.ci/run installs it)"
        if IN_CI:
            pytest.fail(message, pytrace=False)
        pytest.skip(message)

    return find


@pytest.fixture(scope="session")
def sumo():
    """For a test that runs SUMO in another process. One that imports it is skipped anyway."""
    if not IN_CI:
        skip_without_sumo()


@pytest.fixture
def unbunch(capsys):
    """Runs the command line, and gives its exit code and all that it printed."""

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return stop.value.code, "".join(capsys.readouterr())

    return run
