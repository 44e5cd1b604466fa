"""No command replaces an input, or a file of another kind."""

import os
import shutil
from pathlib import Path

import pytest

from tests.commands import command_flags
from tests.formats.samples import RELEASED, V1, V2
from unbunch.cli import main
from unbunch.cli.outputs import READS_FOLDER, WRITES, check_outputs
from unbunch.errors import UnbunchError

REPORT = "pilot report plan.json --network network.json --state journal.sqlite"
DIAGNOSE = "diagnose network.json visits.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "a [folder]"))

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, capsys.readouterr().err

    return run


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_every_command_with_an_out_says_what_it_writes():
    flags = command_flags()
    assert {name for name in flags if "--out" in flags[name]} == set(WRITES)
    assert all(flag in flags[name] for name, flag in READS_FOLDER.items())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("network calibrate network.json visits.csv --out ./network.json", "this command reads"),
        ("visits network.json visits.csv --out actor/../visits.csv", "this command reads"),
        ("visits network.json . --out visits.csv", "this command reads"),
        ("fit --from . --out .", "this command reads"),
        ("network import feed.zip --out plan.json", "is not a network file"),
        ("journal commands --state journal.sqlite --out decisions.csv", "is not an export of com"),
        ("pilot plan network.json --route 7 --from 2026-06-02 --out results.json", "is not a pil"),
        ("collect --out actor", "is not a dataset's manifest"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(run, line, cause):
    before = contents()
    code, said = run(line)
    assert (code, cause in said) == (1, True), said
    assert contents() == before


def test_a_report_does_not_replace_a_plan_of_its_own_name(run):
    Path("plan.json").replace("pilot.json")
    before = contents()
    assert run(REPORT.replace("plan.json", "pilot.json") + " --out .")[0] == 1
    assert contents() == before


def test_a_report_replaces_its_own_earlier_one_and_no_other(run):
    assert [run(f"{DIAGNOSE} --out out")[0] for _ in range(2)] == [0, 0]
    before = contents()
    assert "out/report.html, which is not" in run(f"{REPORT} --out out")[1]
    assert contents() == before
    Path("out/report.html").write_text("<!doctype html>My own notes")
    assert run(f"{DIAGNOSE} --out out")[0] == 1


@pytest.mark.parametrize("command", WRITES)
def test_no_output_replaces_a_users_own_file(tmp_path, command):
    for number, pattern in enumerate(WRITES[command]):
        out = tmp_path / str(number) / "out"
        path = Path(pattern.format(out=out, stem=out).replace("*", "1"))
        path.parent.mkdir(parents=True)
        path.write_text('{"format_version": 1, "notes": []}')
        with pytest.raises(UnbunchError, match=f"would overwrite {path}, which is not"):
            check_outputs(command, {"--out": out})


@pytest.mark.parametrize(
    ("command", "out"),
    [
        ("audit", V1),
        ("collect", V2 / "dataset"),
        ("diagnose", RELEASED),
        ("evaluate", RELEASED),
        ("journal decisions", RELEASED / "decisions.csv"),
        ("journal visits", RELEASED / "visits.csv"),
        ("pilot report", RELEASED),
        ("stops embed", V1 / "stops.json"),
        ("train dqn", V1 / "rule"),
        ("train general", RELEASED / "general"),
        ("tune", RELEASED / "network.json"),
    ],
)
def test_what_a_release_wrote_may_be_replaced_unless_it_is_read(command, out):
    check_outputs(command, {"--out": out})
    with pytest.raises(UnbunchError, match="this command reads"):
        check_outputs(command, {"--out": out, "inputs": [out, *out.glob("*")]})


def test_an_empty_file_may_be_replaced_and_a_pipe_may_not(tmp_path):
    (tmp_path / "empty").touch()
    check_outputs("tune", {"--out": tmp_path / "empty"})
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UnbunchError, match="is not a network file"):
        check_outputs("tune", {"--out": tmp_path / "pipe"})
