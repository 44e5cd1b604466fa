"""The root command. It imports a sub-command only when that one is called."""

import gc
import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import EntryPoint, entry_points, version
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from unbunch.errors import UnbunchError
from unbunch.terminal import printable

SUMMARIES = {
    "demo": "Run the service on simulated buses and compare with no control.",
    "network": "Make a network file from a GTFS feed, and fit it to recorded visits.",
    "from-records": "Make a network from recorded stop visits, where no GTFS feed matches them.",
    "calibrate": "Fit run times, dwell and demand to recorded stop visits.",
    "diagnose": "Report where, when and why recorded buses bunch.",
    "retime": "Hold, mend the timetable, or add a bus? Compare them, and write a new GTFS feed.",
    "fit": "From a GTFS feed to a checked controller and its report.",
    "serve": "Answer stop events with holds, over HTTP.",
    "pilot": "Plan a randomised trial on the street, and report whether holding helped.",
    "journal": "Export what a service has recorded.",
    "sumo": "Build, import and run SUMO scenarios.",
    "visits": "Turn vehicle positions or other records into TIDES stop visits.",
    "replay": "Post recorded service to a running Unbunch, and summarise its advice.",
    "stops": "Make semantic embeddings of a network's stops.",
    "collect": "Record behaviour policies as an offline dataset.",
    "train": "Train an actor and export it as a bundle.",
    "general": "Train one small actor on randomly drawn networks.",
    "h2o": "Train the completion-aware H2O+ actor for one network.",
    "dqn": "Train one DQN for all of a network's buses.",
    "evaluate": "Compare models with today's service, on the same simulated days.",
    "tune": "Tune the rules' constants for a network.",
    "audit": "Check the fast simulator against SUMO.",
}
"""Kept here so that `--help` imports none of the commands."""

_SIM = ("filelock", "gymnasium", "llvmlite", "numba", "onnx", "scipy")
EXTRAS = {
    "sim": _SIM,
    "train": (*_SIM, "matplotlib", "onnxscript", "torch"),
    "sumo": ("libsumo", "sumo", "sumolib", "traci"),
    "semantic": ("sentence_transformers", "torch", "transformers"),
    "redis": ("redis",),
    "ray": ("ray",),
}
"""The modules that each extra brings."""

SUMO_LIBRARIES = "libx11-6 libxext6 libxrender1 libgl1 libatomic1 libexpat1"
"""SUMO links against these even when it opens no window."""

NEEDS = {"audit": ("sim", "sumo"), "fit": ("sim",), "stops": ("semantic",), "train": ("train",)}
"""The extras of commands for which the first missing module would not tell the whole story."""

GC_THRESHOLD = 50_000
"""At Python's 700, searching for cycles takes up to a third of the time that imports take."""


class LazyCommands(TyperGroup):
    """The entry points of `group`, each of which is a `typer.Typer` or a command's function."""

    group = "unbunch.commands"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.points = {point.name: point for point in self.entry_points()}
        for name in self.points:
            self.add_command(TyperCommand(name, help=SUMMARIES.get(name)))

    def entry_points(self) -> Iterable[EntryPoint]:
        return entry_points(group=self.group)

    # Typer keeps its context and command base classes private, hence `Any`.
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if point := self.points.get(args[0]):
            if not isinstance(loaded := point.load(), typer.Typer):
                function, loaded = loaded, typer.Typer()
                loaded.command()(function)
            command = typer.main.get_command(loaded)
            command.params = [p for p in command.params if not _is_completion(p.name)]
            _read_environment(command)
            _guard_outputs(command, [*ctx.command_path.split()[1:], point.name])
            self.add_command(command, point.name)
        return super().resolve_command(ctx, args)


def _is_completion(name: str | None) -> bool:
    return name in ("install_completion", "show_completion")


def _read_environment(command: Any) -> None:
    """Let `UNBUNCH_FIRST_SEED` set `--first-seed`, and so on for every option beneath."""
    for option in command.params:
        if isinstance(option, TyperOption) and not option.envvar:
            flag = max(option.opts, key=len)
            option.envvar = "UNBUNCH_" + flag.lstrip("-").replace("-", "_").upper()
            option.show_envvar = True
    if isinstance(command, TyperGroup):
        for child in command.commands.values():
            _read_environment(child)


def _guard_outputs(command: Any, words: list[str]) -> None:
    """Check `--out` first, so that a refusal comes at once and leaves nothing half written."""
    from unbunch.cli.outputs import WRITES, check_outputs

    if isinstance(command, TyperGroup):
        for word, child in command.commands.items():
            _guard_outputs(child, [*words, word])
    elif (name := " ".join(words)) in WRITES:
        run = command.callback

        def guarded(**values: object) -> object:
            given = {max(each.opts, key=len): values.get(each.name) for each in command.params}
            check_outputs(name, given)
            return run(**values)

        command.callback = guarded


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"unbunch {version('unbunch')}")
        raise typer.Exit


app = typer.Typer(cls=LazyCommands, add_completion=False, no_args_is_help=True)


@app.callback()
def root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tell each bus how long to wait at a stop, so that riders lose the least time.

    Every option of a command can also be set in the environment: --port as UNBUNCH_PORT.
    """


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line. What the user can put right is a message, not a traceback."""
    gc.set_threshold(GC_THRESHOLD)
    words = sys.argv[1:] if args is None else args
    sys.path.sort(key=_hides_our_packages)
    try:
        typer.main.get_command(app).main(args, prog_name="unbunch")
    except UnbunchError as error:
        _fail(str(error))
    except ImportError as error:
        if advice := what_to_install(error, words[0] if words else ""):
            _fail(advice)
        raise


def what_to_install(error: ImportError, command: str) -> str | None:
    """None where installing something would not help."""
    module = (error.name or "").partition(".")[0]
    if isinstance(error, ModuleNotFoundError):
        if extras := _extras_for(module, command):
            # This environment's pip: another would look for a package of our name in the index.
            install = f"{shlex.quote(sys.executable)} -m pip install 'unbunch[{','.join(extras)}]'"
            return f"{module} is not installed: {install}"
    elif module == "_libsumo":
        install = f"apt-get install {SUMO_LIBRARIES}"
        return f"SUMO lacks a system library ({error}). On Debian or Ubuntu: {install}"
    elif "cannot open shared object file" in str(error):
        return f"a system library is missing: {error}"
    return None


def _hides_our_packages(folder: str) -> bool:
    """`python -m` and PYTHONPATH put a user's folder first, and it may have a `service.py`."""
    return Path(folder).resolve() != Path(__file__).resolve().parents[2] and any(
        Path(folder, name + ending).is_file()
        for name in ("service", "training")
        for ending in (".py", "/__init__.py")
    )


def _extras_for(module: str, command: str) -> Sequence[str]:
    bringing = [extra for extra, modules in EXTRAS.items() if module in modules]
    needed = NEEDS.get(command, ())
    return needed if set(needed) & set(bringing) else bringing[:1]


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {printable(message, keep_lines=True)}", err=True)
    sys.exit(1)
