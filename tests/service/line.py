"""One bus line, and events on it, for the tests of the service."""

from datetime import UTC, date, datetime

from tests.networks import line_network
from unbunch.network.model import Calendar

DAY = date(2019, 9, 3)
SEVEN = datetime(2019, 9, 3, 12, tzinfo=UTC).timestamp()
"""07:00 in Chicago."""
STOPS = 6

OBSERVATION = {
    "forward_headway_s": 40,
    "backward_headway_s": 560,
    "forward_target_s": 300,
    "backward_target_s": 300,
    "load": 5,
    "capacity": 70,
    "arrival_rate": 0.05,
    "day_fraction": 0.3,
}


def line():
    """Trips leave S0 every 300 s from 07:00 on DAY alone, and take 60 s a stop."""
    calendars = (Calendar("day", added=(DAY,)),)
    return line_network(
        STOPS, start_s=7 * 3600.0, riders=60.0, timezone="America/Chicago", calendars=calendars
    )


def event(run=0, stop=1, late_s=0.0, **changes):
    """The body of a `ready` event of the day's run-th trip."""
    return {
        "type": "ready",
        "time": SEVEN + 300 * run + 60 * stop + late_s,
        "vehicle_id": f"bus{run}",
        "trip_id": f"T{run}",
        "stop_id": f"S{stop}",
        "load": 5,
    } | changes


def bunched_pair():
    """The first bus is 260 s late at stop 1, so the second comes 40 s behind it."""
    return [event(0, late_s=260), event(1)]
