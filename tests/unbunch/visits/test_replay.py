"""The events made from recorded visits, and the summary of their advice."""

import pytest
from rich.console import Console

from tests.written_visits import visits_as_written
from unbunch.control.decisions import Decision, Reason, Status
from unbunch.errors import FeedError
from unbunch.visits.replay import ReplaySummary, print_summary, recorded_events

T = 1_567_500_000
HEADER = (
    "service_date,trip_id_performed,scheduled_stop_sequence,stop_id,"
    "actual_arrival_time,actual_departure_time,departure_load"
)


@pytest.fixture
def visits(tmp_path):
    """Trip `z` runs A, B, C. Trip `a` leaves C in the very second in which `z` gets there."""
    rows = [
        ("a", 2, "B", T + 300, "", 9),
        ("a", 1, "C", T + 200, T + 200, 7),
        ("z", 3, "C", T + 200, T + 200, 0),
        ("z", 1, "A", T, T + 10, 5),
        ("z", 2, "B", T + 100, T + 120, 12),
        ("z", 4, "D", "", "", ""),
    ]
    lines = [",".join(map(str, ["2019-09-03", *row])) for row in rows]
    (tmp_path / "visits.csv").write_text("\n".join([HEADER, *lines]))
    return visits_as_written(tmp_path / "visits.csv")


def test_events_come_in_time_order_and_an_arrival_has_the_previous_stops_load(visits):
    events = recorded_events(visits).select("trip_id", "stop_id", "type", "time", "load")
    assert events.rows() == [
        ("z", "A", "arrival", T, None),
        ("z", "A", "ready", T + 10, 5),
        ("z", "A", "departure", T + 10, 5),
        ("z", "B", "arrival", T + 100, 5),
        ("z", "B", "ready", T + 120, 12),
        ("z", "B", "departure", T + 120, 12),
        ("z", "C", "arrival", T + 200, 12),
        ("z", "C", "ready", T + 200, 0),
        ("z", "C", "departure", T + 200, 0),
        ("a", "C", "arrival", T + 200, None),
        ("a", "C", "ready", T + 200, 7),
        ("a", "C", "departure", T + 200, 7),
        ("a", "B", "arrival", T + 300, 7),
    ]


def test_one_type_can_be_sent_alone_and_without_loads(visits):
    events = recorded_events(visits, "ready", loads=False)
    assert events.select("type", "load").rows() == [("ready", None)] * 4


def test_only_visits_between_a_runs_first_and_last_are_mid_route(visits):
    events = recorded_events(visits, "arrival")
    assert events.filter("mid_route").select("trip_id", "stop_id").rows() == [("z", "B")]


def test_a_type_with_no_recorded_times_is_refused(visits):
    with pytest.raises(FeedError, match="no visit has a time for departure events"):
        recorded_events(visits.filter(trip_id="a", stop_id="B"), "departure")


def advised(headway_s, proposal_s, hold_s):
    return Decision(
        Status.ADVISED,
        Reason.POLICY,
        "welfare",
        hold_s=hold_s,
        proposal_s=proposal_s,
        forward_headway_s=headway_s,
        forward_target_s=300,
    )


def test_means_are_over_advised_mid_route_events_by_headway():
    summary = ReplaySummary()
    for decision in (
        advised(30, 50, 40),
        advised(74, 30, 10),
        advised(75, 9, 9),
        advised(601, 4, 0),
        advised(None, 9, 9),
        Decision(Status.SKIPPED, Reason.STALE, "welfare"),
    ):
        summary.add(decision, mid_route=True)
    summary.add(advised(30, 9, 9), mid_route=False)

    assert summary.advised_share == 5 / 6
    assert (summary.bunched.mean_proposal_s, summary.bunched.mean_hold_s) == (40, 25)
    assert (summary.gapped.mean_proposal_s, summary.gapped.mean_hold_s) == (4, 0)
    assert summary.outcomes[Status.ADVISED, Reason.POLICY] == 6


def test_an_id_from_the_file_is_shown_as_text():
    summary = ReplaySummary()
    detail = "no trip [/bold]\x1b[2J"
    summary.add(Decision(Status.REJECTED, Reason.UNKNOWN_TRIP, "welfare", detail=detail), True)
    console = Console()
    with console.capture() as shown:
        print_summary(summary, console)
    assert r"no trip [/bold]\x1b[2J" in shown.get()
