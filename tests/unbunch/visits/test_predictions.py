"""Scoring a TripUpdates feed against the visits that followed."""

import polars as pl
import pytest
from google.transit import gtfs_realtime_pb2 as pb

from unbunch import StopEvent
from unbunch.visits.predictions import OURS, YARDSTICK, Judge

T = 1_567_500_000


def judged(feed_s, position=1):
    """A bus is 30 s late at T, and then comes 100, 400 and 1,000 s later. Links take 60 s."""
    visits = pl.DataFrame(
        {
            "vehicle_id": "b",
            "trip_id": "t",
            "stop_sequence": [1, 2, 3, 4],
            "position": range(position, position + 4),
            "scheduled": [T - 30.0 + 60 * n for n in range(4)],
            "arrival": [None, T + 100.0, T + 400.0, T + 1000.0],
            "departure": [T + 0.0, None, None, None],
        }
    )
    stops = [
        {"stop_sequence": sequence, "arrival": {"time": T + after_s}}
        for sequence, after_s in ((1, 0), (2, 140), (3, 390), (4, 800))
    ]
    update = {"trip": {"trip_id": "t"}, "vehicle": {"id": "b"}, "stop_time_update": stops}
    header = {"gtfs_realtime_version": "2.0", "timestamp": feed_s}
    feed = pb.FeedMessage(header=header, entity=[{"id": "e", "trip_update": update}])
    judge = Judge(visits)
    judge.hear([StopEvent("departure", T, "b", "t", stop_sequence=1)])
    judge.judge(feed.SerializeToString(), T)
    return judge.accuracy


def test_both_predictors_are_scored_on_the_stops_that_came_within_fifteen_minutes():
    accuracy = judged(T)
    # The bus came 40 s before our first time, which is too early, and 10 s after our second.
    assert (accuracy[OURS].mean_error_s, accuracy[OURS].eta_score) == (25, 0.5)
    # The timetable plus 30 s gives 60 and 120 s: the bus was 40 s later, and 280 s.
    assert (accuracy[YARDSTICK].mean_error_s, accuracy[YARDSTICK].eta_score) == (160, 0.5)


@pytest.mark.parametrize("case", [{"feed_s": T - 5}, {"feed_s": T, "position": 0}], ids=str)
def test_an_old_feed_and_a_bus_at_its_first_stop_are_not_scored(case):
    assert judged(**case) == {}
