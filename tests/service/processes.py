"""Real services and a real Redis, which a test can kill and start again."""

import socket
import subprocess
import sys
import time

from unbunch.client import ServiceClient
from unbunch.launch import announced_url

PATIENCE_S = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, what="it"):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


class Process:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.log = folder / f"{self.port}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def spawn(self, *command):
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()


class Service(Process):
    def __init__(self, folder, *options):
        super().__init__(folder)
        self.options, self.url = options, f"http://127.0.0.1:{self.port}"

    def start(self):
        self.spawn(sys.executable, "-m", "unbunch", "serve", f"--port={self.port}", *self.options)
        announced_url(self.process, self.log, 120)
        with ServiceClient(self.url) as client:
            client.wait_until_ready()


class Redis(Process):
    def __init__(self, folder, program, cluster=False):
        super().__init__(folder)
        self.cluster = cluster
        self.program, self.url = program, f"redis://127.0.0.1:{self.port}"

    def start(self):
        settings = "--bind", "127.0.0.1", "--appendonly", "yes", "--appendfsync", "always"
        if self.cluster:
            settings += "--cluster-enabled", "yes", "--cluster-port", str(free_port())
        self.spawn(self.program, "--port", str(self.port), "--save", "", *settings)
        eventually(lambda: "Ready to accept" in self.log.read_text())
