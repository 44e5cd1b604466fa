"""Watching `unbunch replay` in the console."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.service.console.screens import card
from unbunch.cli import replay
from unbunch.scenarios.watching import paced


@pytest.fixture
def visits_file(tmp_path):
    """T0 leaves a stop each minute from 07:00 to 07:04."""
    rows = [f"2019-09-03,T0,S{stop},2019-09-03 07:0{stop}:00,1234" for stop in range(5)]
    header = "service_date,trip_id_performed,stop_id,actual_departure_time,vehicle_id"
    (tmp_path / "visits.csv").write_text("\n".join([header, *rows]))
    return tmp_path / "visits.csv"


def test_it_gives_its_console_and_is_slowed_from_a_time_of_day(
    page, serve, visits_file, unbunch, monkeypatch
):
    opened, slept_s = [], []
    monkeypatch.setattr(replay, "open_browser", opened.append)
    monkeypatch.setattr(
        replay, "paced", partial(paced, timer=lambda: sum(slept_s), sleep=slept_s.append)
    )
    watching = "--watch", "--from", "07:02", "--speed", "20"
    code, said = unbunch("replay", visits_file, "--url", serve(clock="events").url, *watching)
    assert (code, slept_s) == (0, [0, 3, 3])
    assert re.findall("Console: (.*)", said) == opened
    # The bus keeps to the timetable. Stops 1, 2 and 3 each have those after them predicted.
    assert re.search(r"Mean error +\d+ s +0 s", said)
    assert "6 predicted arrivals were checked" in said
    page.goto(*opened)
    expect(card(page, "1234")).to_contain_text("at Stop 4")


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--speed", "5"], "needs --watch"), (["--watch", "--from", "8:00"], "end at 07:04")],
)
def test_a_way_of_watching_that_cannot_work_is_refused(serve, visits_file, unbunch, options, cause):
    code, said = unbunch("replay", visits_file, "--url", serve(clock="events").url, *options)
    assert (code > 0, cause in said) == (True, True)
