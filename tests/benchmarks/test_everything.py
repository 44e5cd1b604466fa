"""The benchmark leaves out nothing that users call, and puts the worst gap first."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.everything.commands import COMMANDS, command_of
from benchmarks.everything.installs import Cost, tree_memory_mb
from benchmarks.everything.routes import ROUTES, route_of
from benchmarks.everything.table import ABSENT, Sizes, table

REFERENCE = Path(__file__).parents[2] / "docs/reference"
"""`test_docs.py` checks that its pages on commands and routes are those that the code gives."""


def test_every_command_has_a_case():
    listed = re.findall(r"^## ([a-z].*)", (REFERENCE / "commands.md").read_text(), re.MULTILINE)
    assert {command_of(name) for name in COMMANDS if "--help" not in name} == set(listed)


def test_every_route_has_a_case():
    listed = re.findall(r"`([A-Z]+ /[^?`]*)", (REFERENCE / "routes.md").read_text())
    assert set(map(route_of, ROUTES)) == set(listed)


def test_the_table_leads_with_the_worst_gap_and_ends_with_what_the_other_install_lacks():
    usual = Sizes(Cost(1, 2, 100), Cost(5, 12, 150))
    hungry = Sizes(Cost(1, 2, 100), Cost(5, 12, 450))
    rows = table(
        {"new": [usual, Sizes(ABSENT, ABSENT)], "same": [usual, usual], "worse": [hungry, usual]}
    )
    assert rows.replace(" ", "").splitlines()[2:] == [
        "|`worse`|1.0/1.0s|5.0/5.0s|12/12s|450/150|6.0/6.0|4.5/1.5|3.0|",
        "|`same`|1.0/1.0s|5.0/5.0s|12/12s|150/150|6.0/6.0|1.5/1.5|1.0|",
        "|`new`|1.0/-s|5.0/-s|12/-s|150/-|6.0/-|1.5/-|-|",
    ]


def test_a_process_is_charged_for_its_childs_memory():
    child = "held = b'1' * 50_000_000; print(flush=True); input()"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", parent], **pipes) as process:
        process.stdout.readline()
        memory_mb = tree_memory_mb(process.pid)
        process.communicate(b"\n")
    assert 50 < memory_mb < 100
