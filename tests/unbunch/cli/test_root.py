"""The root command finds, runs and reports on sub-commands."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from unbunch.cli import NEEDS, SUMMARIES, main

PLUGIN = """
from typing import Annotated
import typer
from unbunch.errors import UnbunchError

app = typer.Typer()

@app.command()
def greet(seed: Annotated[int, typer.Option("--first-seed", "-s")] = 0, needs: str = ""):
    if needs.endswith(".so"):
        raise ImportError(f"{needs}: cannot open shared object file: No such file or directory")
    if needs:
        raise ModuleNotFoundError(name=needs)
    if seed < 0:
        raise UnbunchError("no [bold]such\\x1b seed")
    print("seed", seed)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command line with a package installed that adds `greet`."""
    (tmp_path / "greeter.py").write_text(PLUGIN)
    info = tmp_path / "greeter-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: greeter\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[unbunch.commands]\ngreet = greeter:app\n")
    monkeypatch.syspath_prepend(tmp_path)

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main(args)
        return stop.value.code, *capsys.readouterr()

    return run


def test_help_summarises_the_commands_without_importing_them():
    command = [sys.executable, "-X", "importtime", "-m", "unbunch", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "Make a network file" in done.stdout
    assert "typer" in imported
    assert not imported & {"polars", "numpy", "fastapi", "service", "training", "unbunch.network"}


def test_the_learners_are_listed_without_importing_them():
    command = [sys.executable, "-X", "importtime", "-m", "unbunch", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Train one DQN" in done.stdout
    assert "numpy" not in done.stderr


def test_every_command_has_a_summary():
    assert set(entry_points(group="unbunch.commands").names) <= set(SUMMARIES)


def test_version_is_printed(run):
    code, out, _ = run("--version")
    assert (code, out.split()[0], out.count(".")) == (0, "unbunch", 2)


def test_the_environment_sets_an_option_unless_the_command_line_does(run, monkeypatch):
    monkeypatch.setenv("UNBUNCH_FIRST_SEED", "7")
    assert run("greet") == (0, "seed 7\n", "")
    assert run("greet", "-s", "8") == (0, "seed 8\n", "")


def test_an_error_is_one_line_of_plain_text(run):
    assert run("greet", "-s", "-1") == (1, "", "Error: no [bold]such\\x1b seed\n")


@pytest.mark.parametrize(
    ("module", "extra"), [("numba", "sim"), ("torch.nn", "train"), ("libsumo", "sumo")]
)
def test_a_missing_extra_is_named(run, module, extra):
    code, _, err = run("greet", "--needs", module)
    assert code == 1
    assert f"pip install 'unbunch[{extra}]'" in err


@pytest.mark.parametrize(
    ("command", "module", "extras"),
    [
        ("train", "onnx", "train"),
        ("stops", "torch", "semantic"),
        ("audit", "scipy", "sim,sumo"),
        ("fit", "libsumo", "sumo"),
    ],
)
def test_the_extras_named_are_all_that_the_command_needs(run, monkeypatch, command, module, extras):
    monkeypatch.setitem(NEEDS, "greet", NEEDS[command])
    _, _, err = run("greet", "--needs", module)
    assert f"{sys.executable} -m pip install 'unbunch[{extras}]'" in err


def test_a_missing_system_library_is_named(run):
    code, _, err = run("greet", "--needs", "libGL.so")
    assert code == 1
    assert "a system library is missing" in err
    assert "libGL.so" in err


def test_a_missing_module_of_no_extra_is_not_hidden(run):
    with pytest.raises(ModuleNotFoundError):
        run("greet", "--needs", "typo")


def test_a_mistyped_command_gets_a_suggestion(run):
    code, _, err = run("netwrok")
    assert code == 2
    assert "'network'" in err
