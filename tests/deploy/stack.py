"""Runs the compose file's containers as local processes, changing only addresses and paths."""

import shutil
import socket
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import yaml

from tests.deploy.dockerfile import read_stages
from tests.service.processes import PATIENCE_S, eventually, free_port

LOOPBACK = "127.0.0.1"
LIVE = "--file=deploy/live.yml"
REDIS = "--profile=redis"


def on_host(container, path, volumes=None):
    """Where a path in a container lies outside it. Named volumes are folders of `volumes`."""
    (mount,) = (m for m in container["volumes"] if Path(path).is_relative_to(m["target"]))
    source = Path(mount["source"]) if mount["type"] == "bind" else volumes / mount["source"]
    return source / Path(path).relative_to(mount["target"])


def options_of(container):
    return dict(word.split("=", 1) for word in container["command"] if word.startswith("--"))


class Stack(AbstractContextManager):
    """Leaving it stops what it started. Output is left to pytest, which shows it on a failure."""

    def __init__(self, containers, folder):
        self.containers = containers
        self.folder = folder
        self.images = {
            name: read_stages()[container["build"]["target"]]
            for name, container in containers.items()
            if "build" in container
        }
        self.ports = {name: free_port() for name in containers}
        self.processes = {}
        for name in ("root", "tmp", "state", "redis"):
            (folder / name).mkdir(exist_ok=True)

    def __exit__(self, *_):
        for name in reversed([*self.processes]):
            self.stop(name)

    def url(self, name):
        return f"http://{LOOPBACK}:{self.ports[name]}"

    def address(self, inside):
        """Where `host:port` leads. An address that no container listens on is an error."""
        for name, container in self.containers.items():
            networks = filter(None, container["networks"].values())
            hosts = [name, *(alias for network in networks for alias in network["aliases"])]
            if inside in (f"{host}:{self._listens_on(name)}" for host in hosts):
                return f"{LOOPBACK}:{self.ports[name]}"
        raise LookupError(inside)

    def environment(self, name):
        """The image's and the container's variables, and none from the shell."""
        given = self.containers[name].get("environment", {})
        paths = {
            "PATH": str(Path(sys.executable).parent),
            "HOME": str(self.folder / "root"),
            "TMPDIR": str(self.folder / "tmp"),
        }
        passed = {key: value for key, value in given.items() if value is not None}
        return self.images[name].environment | passed | paths

    def command(self, name):
        image = self.images[name]
        given = self.containers[name]["command"]
        return image.command("ENTRYPOINT") + (given or image.command("CMD"))

    def health_check(self, name, port):
        """Its exit status."""
        environment = self.environment(name) | {"UNBUNCH_PORT": str(port)}
        return self._run(self.images[name].command("HEALTHCHECK"), environment).returncode

    def start_services(self, *names):
        for name in names:
            local = {key: self._local(name, value) for key, value in self.environment(name).items()}
            local |= {"UNBUNCH_HOST": LOOPBACK, "UNBUNCH_PORT": str(self.ports[name])}
            self._start(name, self.command(name), local)
        for name in names:
            self._await(name, lambda name=name: not self.health_check(name, self.ports[name]))

    def start_redis(self, program):
        container, port = self.containers["redis"], str(self.ports["redis"])
        server, *options = container["command"]
        for place, option in enumerate(options):
            if option.startswith("--dir "):
                options[place] = f"--dir {on_host(container, option.split()[1], self.folder)}"
        self._start("redis", [program(server), *options, f"--bind {LOOPBACK}", f"--port {port}"])
        _, client, *words = container["healthcheck"]["test"]
        check = [program(client), "-h", LOOPBACK, "-p", port, *words]
        self._await("redis", lambda: not self._run(check, {}).returncode)

    def start_prometheus(self, name, program):
        """Its mounted files are copied side by side, as the container sees them."""
        container = self.containers[name]
        options = options_of(container)
        etc = self.folder / "etc"
        etc.mkdir()
        for mount in container["volumes"]:
            if mount["type"] == "bind":
                place = Path(mount["target"]).relative_to(Path(options["--config.file"]).parent)
                shutil.copy(mount["source"], etc / place)
        groups = yaml.safe_load((etc / "targets.yml").read_text())
        for group in groups:
            group["targets"] = [self.address(target) for target in group["targets"]]
        (etc / "targets.yml").write_text(yaml.safe_dump(groups))
        options |= {
            "--config.file": etc / Path(options["--config.file"]).name,
            "--storage.tsdb.path": on_host(container, options["--storage.tsdb.path"], self.folder),
            "--web.listen-address": f"{LOOPBACK}:{self.ports[name]}",
        }
        self._start(name, [program("prometheus"), *(f"{k}={v}" for k, v in options.items())])
        self._await(name, lambda: True)

    def bridge(self):
        """Run it to its end. Gives the finished process and the path of its result."""
        options = options_of(self.containers["bridge"])
        options["--url"] = "http://" + self.address(options["--url"].removeprefix("http://"))
        options["--out"] = on_host(self.containers["bridge"], options["--out"], self.folder)
        command = [word for word in self.command("bridge") if not word.startswith("--")]
        command += [f"{name}={value}" for name, value in options.items()]
        return self._run(command, self.environment("bridge")), options["--out"]

    def stop(self, name):
        process = self.processes.pop(name)
        process.terminate()
        process.wait()

    def _listens_on(self, name):
        if name in self.images:
            return self.environment(name).get("UNBUNCH_PORT")
        return {"redis": 6379}.get(name)

    def _local(self, name, value):
        """A variable's value, with a container's path or Redis's address made local."""
        if value.startswith(("/data/", "/state/")):
            return str(on_host(self.containers[name], value, self.folder))
        if value.startswith("redis://"):
            inside = value.split("/")[2]
            return value.replace(inside, self.address(inside))
        return value

    def _run(self, command, environment):
        return subprocess.run(
            command,
            env=environment,
            cwd=self.folder / "root",
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )

    def _start(self, name, command, environment=None):
        root = self.folder / "root"
        self.processes[name] = subprocess.Popen(command, env=environment or {}, cwd=root)

    def _await(self, name, healthy):
        process, port = self.processes[name], self.ports[name]
        eventually(lambda: process.poll() is not None or (_accepts(port) and healthy()), name)
        assert process.poll() is None, f"{name} did not start"


def _accepts(port):
    with socket.socket() as link:
        return link.connect_ex((LOOPBACK, port)) == 0
