"""A pilot from its plan to its report, on a line whose every other bus may run early."""

import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import combinations

import pytest

from service.holding import HoldingService
from service.journal.opening import open_journal
from service.maintenance import record_timetable
from tests.browser import browser  # noqa: F401
from tests.handed_on import check_report
from tests.networks import DAY, line_network, two_way_network
from tests.reports import STEADY, timetable_events
from unbunch.cli import main
from unbunch.dispatch.commands import Command
from unbunch.network.model import Route
from unbunch.network.store import save_network
from unbunch.pilot.findings import MEASURES
from unbunch.pilot.plan import read_plan
from unbunch.policies import load_policy
from unbunch.scenarios.scenario import EVENT_TYPES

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


def serve(tmp_path, days, off_s=120.0, on_s=60.0, paused=(), end=False, first=0, network=NETWORK):
    """Odd trips run `off_s` or `on_s` early, which gives an excess wait of its square over 600 s.

    Drivers leave as soon as they are ready.
    """
    plan = read_plan(tmp_path / "plan.json")
    with closing(open_journal("state.db")) as journal:
        service = HoldingService(network, load_policy(STEADY, network), "events", journal=journal)
        with ThreadPoolExecutor() as thread:  # The browser's event loop may be running in this one.
            thread.submit(asyncio.run, record_timetable(service)).result()
        service.change_pilot(plan)
        for day in plan.dates[first:days]:
            service.command(Command("pause" if day in paused else "resume"), None, None)
            early_s = on_s if plan.arms["R", day] else off_s
            events = [
                replace(event, time=event.time - early_s * (int(event.trip_id[1:]) % 2))
                for event in timetable_events(network, day, ("ready", "departure"))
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
    step = {"helped": "--end-pilot", "unclear": "a longer plan", "harmed": "Stop advising"}[verdict]
    assert step in page
    assert step in " ".join(found["next_steps"])


def replay(tmp_path, network, events_on, model=STEADY):
    plan = read_plan(tmp_path / "plan.json")
    save_network(network, tmp_path / "network.json")
    with closing(open_journal("state.db")) as journal:
        service = HoldingService(network, load_policy(model, network), "events", journal=journal)
        service.change_pilot(plan)
        for day in plan.dates:
            events = events_on(day, plan.arms["R", day])
            service.handle(sorted(events, key=lambda event: event.time), None)


@pytest.mark.parametrize(
    ("types", "loss"),
    [(types, 0) for n in (1, 2, 3) for types in combinations(EVENT_TYPES, n)]
    + [(EVENT_TYPES, 0.3)],
)
def test_advice_that_nobody_follows_changes_no_measure_on_any_feed(run, tmp_path, types, loss):
    network = two_way_network(stops=5, trips=8)

    def same_street(day, advised):
        draw = random.Random(1)
        return [
            replace(event, time=event.time - draw.uniform(10, 25) * (event.type == "arrival"))
            for event in timetable_events(network, day, EVENT_TYPES, noise_s=25)
            if draw.random() >= loss and event.type in types
        ]

    run(*PLAN, "--days=2")
    replay(tmp_path, network, same_street)
    run(*REPORT)
    found = findings(tmp_path)
    assert found["compliance"]["holds"] > 10
    changes = [found[measure.key]["difference"] for measure in MEASURES]
    assert changes == pytest.approx([0] * len(MEASURES), abs=1e-6)


def test_the_report_gives_late_starts_and_the_time_held_at_terminals(run, tmp_path):
    def three_start_late(day, advised):
        late_s = dict.fromkeys(("T6", "T7", "T8"), 330 * advised)
        events = timetable_events(NETWORK, day, ("ready", "departure"))
        return [replace(event, time=event.time + late_s.get(event.trip_id, 0)) for event in events]

    run(*PLAN, "--days=2")
    replay(tmp_path, NETWORK, three_start_late)
    run(*REPORT, "--on-time=-60..300")
    found = findings(tmp_path)
    assert (found["late_start_share"]["on"], found["late_start_share"]["off"]) == (3 / 9, 0)
    assert found["on_time_share"]["on"] == pytest.approx(6 / 9)
    # Each bus but the last is held for 40 s at its terminal, and at three stops on the way.
    assert found["held"] == pytest.approx(
        {
            **{"terminal_min_a_day": 8 * 40 / 60, "terminal_s_a_trip": 8 * 40 / 9},
            **{"on_route_min_a_day": 8 * 120 / 60, "on_route_s_a_trip": 8 * 120 / 9},
        }
    )


@pytest.mark.parametrize(("days", "verdict"), [(14, "unclear"), (25, "helped")])
def test_a_verdict_before_the_last_day_takes_stronger_evidence(run, tmp_path, days, verdict):
    """Advice wins every pair. Chance would do so 1 time in 128 with 7 pairs, and 2,048 with 11."""
    run(*PLAN, "--days=28")
    serve(tmp_path, days)
    said = run(*REPORT)
    found = findings(tmp_path)
    assert (found["verdict"], found["excess_wait_s"]["high"] < 0) == (verdict, True)
    assert ("Let the pilot run to its last day, 2026-06-29" in said) == (verdict == "unclear")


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
    (tmp_path / "plan.json").unlink()
    run(*PLAN, "--days=2")
    save_network(replace(NETWORK, routes=(Route("Q", "Q"),)), tmp_path / "network.json")
    assert "the plan has route 'R'" in run(*REPORT, code=1)
    assert not (tmp_path / "out").exists()


def test_a_pilot_outlasts_a_change_of_feed(run, tmp_path):
    """In the second week, so within every pair, the trips have new ids and run an hour later."""
    trips = [replace(t, id=f"N{t.id[1:]}", start_s=t.start_s + 3600) for t in NETWORK.trips]
    run(*PLAN, "--days=14")
    serve(tmp_path, 7)
    serve(tmp_path, 14, first=7, network=replace(NETWORK, trips=tuple(trips)))
    run(*REPORT)
    wait = findings(tmp_path)["excess_wait_s"]
    assert (wait["pairs"], wait["on"], wait["off"]) == pytest.approx((7, 6, 24), abs=0.01)
    assert "On 14 days" in run(*PLAN[:-1], "--out=next.json", "--records=state.db", "--effect=0.9")


def test_records_give_the_length(run, tmp_path):
    assert "give --days, or --records" in run(*PLAN, code=1)
    run(*PLAN, "--days=8")
    serve(tmp_path, 8, on_s=120.0)
    said = run(*PLAN[:-1], "--out=next.json", "--records=state.db")
    assert "On 8 days, excess wait was 24 s, and varied from day to day by 0 s" in said
    assert len(read_plan(tmp_path / "next.json").dates) == 16
    said = run(*PLAN[:-1], "--out=short.json", "--records=state.db", "--days=14")
    assert "fewer than the 16 days needed" in said
