"""What every new timetable keeps, and what it changes."""

from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pytest

from tests.networks import DAILY, line_network, loop_network
from tests.training.retime.routes import BUSES, interlined, shuttle
from training.fit.folder import NetworkOrigin
from training.retime.days import ReplayedDays
from training.retime.outcomes import count_short_breaks
from training.retime.plan import TimetablePlan, dimensions, plan_at
from training.retime.publishing import with_new_day
from training.retime.running_times import RunningTimes
from training.retime.scope import day_to_retime, find_cautions, only_routes, with_blocks
from training.retime.service import describe_service
from training.retime.timetable import Resources, retime
from unbunch.core.network_index import index_network
from unbunch.dispatch.limits_file import STREET
from unbunch.errors import NetworkError
from unbunch.network.checks import check_network
from unbunch.network.model import Calendar
from unbunch.network.store import load_network
from unbunch.scenarios.day import draw_day, mean_run_s
from unbunch.scenarios.scenario import Conditions, prepare_scenario, scenario_on

PLAIN = TimetablePlan(
    (0.0,), (0.0,), (0.0,), head_start_s=0.0, firmness=1.0, linger_s=0.0, sooner_s=0.0
)


def retimed(network, plan=PLAIN, buses=BUSES, extra_hours=0.1):
    service = describe_service(prepare_scenario(day_to_retime(network), STREET))
    return retime(service, RunningTimes(service), plan, Resources(buses, extra_hours))


def blocks(network):
    """By block_id, each trip's start, end and pattern, in order."""
    found = {}
    for trip in sorted(network.trips, key=lambda trip: trip.start_s):
        end_s = trip.start_s + network.timings[trip.timing].arrival_s[-1]
        found.setdefault(trip.block_id, []).append((trip.start_s, end_s, trip.pattern))
    return found


def starts_s(network, pattern):
    return sorted(trip.start_s for trip in network.trips if trip.pattern == pattern)


def hours(network):
    return sum(block[-1][1] - block[0][0] for block in blocks(network).values()) / 3600


@pytest.mark.parametrize(("link_s", "headway_s"), [(90.0, 360), (42.0, 200)])
def test_trips_get_the_time_that_they_take_and_headways_follow_from_the_cycle(link_s, headway_s):
    """Six buses, two trips of ten links, and two breaks of 180 s."""
    network = retimed(shuttle(link_s)).network
    first_s, *others_s = (network.timings[trip.timing].arrival_s[-1] for trip in network.trips)
    assert np.median(others_s) == max(others_s) == 10 * link_s
    assert first_s == min(10 * link_s, 900 - 180)  # Its bus makes the first trip back.
    assert np.median(np.diff(starts_s(network, 0))) == pytest.approx(headway_s, abs=30)


def short_turns():
    """Every third round trip turns at S5."""
    network = shuttle()
    short = [
        replace(
            each,
            **{name: getattr(each, name)[:6] for name in ("distance_m", "pickup", "drop_off")},
            stops=stops,
            timepoints=(0,),
            demand=replace(each.demand, boarding=(1.0,) * 6, alighting=(1.0,) * 6),
            running=None,
        )
        for each, stops in zip(network.patterns, (range(6), range(5, -1, -1)), strict=True)
    ]
    timing = network.timings[0]
    timing = type(timing)(timing.arrival_s[:6], timing.departure_s[:6], timing.stop_sequence[:6])
    trips = [
        replace(trip, pattern=trip.pattern + 2, timing=2) if int(trip.id[1:]) % 3 == 1 else trip
        for trip in network.trips
    ]
    patterns = (*network.patterns, *(replace(each, stops=tuple(each.stops)) for each in short))
    return replace(
        network, patterns=patterns, timings=(*network.timings, timing), trips=tuple(trips)
    )


@pytest.mark.parametrize("network", [shuttle(), short_turns()], ids=["plain", "short turns"])
@pytest.mark.parametrize("buses", [BUSES - 1, BUSES, BUSES + 1])
def test_any_plan_keeps_the_fleet_the_breaks_the_patterns_and_the_first_and_last_buses(
    network, buses
):
    points = np.random.default_rng(buses).random((4, dimensions((0.0,))))
    built = [retimed(network, plan_at(point, (0.0,), 0.1), buses) for point in points]
    assert any(built)
    for new in (each.network for each in built if each):
        check_network(new)
        assert len(blocks(new)) == buses
        for block in blocks(new).values():
            for (_, end_s, before), (start_s, _, after) in pairwise(block):
                assert start_s - end_s >= 180
                assert new.patterns[before].stops[-1] == new.patterns[after].stops[0]
        assert {trip.pattern for trip in new.trips} == set(range(len(network.patterns)))
        for way in (0, 1):
            old_s, new_s = starts_s(network, way), starts_s(new, way)
            assert (new_s[0], new_s[-1]) == (old_s[0], old_s[-1])
        assert hours(new) <= 1.1 * hours(network) * buses / BUSES + 0.05
        riders = [prepare_scenario(each).timetable.riders.sum() for each in (network, new)]
        assert riders[1] == pytest.approx(riders[0], rel=1e-3)


def test_with_no_extra_hours_the_blocks_take_no_longer_than_today():
    eager = replace(PLAIN, linger_s=300.0, sooner_s=300.0)
    assert hours(retimed(shuttle(), eager, extra_hours=0.0).network) <= hours(shuttle()) + 0.02


@pytest.mark.parametrize(("break_s", "short"), [(300.0, 0), (301.0, 6 * 9)])
def test_layovers_with_no_time_for_a_break_are_counted(break_s, short):
    """Six buses make ten trips each, with 300 s between."""
    network, limits = shuttle(), replace(STREET.defaults.limits, min_break_s=break_s)
    rules = replace(STREET, defaults=replace(STREET.defaults, limits=limits))
    assert count_short_breaks(network, prepare_scenario(network).timetable, rules) == short


def test_a_meal_is_kept_in_full():
    """Bus B2 stands for 35 minutes in place of its third round trip."""
    network = shuttle()
    network = replace(network, trips=tuple(t for t in network.trips if t.id[1:] != "14"))
    new = blocks(retimed(network).network).values()
    layovers_s = [after[0] - before[1] for block in new for before, after in pairwise(block)]
    assert sum(layover_s >= 2100 for layover_s in layovers_s) == 1


def test_another_routes_trip_stays_and_its_bus_is_there_in_time():
    whole = interlined(shuttle())
    today = day_to_retime(only_routes(whole, ["R"]))
    new = with_new_day(whole, today, retimed(today, replace(PLAIN, sooner_s=900.0)).network)
    [other] = [trip for trip in new.trips if trip.id == "Q0"]
    assert (other.start_s, other.block_id, new.timings[other.timing]) == (
        8 * 3600,
        "B0",
        whole.timings[0],
    )
    block = blocks(new)["B0"]
    assert [start_s for start_s, _, _ in block[:5]] == [7 * 3600 + 900 * n for n in range(5)]
    assert all(after[0] - before[1] >= 180 for before, after in pairwise(block))


def test_only_the_dates_that_run_the_same_trips_get_the_new_ones():
    """The first bus runs only on weekdays, so weekends keep the old trips of the others."""
    weekdays = Calendar("weekdays", tuple(range(5)), DAILY.start, DAILY.end)
    trips = tuple(replace(t, calendar=int(t.block_id == "B0")) for t in shuttle().trips)
    whole = replace(shuttle(), calendars=(DAILY, weekdays), trips=trips)
    day = retimed(whole).network
    check_network(new := with_new_day(whole, day_to_retime(whole), day))

    def on(network, number):
        return scenario_on(index_network(network), date(2026, 6, number)).timetable.end_s.tolist()

    assert on(new, 5) == on(day, 5) != on(whole, 5)
    assert on(new, 6) == on(whole, 6)


def test_a_new_timetable_meets_the_same_riders_and_the_same_mean_running_times():
    """The route has no recorded times, so its timetable's must not follow the new one."""
    network = shuttle()
    network = replace(
        network, patterns=(network.patterns[0], replace(network.patterns[1], running=None))
    )
    today = prepare_scenario(day_to_retime(network), STREET)
    built = retimed(network, replace(PLAIN, allowance=(0.3,)))
    new = prepare_scenario(built.network, STREET)
    assert set(mean_run_s(new)) == {0.0, 75.0, 60.0}

    day, other = (draw_day(today, seed, Conditions(drained=True)) for seed in (1, 2))
    replayed = ReplayedDays(today, new, built.copied).of(day, other)
    assert np.array_equal(replayed.riders.start_s, day.riders.start_s)
    assert np.array_equal(replayed.disturbances.run_s[:11], day.disturbances.run_s[:11])


def test_riders_who_go_by_the_timetable_come_for_the_new_one():
    network = shuttle(rounds=8)
    network = replace(network, trips=tuple(t for t in network.trips if t.block_id == "B0"))
    today, built = prepare_scenario(network, STREET), retimed(network, buses=1)
    new = prepare_scenario(built.network, STREET)
    day = draw_day(today, 1, Conditions(drained=True))
    riders = ReplayedDays(today, new, built.copied).of(day, day).riders
    first = (riders.origin == 0)[: riders.count] & (day.riders.timed_for >= 0)
    lead_s = np.subtract.outer(starts_s(built.network, 0), riders.start_s[: riders.count][first])
    assert first.sum() > 10
    assert ((lead_s >= 59) & (lead_s <= 300)).any(axis=0)[:-3].all()
    assert starts_s(built.network, 0) != starts_s(network, 0)


def test_buses_are_inferred_where_trips_have_no_blocks_and_it_says_so():
    given = replace(shuttle(), trips=tuple(replace(t, block_id=None) for t in shuttle().trips))
    today = day_to_retime(linked := with_blocks(given, STREET))
    assert len(blocks(today)) == BUSES
    origin = NetworkOrigin(given.holding, days=2, hours=[7])
    said = " ".join(find_cautions(given, linked, today, origin))
    for words in ("inferred", "only 2 days", "39 of 60 trips start in hours that have no records"):
        assert words in said


def test_a_large_network_of_many_routes_can_be_retimed():
    city = day_to_retime(with_blocks(load_network("city"), STREET))
    service = describe_service(prepare_scenario(city, STREET))
    built = retime(service, RunningTimes(service), PLAIN, Resources(service.buses, 0.1))
    assert len(built.network.trips) == pytest.approx(len(city.trips), rel=0.15)


@pytest.mark.parametrize(
    ("network", "cause"),
    [(line_network(), "no recorded running times"), (loop_network(frequencies=True), "frequency")],
)
def test_a_network_that_gives_nothing_to_go_by_is_refused(network, cause):
    with pytest.raises(NetworkError, match=cause):
        day_to_retime(network)
