"""The controller on other people's feeds and recorded visits."""

from dataclasses import replace

import pytest

from tests.reports import timetable_events
from tests.written_visits import visits_as_written
from unbunch import Controller, Reason, Status, StopEvent, import_gtfs
from unbunch.network.calendar import busiest_weekday
from unbunch.visits.replay import recorded_events


@pytest.mark.parametrize(
    "feed", ["cta-route20", "wmata", "umich", "bullrunner", "fortaleza", "samtrans"]
)
def test_a_feed_answers_events_made_from_its_own_timetable(shared_data, feed):
    network = import_gtfs(shared_data / feed / "gtfs.zip")
    events = timetable_events(network, busiest_weekday(network), from_s=27_000, until_s=28_800)
    fleet = Controller(network, "none")
    decisions = fleet.handle(events)
    expected = {Reason.POLICY, Reason.INFREQUENT, Reason.LAST_STOP, Reason.NOT_CONTROL_STOP}
    assert {decision.reason for decision in decisions} <= expected
    advised = sum(decision.status is Status.ADVISED for decision in decisions)
    assert advised > 0.8 * len(events)
    unnamed = fleet.fresh().handle(replace(event, trip_id=None) for event in events)
    assert sum(decision.status is Status.ADVISED for decision in unnamed) > 0.9 * advised


@pytest.mark.parametrize("only", ["arrival", "ready", "departure"])
def test_three_chicago_mornings_are_served_from_one_type_of_event(shared_data, only):
    folder = shared_data / "cta-route20"
    table = recorded_events(visits_as_written(folder / "stop_visits.csv"), only)
    events = [StopEvent(**row) for row in table.drop("mid_route").to_dicts()]
    decisions = Controller(import_gtfs(folder / "gtfs.zip"), "welfare").handle(events)
    served = [d.status for d, mid in zip(decisions, table["mid_route"], strict=True) if mid]
    assert served.count(Status.ADVISED) >= 0.95 * len(served)
