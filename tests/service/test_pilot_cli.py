"""A pilot from its plan to its report, on a line whose every other bus may run early."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from service.holding import HoldingService
from service.journal.opening import open_journal
from tests.browser import browser  # noqa: F401
from tests.handed_on import check_report
from tests.networks import DAY, line_network
from tests.reports import STEADY, timetable_events
from unbunch.cli import main
from unbunch.dispatch.commands import Command
from unbunch.network.model import Route
from unbunch.network.store import save_network
from unbunch.pilot.plan import read_plan
from unbunch.policies import load_policy

SCRIPT = "<script>alert(1)</script>"
NETWORK = replace(line_network(stops=5, trips=9, start_s=8 * 3600.0 + 7), name=SCRIPT)
PLAN = "pilot", "plan", "network.json", "--route=R", f"--from={DAY}", "--out=plan.json"
REPORT = "pilot", "report", "plan.json", "--network=network.json", "--state=state.db", "--out=out"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_network(NETWORK, tmp_path / "network.json")

    def run(*words, code=0):
        with pytest.raises(SystemExit) as stopped:
            main(words)
        said = "".join(capsys.readouterr())
        assert stopped.value.code == code, said
        return said

    return run


def serve(tmp_path, days, off_s=120.0, on_s=60.0, paused=(), end=False):
    """Odd trips run `off_s` or `on_s` early, which gives an excess wait of its square over 600 s.

    Drivers leave as soon as they are ready.
    """
    plan = read_plan(tmp_path / "plan.json")
    with closing(open_journal("state.db")) as journal:
        service = HoldingService(NETWORK, load_policy(STEADY, NETWORK), "events", journal=journal)
        service.change_pilot(plan)
        for day in plan.dates[:days]:
            service.command(Command("pause" if day in paused else "resume"), None, None)
            early_s = on_s if plan.arms["R", day] else off_s
            events = [
                replace(event, time=event.time - early_s * (int(event.trip_id[1:]) % 2))
                for event in timetable_events(NETWORK, day, ("ready", "departure"))
            ]
            service.handle(sorted(events, key=lambda event: event.time), None)
        service.change_pilot(None, end)
    return plan


def findings(tmp_path):
    return json.loads((tmp_path / "out/pilot.json").read_text())


@pytest.mark.parametrize(
    ("on_s", "wait_s", "verdict"), [(60, 6, "helped"), (120, 24, "unclear"), (180, 54, "harmed")]
)
def test_the_report_compares_the_arms(run, tmp_path, on_s, wait_s, verdict):
    assert "14 days, 2026-06-02 to 2026-06-15" in run(*PLAN, "--days=14")
    serve(tmp_path, 14, on_s=on_s)
    assert "Drivers followed only 0% of the holds" in run(*REPORT)
    found, change_s = findings(tmp_path), wait_s - 24
    expected = {"on": wait_s, "off": 24, "difference": change_s, "low": change_s, "high": change_s}
    assert found["excess_wait_s"] == pytest.approx(expected | {"pairs": 7}, abs=0.01)
    assert (found["verdict"], found["compliance"]["by_stop"][0]["share"]) == (verdict, 0)
    page = (tmp_path / "out/report.html").read_text()
    assert verdict in page.partition("<h1>")[2].partition("</h1>")[0]
    assert SCRIPT not in page


def test_the_report_can_be_handed_on(run, tmp_path, browser):  # noqa: F811
    run(*PLAN, "--days=14")
    serve(tmp_path, 14)
    run(*REPORT)
    first_screen = check_report(browser, tmp_path / "out/report.html")
    assert f"On route R of {SCRIPT}, from 2026-06-02 to 2026-06-15" in first_screen
    assert "this is a rehearsal" in first_screen


def test_a_paused_day_counts_as_drawn_and_what_left_the_plan_is_said(run, tmp_path):
    run(*PLAN, "--days=14")
    paused = read_plan(tmp_path / "plan.json").groups[0].pairs[0].on
    serve(tmp_path, 11, paused=[paused], end=True)
    said = run(*REPORT, f"--exclude-dates={DAY + timedelta(1)}")
    for words in (
        "ended early, on 2026-06-12",
        "Left out on request: 2026-06-03",
        "The records end on 2026-06-11",
        "1 pair(s) are left out",
        f"No hold was issued on {paused}",
        "An interval needs at least 6 pairs",
    ):
        assert words in said
    assert (findings(tmp_path)["verdict"], len(findings(tmp_path)["pairs"])) == ("unclear", 2)


def test_another_plan_or_network_cannot_pass_for_the_one_that_was_followed(run, tmp_path):
    assert "can only be unclear" in run(*PLAN, "--days=2")
    plan = serve(tmp_path, 2)
    run(*PLAN, "--days=2")
    assert "plan.json exists" in run(*PLAN, "--days=4", code=1)
    (tmp_path / "plan.json").unlink()
    run(*PLAN, "--days=4")
    assert f"it followed {plan.id}" in run(*REPORT, code=1)
    save_network(replace(NETWORK, routes=(Route("Q", "Q"),)), tmp_path / "network.json")
    assert "the plan has route 'R'" in run(*REPORT, code=1)
    assert not (tmp_path / "out").exists()


def test_records_give_the_length(run, tmp_path):
    assert "give --days, or --records" in run(*PLAN, code=1)
    run(*PLAN, "--days=8")
    serve(tmp_path, 8, on_s=120.0)
    said = run(*PLAN[:-1], "--out=next.json", "--records=state.db")
    assert "On 8 days, excess wait was 24 s, and varied from day to day by 0 s" in said
    assert len(read_plan(tmp_path / "next.json").dates) == 16
    said = run(*PLAN[:-1], "--out=short.json", "--records=state.db", "--days=14")
    assert "fewer than the 16 days needed" in said
