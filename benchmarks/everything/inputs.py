"""The files that a case may name, each made when it is first needed and then kept."""

import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import astuple, dataclass
from pathlib import Path

from benchmarks.everything.installs import Install
from benchmarks.everything.town import FIRST_DAY, Town
from benchmarks.serving.processes import Server

BATCH = 256


@dataclass
class Inputs:
    """The town's own files are the same for all installs. Each makes the others for itself."""

    town: Town
    install: Install
    store: Path
    scratch: Path
    servers: ExitStack
    """Stops the service that `url` starts."""

    def __getitem__(self, name: str) -> object:
        """For `str.format_map`."""
        return getattr(self, name)

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    @property
    def feed(self) -> Path:
        return self._kept("gtfs.zip", self.town.write_feed)

    @property
    def visits(self) -> Path:
        return self._kept("visits.csv", self.town.write_visits)

    @property
    def positions(self) -> Path:
        return self._kept("positions.csv", self.town.write_positions)

    @property
    def network(self) -> Path:
        return self._output("network.json", "network", "import", self.feed)

    @property
    def sumocfg(self) -> Path:
        return self._output("sumo", "sumo", "build", self.network) / "scenario.sumocfg"

    @property
    def plan(self) -> Path:
        routes = (f"--route={route}" for route in range(self.town.routes))
        span = f"--from={FIRST_DAY}", f"--days={self.town.days}"
        return self._output("plan.json", "pilot", "plan", self.network, *routes, *span)

    @property
    def journal(self) -> Path:
        """Of the pilot, with a route paused and resumed after each batch of events."""

        def serve(folder: Path) -> None:
            folder.mkdir()
            with self.service(folder, f"--pilot={self.plan}") as server:
                events = self.town.events()
                for first in range(0, len(events), BATCH):
                    server.post("/v1/events", json.dumps({"events": events[first : first + BATCH]}))
                    for kind in "pause", "resume":
                        server.post("/v1/commands", json.dumps({"type": kind, "route_id": "0"}))

        return self._kept(f"{self.install.digest}-journal", serve) / "journal.sqlite"

    @property
    def url(self) -> str:
        server = self.servers.enter_context(self.service(self.scratch))
        return f"http://127.0.0.1:{server.port}"

    def service(self, folder: Path, *options: str) -> AbstractContextManager[Server]:
        files = f"--network={self.network}", f"--state={folder / 'journal.sqlite'}"
        return self.install.serving([*files, *options], self.scratch / "service.log")

    def _output(self, name: str, *words: object) -> Path:
        def run(path: Path) -> None:
            self.install.run([*words, f"--out={path}"], self.scratch / f"{name}.log")

        return self._kept(f"{self.install.digest}-{name}", run)

    def _kept(self, name: str, make: Callable[[Path], None]) -> Path:
        path = self.store / "-".join(map(str, astuple(self.town))) / name
        if not path.exists():
            make(self.scratch / name)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.scratch / name, path)
        return path
