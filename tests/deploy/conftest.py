"""The compose file, as docker-compose itself reads it."""

import json
import os
import subprocess

import pytest

from tests.deploy.dockerfile import ROOT


@pytest.fixture(scope="session")
def compose(program):
    """`compose(*options, **variables)` gives the services. It needs no Docker engine."""
    command = [program("docker-compose"), f"--env-file={os.devnull}", "--file=docker-compose.yml"]
    if subprocess.check_output([command[0], "version", "--short"], text=True).startswith("1."):
        pytest.skip("docker-compose 1, which Debian 12 has, cannot print its configuration as JSON")

    def read(*options, **variables):
        done = subprocess.run(
            [*command, *options, "config", "--format=json"],
            cwd=ROOT,
            env=variables,
            capture_output=True,
            text=True,
        )
        if done.returncode or done.stderr:
            raise ValueError(done.stderr)
        return json.loads(done.stdout)["services"]

    return read
