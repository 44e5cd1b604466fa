import pytest

from tests.service.calls import metric, post, samples
from tests.service.line import SEVEN, bunched_pair, event


def test_a_repeated_event_is_counted_once(http):
    holds = [decision["hold_s"] for decision in post(http, bunched_pair())]
    post(http, bunched_pair())
    assert metric(http, "unbunch_decisions_total", source="events", status="advised") == 2
    assert metric(http, "unbunch_repeated_events_total") == 2
    assert metric(http, "unbunch_hold_seconds_sum") == pytest.approx(sum(holds))
    assert metric(http, "unbunch_buses_tracked", fleet="live") == 2
    assert metric(http, "unbunch_request_duration_seconds_count", path="/v1/events") == 2


def test_lag_is_how_far_an_event_was_behind_the_clock(start, real_time):
    http = start(clock="wall")
    real_time.now = SEVEN + 60 + 25
    post(http, [event(0), event(1, time=SEVEN + 86_400)])
    assert metric(http, "unbunch_event_lag_seconds_count") == 1
    assert metric(http, "unbunch_event_lag_seconds_sum") == 25


def test_regularity_tells_even_service_from_bunched(start):
    def cv(late_s):
        http = start("none")
        runs = [event(run, stop, late_s * (run % 2)) for run in range(10) for stop in (1, 2, 3)]
        post(http, sorted(runs, key=lambda body: body["time"]))
        return metric(http, "unbunch_headway_cv", route="R")

    assert cv(0) == pytest.approx(0, abs=0.01)
    # Headways of 540 s and 60 s in turn: 240 s either side of 300 s.
    assert cv(240) == pytest.approx(0.8, abs=0.15)


def test_a_caller_cannot_add_series(http):
    def series_after(names):
        for name in names:
            post(http, [event(vehicle_id=name, route_id=name, trip_id=name)], simulation_id=name)
            http.get(f"/{name}")
            http.request(name.upper(), "/v1/events")
        samples(http)
        return {(sample.name, *sample.labels.items()) for sample in samples(http)}

    assert series_after("a") == series_after("bcdefg")


def test_a_fault_that_repeats_is_logged_once_a_minute(http, real_time, caplog):
    for passed_s in (0, 59, 1):
        real_time.now += passed_s
        post(http, [event(stop_id=f"nowhere {passed_s}")])
    assert [r.reason for r in caplog.records if r.name == "service.holding"] == ["unknown_stop"] * 2


def test_the_reporting_share_counts_only_trips_that_could_have_been_heard(start):
    http = start("none")
    post(http, [event(4, 0)])
    assert "unbunch_reporting_share" not in {sample.name for sample in samples(http)}
    post(http, [event(6, 0), event(7, 0), event(8, 0), event(8, 5, 5), event(9, 0, 5)])
    # T4 to T8 were due over five minutes ago, and T5 is the one not heard.
    share = metric(http, "unbunch_reporting_share", fleet="live", route="R")
    assert share == 0.8


def test_predictions_are_checked_as_they_come_true_beside_the_timetable_plus_delay(start):
    """The bus leaves stop 1 on time, and then takes 100 s for each link of 60 s."""
    http = start("none")
    for stop in (1, 2, 3):
        post(http, [event(0, stop, 40 * (stop - 1), type="departure")])
    labels = {"fleet": "live", "predictor": "timetable_plus_delay"}

    def checked(name, horizon):
        return metric(http, f"unbunch_{name}_total", horizon=horizon, **labels)

    # From stop 1, stop 2 was 40 s off and stop 3 was 80 s off. From stop 2, stop 3 was 40 s off.
    assert [checked("predictions_checked", each) for each in ("0-3 min", "3-6 min")] == [2, 1]
    assert [checked("prediction_error_seconds", each) for each in ("0-3 min", "3-6 min")] == [
        80,
        80,
    ]
    assert metric(http, "unbunch_predictions_accurate_total", **labels) == 3
    assert metric(http, "unbunch_predictions_checked_total", predictor="unbunch") == 3
