"""A Ray cluster of two one-core nodes, which binds and talks only to loopback.

`python -m tests.training.pool.loopback` prints the variables that lead a command to it, and runs
until its input ends. The nodes work in an empty folder, so no relative path reaches a user's file.
"""

import os
import secrets
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray would still tell its makers that reporting is off. This is no URL, so nothing is sent.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    # Or Ray would find this machine's outside address by a route to 8.8.8.8, and bind to that.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
}
NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "resources": {"TPU": 0}}
HEAD = {
    "include_dashboard": False,
    "no_monitor": True,
    "include_log_monitor": False,
    "dashboard_agent_listen_port": 0,
    "_system_config": {
        "health_check_period_ms": 200,
        "health_check_initial_delay_ms": 0,
        "worker_niceness": 0,  # By default, other tests would starve them.
    },
}


def serve(home):
    # Without this file, Ray asks the clouds' metadata addresses even with usage reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / "work").mkdir()
    os.chdir(home / "work")
    shared = SETTINGS | {"RAY_AUTH_TOKEN": secrets.token_hex()}
    os.environ.update(shared, HOME=str(home), RAY_TMPDIR=str(home))
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        cluster.add_node(**NODE, **HEAD)
        os.environ["SECOND_NODE"] = "1"
        cluster.add_node(**NODE)
        variables = shared | {"UNBUNCH_RAY": cluster.address}
        print("export", *(f"{name}={value}" for name, value in variables.items()), flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:  # A short path, since Ray's sockets go in it.
        serve(Path(folder))
