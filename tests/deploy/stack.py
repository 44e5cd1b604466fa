"""Runs the compose file's containers as local processes, changing only addresses and paths."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.deploy.dockerfile import read_stages

LOOPBACK = "127.0.0.1"
PATIENCE_S = 120


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.25)


def on_host(container, path, volumes=None):
    """Where a path in a container lies outside it. Named volumes are folders of `volumes`."""
    (mount,) = (m for m in container["volumes"] if Path(path).is_relative_to(m["target"]))
    source = Path(mount["source"]) if mount["type"] == "bind" else volumes / mount["source"]
    return source / Path(path).relative_to(mount["target"])


def options_of(container):
    return dict(word.split("=", 1) for word in container["command"] if word.startswith("--"))


class Stack:
    def __init__(self, containers, folder):
        self.containers = containers
        self.folder = folder
        self.images = {
            name: read_stages()[container["build"]["target"]]
            for name, container in containers.items()
            if "build" in container
        }
        self.service_port, self.prometheus_port = free_port(), free_port()
        # Looked up by what the service listens on, so a wrong address fails before it is used.
        listening = f"service:{self.environment('service')['UNBUNCH_PORT']}"
        self.addresses = {listening: f"{LOOPBACK}:{self.service_port}"}
        for name in ("root", "tmp"):
            (folder / name).mkdir()

    def environment(self, name):
        """The image's and the container's variables, and none from the shell."""
        paths = {
            "PATH": str(Path(sys.executable).parent),
            "HOME": str(self.folder / "root"),
            "TMPDIR": str(self.folder / "tmp"),
        }
        return self.images[name].environment | self.containers[name].get("environment", {}) | paths

    def command(self, name):
        image = self.images[name]
        given = self.containers[name]["command"]
        return image.command("ENTRYPOINT") + (given or image.command("CMD"))

    def health_check(self, port):
        """Its exit status."""
        environment = self.environment("service") | {"UNBUNCH_PORT": str(port)}
        return self._run(self.images["service"].command("HEALTHCHECK"), environment).returncode

    @contextmanager
    def service(self):
        local = {"UNBUNCH_HOST": LOOPBACK, "UNBUNCH_PORT": str(self.service_port)}
        environment = self.environment("service") | local
        if (network := environment["UNBUNCH_NETWORK"]).startswith("/data/"):
            environment["UNBUNCH_NETWORK"] = str(on_host(self.containers["service"], network))
        command = self.command("service")
        with self._started(command, environment, lambda: not self.health_check(self.service_port)):
            yield f"http://{LOOPBACK}:{self.service_port}"

    @contextmanager
    def prometheus(self, program):
        container = self.containers["prometheus"]
        options = options_of(container)
        settings = yaml.safe_load(on_host(container, options["--config.file"]).read_text())
        for job in settings["scrape_configs"]:
            for group in job["static_configs"]:
                group["targets"] = [self.addresses[target] for target in group["targets"]]
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
        options |= {
            "--config.file": self.folder / "prometheus.yml",
            "--storage.tsdb.path": on_host(container, options["--storage.tsdb.path"], self.folder),
            "--web.listen-address": f"{LOOPBACK}:{self.prometheus_port}",
        }
        command = [program, *(f"{name}={value}" for name, value in options.items())]
        with self._started(command, {}, lambda: _accepts(self.prometheus_port)):
            yield f"http://{LOOPBACK}:{self.prometheus_port}"

    def bridge(self):
        """Run it to its end. Gives the finished process and the path of its result."""
        options = options_of(self.containers["bridge"])
        options["--url"] = "http://" + self.addresses[options["--url"].removeprefix("http://")]
        options["--out"] = on_host(self.containers["bridge"], options["--out"], self.folder)
        command = [word for word in self.command("bridge") if not word.startswith("--")]
        command += [f"{name}={value}" for name, value in options.items()]
        return self._run(command, self.environment("bridge")), options["--out"]

    def _run(self, command, environment):
        return subprocess.run(
            command,
            env=environment,
            cwd=self.folder / "root",
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )

    @contextmanager
    def _started(self, command, environment, ready):
        """Its output is left to pytest, which shows it on a failure."""
        with subprocess.Popen(command, env=environment, cwd=self.folder / "root") as process:
            try:
                wait_for(lambda: process.poll() is not None or ready(), command[0])
                assert process.poll() is None, f"{command[0]} did not start"
                yield
            finally:
                process.terminate()


def _accepts(port):
    with socket.socket() as link:
        return link.connect_ex((LOOPBACK, port)) == 0
