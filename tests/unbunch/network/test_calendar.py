"""Service dates."""

from dataclasses import replace
from datetime import date, datetime

import pytest

from tests.networks import line_network
from unbunch.network.calendar import (
    busiest_weekday,
    day_start_s,
    departures,
    expiry_date,
    runs_on,
    service_span,
)
from unbunch.network.model import Calendar, Frequency, Trip

MONDAYS = Calendar(
    "m", (0,), date(2026, 6, 1), date(2026, 6, 22), (date(2026, 7, 1),), (date(2026, 6, 8),)
)


@pytest.mark.parametrize(
    "start", ["2026-06-02T00:00-05:00", "2026-03-08T00:00-05:00", "2026-11-01T00:00-06:00"]
)
def test_a_day_starts_twelve_hours_before_its_noon(start):
    moment = datetime.fromisoformat(start)
    assert day_start_s(moment.date(), "America/Chicago") == moment.timestamp()


def test_exceptions_come_before_the_weekly_pattern():
    assert [day for day in range(1, 31) if runs_on(MONDAYS, date(2026, 6, day))] == [1, 15, 22]
    assert runs_on(MONDAYS, date(2026, 7, 1))
    assert service_span(line_network(calendars=(MONDAYS,))) == (date(2026, 6, 1), date(2026, 7, 1))


def test_a_frequency_window_excludes_its_end():
    trip = Trip(
        "F", 0, 0, 0, 0, frequencies=(Frequency(0, 600, 300), Frequency(600, 700, 60, True))
    )
    assert departures(trip) == [(0, False), (300, False), (600, True), (660, True)]


def test_the_busiest_weekday_is_not_a_busier_sunday():
    network = line_network(calendars=(MONDAYS, replace(MONDAYS, weekdays=(6,), added=())))
    trips = (network.trips[0], *(replace(trip, calendar=1) for trip in network.trips[1:]))
    assert busiest_weekday(replace(network, trips=trips)) == date(2026, 6, 1)


def test_a_feed_of_dates_alone_expires_with_its_last_term_and_not_its_last_holiday():
    terms = [date(2026, month, day) for month in (3, 9) for day in range(1, 29)]
    calendar = Calendar("dates", added=(*terms, date(2026, 12, 25), date(2026, 12, 26)))
    assert expiry_date(line_network(calendars=(calendar,))) == date(2026, 9, 28)
