"""`python -m benchmarks.everything`: measures each case that has no result yet, and prints all."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote_plus

import typer

from benchmarks.everything.commands import COMMANDS
from benchmarks.everything.inputs import Inputs
from benchmarks.everything.installs import AbsentError, Cost, FailedError, Install, code_digest
from benchmarks.everything.routes import FLEET, ROUTES, Street
from benchmarks.everything.table import ABSENT, FAILED, Sizes, table
from benchmarks.everything.town import Town
from unbunch.errors import ServiceError
from unbunch.files import write_atomically

TIMES = 10


@dataclass(frozen=True)
class Run:
    """One install on inputs of one size. A result holds until the install's code changes."""

    install: Install
    size: int
    seed: int
    out: Path

    def command(self, name: str) -> Cost | str:
        case = COMMANDS[name]

        def measure() -> Cost | None:
            with self._inputs(name, case.town, case.grows) as inputs:
                return case.measure(name, inputs)

        return self._result(name, lambda: measure() or measure())

    def routes(self, names: Sequence[str]) -> dict[str, Cost | str]:
        with ExitStack() as stack:

            @cache
            def street() -> Street:
                inputs = stack.enter_context(self._inputs("routes", FLEET, "routes"))
                return Street(stack.enter_context(inputs.service(inputs.scratch)), inputs.town)

            def measure(name: str) -> Cost:
                return ROUTES[name].measure(name, street())

            return {name: self._result(name, partial(measure, name)) for name in names}

    def _result(self, name: str, measure: Callable[[], Cost | None]) -> Cost | str:
        path = self._folder / f"{quote_plus(name)}.json"
        if not path.exists():
            typer.echo(f"{name}, size {self.size}, {self.install.command}", err=True)
            try:
                if not (cost := measure()):
                    raise FailedError("it compiles the simulator each time")
                write_atomically(path, json.dumps(cost))
            except AbsentError:
                write_atomically(path, "null")
            except (FailedError, ServiceError) as error:
                typer.echo(f"  failed: {error}", err=True)
                return FAILED
        return Cost(*kept) if (kept := json.loads(path.read_text())) else ABSENT

    @property
    def _folder(self) -> Path:
        return self.out / self.install.digest / f"seed-{self.seed}-size-{self.size}"

    @contextmanager
    def _inputs(self, name: str, town: Town, grows: str | None) -> Iterator[Inputs]:
        """A case starts from an empty folder, which is left only if it fails."""
        scratch = self._folder / quote_plus(name)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        grown = {grows: getattr(town, grows) * self.size} if grows else {}
        town = replace(town, seed=self.seed, **grown)
        with ExitStack() as servers:
            yield Inputs(town, self.install, self.out / "inputs", scratch, servers)
        shutil.rmtree(scratch)


def main(
    names: Annotated[list[str] | None, typer.Argument(help="With --only.")] = None,
    only: Annotated[
        bool, typer.Option("--only", help="Run the cases that begin with one of NAMES.")
    ] = False,
    beside: Annotated[
        Path | None, typer.Option(exists=True, help="The `unbunch` of another install.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Keeps inputs and results.")] = Path("runs/benchmark"),
    size: Annotated[int, typer.Option(min=1, help="A factor on both sizes of input.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Draws the town.")] = 0,
) -> None:
    """Time every command and HTTP route at two sizes. Run it again to resume."""
    if only != bool(names):
        raise typer.BadParameter("give --only and the names together")
    chosen = [name for name in COMMANDS | ROUTES if name.startswith(tuple(names or [""]))]
    if not chosen:
        raise typer.BadParameter(f"the cases are {', '.join(COMMANDS | ROUTES)}")
    own = Path(sys.executable).with_name("unbunch")
    installs = [Install(command.absolute()) for command in (own, beside) if command]
    out = out.absolute() / code_digest(Path(__file__).parent)  # The cases may have changed.
    runs = [[Run(each, n, seed, out) for n in (size, size * TIMES)] for each in installs]

    results: dict[str, list[Sizes]] = {name: [] for name in chosen}
    for name in filter(COMMANDS.get, chosen):
        for small, large in runs:
            grows = COMMANDS[name].grows
            results[name].append(
                Sizes(small.command(name), large.command(name) if grows else ABSENT)
            )
    routes = list(filter(ROUTES.get, chosen))
    for small, large in runs:
        costs = small.routes(routes), large.routes(routes)
        for name in routes:
            results[name].append(Sizes(*(each[name] for each in costs)))
    typer.echo(table(results))
    if any(FAILED in sizes for each in results.values() for sizes in each):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
