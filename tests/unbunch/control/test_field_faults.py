"""The faults of real AVL feeds, one kind after another."""

from dataclasses import replace
from datetime import date, datetime

import pytest

from tests import networks
from tests.networks import EIGHT, line_network, network_of, pattern, trips_of
from tests.reports import STEADY, report, send, timetable_events
from unbunch import Controller, Reason, Status, StopEvent
from unbunch.network.model import Calendar, Trip

TYPES = ("arrival", "ready", "departure")


def posix(text):
    return datetime.fromisoformat(text).timestamp()


def watched(controller):
    seen = []
    controller.on_observation = lambda _, observation: seen.append(observation)
    return seen


@pytest.fixture
def fleet():
    return Controller(line_network(), "none")


@pytest.fixture
def holding():
    return Controller(line_network(), STEADY)


class TestAStopVisitedTwice:
    network = network_of([pattern([0, 1, 2, 1, 3])], trips_of(0, 3))

    @pytest.mark.parametrize("types", [["arrival"], ["ready"], ["arrival", "ready"]])
    def test_a_bare_stop_id_is_resolved_from_progress(self, types):
        events = timetable_events(self.network, types=types)
        decisions = Controller(self.network, "none").handle(
            replace(event, stop_sequence=None) for event in events
        )
        assert [d.stop_sequence for d in decisions] == [e.stop_sequence for e in events]

    def test_the_second_visit_is_found_when_the_stop_between_went_unreported(self):
        fleet = Controller(self.network, "none")
        second = send(fleet, report(0, 0), report(0, 1), report(0, 3, stop_id="S1"))
        assert second.stop_sequence == 4

    def test_with_no_progress_it_is_ambiguous(self):
        fleet = Controller(self.network, "none")
        decision = send(fleet, report(0, 1))
        assert (decision.status, decision.reason) == (Status.REJECTED, Reason.AMBIGUOUS_STOP)
        assert fleet.buses_tracked() == 0

    def test_each_visit_has_its_own_leader(self):
        events = [report(0, 1, stop_sequence=2), report(0, 3, stop_id="S1")]
        fleet = Controller(self.network, "none")
        assert send(fleet, *events, report(1, 1, stop_sequence=2)).forward_headway_s == 300


class TestServiceDates:
    @pytest.mark.parametrize("given", [None, date(2026, 6, 7), date(2026, 6, 8)])
    def test_sundays_trip_at_28_10_is_sundays(self, given):
        sundays = Calendar("sundays", (6,), date(2026, 1, 1), date(2026, 12, 31))
        network = line_network(start_s=28 * 3600 + 600.0, calendars=(sundays,))
        event = report(0, 0, time=posix("2026-06-08T04:05Z"), service_date=given)
        decision = send(Controller(network, "none"), event)
        assert decision.depart_at == posix("2026-06-08T04:10Z")
        assert decision.backward_headway_s == 300

    def test_nothing_resets_at_midnight(self):
        trips = [Trip("late", 0, 0, 0, 86_100.0), Trip("early", 0, 0, 0, 120.0)]
        fleet = Controller(network_of([pattern(range(9))], trips), "none")
        before = StopEvent("ready", posix("2026-06-02T23:57Z"), "a", "late", stop_id="S2")
        after = StopEvent("ready", posix("2026-06-03T00:04Z"), "b", "early", stop_id="S2")
        assert send(fleet, before).backward_headway_s == 420
        assert send(fleet, after).forward_headway_s == 420

    @pytest.mark.parametrize(
        ("hour", "due"),
        [
            (8, "2026-03-08T08:00-05:00"),
            (8, "2026-11-01T08:00-06:00"),
            (0.5, "2026-03-07T23:30-06:00"),
            (0.5, "2026-11-01T01:30-05:00"),
            (27, "2026-03-08T04:00-05:00"),
            (27, "2026-11-01T02:00-06:00"),
        ],
    )
    def test_times_count_from_noon_minus_twelve_hours_when_clocks_change(self, hour, due):
        network = line_network(start_s=hour * 3600.0, timezone="America/Chicago")
        decision = send(Controller(network, "none"), report(0, 0, time=posix(due) - 200))
        assert decision.depart_at == posix(due)
        assert decision.backward_headway_s == 300

    @pytest.mark.parametrize("names", [{}, {"trip_id": None, "route_id": "R"}])
    def test_an_expired_calendar_is_served_like_a_current_one(self, fleet, names):
        events = [report(0, 2, **names), report(1, 0, **names), report(1, 2, -60, **names)]
        decision = send(fleet, *(replace(e, time=e.time + 700 * 86_400) for e in events))
        assert (decision.forward_headway_s, decision.backward_target_s) == (240, 300)
        assert decision.backward_headway_s == pytest.approx(360, abs=30)  # It drove there quickly.

    def test_a_trip_out_of_its_day_does_not_bring_that_days_other_trips(self):
        sundays = Calendar("sundays", (6,), date(2026, 1, 1), date(2026, 12, 31))
        weekdays = replace(sundays, id="weekdays", weekdays=(0, 1, 2, 3, 4))
        trips = [replace(t, calendar=1) for t in trips_of(0, 9, headway_s=60.0)]
        trips += trips_of(0, 3, "W", networks.START_S + 400)
        network = network_of([pattern(range(9))], trips, calendars=(weekdays, sundays))
        assert send(Controller(network, "none"), report(0, 0)).backward_headway_s == 400


@pytest.mark.parametrize("time", [EIGHT * 1000, -1.0, float("nan"), float("inf")])
def test_milliseconds_and_other_impossible_times_are_rejected(fleet, time):
    decision = send(fleet, report(0, 1, time=time))
    assert decision.reason is Reason.TIME_FAR_FROM_CLOCK
    assert "POSIX seconds" in decision.detail
    assert fleet.now() is None


@pytest.mark.parametrize("ahead_s", [200, 1500, 3 * 3600, 86_400, 400 * 86_400])
@pytest.mark.parametrize("first", [False, True])
def test_one_bus_ahead_in_time_does_not_make_the_others_stale(fleet, ahead_s, first):
    good = [report(0, 10), report(1, 5)]
    wrong = [report(2, position, ahead_s) for position in (0, 1, 2)]
    send(fleet, *(wrong + good if first else good + wrong))
    later = fleet.handle([report(0, 11), report(1, 6), report(0, 15), report(1, 10)])
    assert {decision.status for decision in later} == {Status.ADVISED}
    assert later[-1].forward_headway_s == 300
    assert fleet.now() == EIGHT + 900


class TestALateReport:
    @pytest.mark.parametrize("type", TYPES)
    def test_it_gets_no_hold_and_the_bus_does_not_move_back(self, holding, type):
        late = send(holding, report(1, 6), report(1, 4, type=type))
        assert (late.status, late.reason) == (Status.SKIPPED, Reason.OUT_OF_ORDER)
        assert (late.hold_s, late.depart_at) == (0, None)
        assert send(holding, report(1, 5)).reason is Reason.OUT_OF_ORDER

    def test_it_fills_in_history(self, fleet):
        send(fleet, report(0, 2), report(0, 6), report(0, 4, 25, "departure"))
        assert send(fleet, report(1, 4)).forward_headway_s == 275

    def test_one_from_the_previous_trip_does_not_take_the_bus_off_its_present_one(self):
        fleet = Controller(networks.two_way_network(), STEADY)
        back = report(0, 0, 900, trip_id="U0", stop_id="S10")
        late = send(fleet, report(0, 8), back, report(0, 9))
        assert (late.reason, late.hold_s) == (Reason.OUT_OF_ORDER, 0)
        follower = report(1, 0, 900, trip_id="U1", stop_id="S10")
        assert send(fleet, follower).forward_headway_s == 260


class TestARepeatedReport:
    @pytest.mark.parametrize("event_id", [None, "e1"])
    def test_it_gets_the_first_answer_after_the_bus_has_moved_on(self, holding, event_id):
        event = report(0, 1, event_id=event_id)
        first = send(holding, event)
        again = send(holding, report(0, 16), report(1, 11), event)
        assert again == replace(first, repeat=True)

    def test_its_event_id_counts_for_more_than_its_time(self, holding):
        first, again = holding.handle([report(0, 1, late, event_id="e") for late in (0, 9)])
        assert again == replace(first, repeat=True)

    def test_it_is_counted_once(self):
        network = line_network()
        events = timetable_events(network, noise_s=20)
        once, twice = Controller(network, "welfare"), Controller(network, "welfare")
        doubled = twice.handle(event for event in events for _ in range(2))
        assert doubled[::2] == once.handle(events)
        assert twice.headway_cv() == once.headway_cv()


class TestSeveralReportsAtOneStop:
    def test_they_are_one_visit(self, fleet):
        seen = watched(fleet)
        send(fleet, report(0, 3), report(1, 3, load=10), report(1, 3, 5, load=14))
        assert (seen[-1].forward_headway_s, seen[-1].load) == (305, 14)
        assert fleet.headway_cv() == {}  # One headway has no spread.

    def test_their_holds_do_not_stack(self, holding):
        decisions = holding.handle(report(0, 3, late_s) for late_s in (0, 15, 45, 70))
        assert [d.hold_s for d in decisions] == [40, 40, 15, 0]
        assert [d.reason for d in decisions[1:3]] == [Reason.POLICY, Reason.MAX_HOLD]


class TestMissingAndDelayedReports:
    def test_an_unreported_passage_is_interpolated(self, fleet):
        send(fleet, report(0, 2), report(0, 6, 40))
        assert send(fleet, report(1, 4)).forward_headway_s == 280

    def test_a_follower_that_misses_a_report_is_still_the_follower(self, fleet):
        send(fleet, report(1, 1))
        assert send(fleet, report(0, 8)).backward_headway_s == pytest.approx(330, abs=30)

    def test_delay_does_not_move_the_departure(self):
        fleet = Controller(line_network(), STEADY, clock=lambda: EIGHT + 180 + 30)
        assert send(fleet, report(0, 3)).depart_at == EIGHT + 180 + 40


class TestAJunkOrMissingTripId:
    @pytest.mark.parametrize("trip_id", [None, "", "junk"])
    @pytest.mark.parametrize("type", ["arrival", "ready"])
    @pytest.mark.parametrize("build", [line_network, networks.two_way_network])
    def test_the_bus_is_tracked_by_vehicle_and_route(self, build, type, trip_id):
        events = timetable_events(build(), types=[type])
        named = Controller(build(), "none").handle(events)
        unnamed = Controller(build(), "none").handle(
            replace(event, trip_id=trip_id, stop_sequence=None) for event in events
        )
        assert [(d.reason, d.stop_sequence) for d in unnamed] == [
            (d.reason, d.stop_sequence) for d in named
        ]
        gaps_s = [d.forward_headway_s for d in unnamed if d.forward_headway_s is not None]
        assert gaps_s == pytest.approx([300] * len(gaps_s), abs=10)

    def test_the_run_that_it_makes_is_not_its_own_follower(self, fleet):
        decision = send(fleet, report(0, 0), report(1, 0, -30, trip_id="junk", route_id="R"))
        assert decision.backward_headway_s == 330

    def test_a_trip_id_lost_on_the_way_changes_nothing(self, fleet):
        junk = report(1, 4, trip_id="0", route_id="R")
        decision = send(fleet, report(0, 2), report(0, 6), report(1, 3), junk, report(1, 5))
        assert (decision.forward_headway_s, fleet.buses_tracked()) == (300, 2)

    def test_a_bus_with_no_run_to_claim_is_an_extra(self, fleet):
        names = {"trip_id": None, "route_id": "R"}
        decision = send(fleet, report(50, 3, **names), report(51, 3, -100, **names))
        assert (decision.status, decision.forward_headway_s) == (Status.ADVISED, 200)

    def test_a_stop_served_both_ways_needs_the_direction(self):
        fleet = Controller(networks.two_way_network(), "none")
        event = report(4, 3, trip_id=None, route_id="R")
        assert send(fleet, event).reason is Reason.AMBIGUOUS_STOP
        assert send(fleet, replace(event, direction_id=1)).stop_sequence == 8


def test_buses_that_overtake_are_ordered_by_passage(fleet):
    send(fleet, report(0, 3, 250), report(1, 3), report(1, 4))
    overtaken = send(fleet, report(0, 4, 330))
    assert overtaken.forward_headway_s == 30
    events = timetable_events(line_network(headway_s=40.0), types=TYPES, noise_s=28)
    decisions = Controller(line_network(headway_s=40.0), "welfare").handle(events)
    assert min(min(d.forward_headway_s or 0, d.backward_headway_s or 0) for d in decisions) == 0


@pytest.mark.parametrize("other", [range(5), [0, 1, 2, 3, 10, 11, 12]], ids=["short", "branch"])
def test_a_bus_is_leader_or_follower_only_where_it_serves_the_same_stops(other):
    trips = trips_of(0, 2) + trips_of(1, 1, "X", networks.START_S + 100)
    network = network_of([pattern(range(10)), pattern(other)], trips)
    events = timetable_events(network)
    decisions = Controller(network, "none").handle(events)
    at = {(e.trip_id, e.stop_id): d for e, d in zip(events, decisions, strict=True)}
    assert (at["T0", "S2"].backward_headway_s, at["T1", "S2"].forward_headway_s) == (100, 200)
    assert (at["T0", "S6"].backward_headway_s, at["T1", "S6"].forward_headway_s) == (300, 300)


class TestGhosts:
    def test_a_trip_that_never_appears_expires(self):
        fleet = Controller(line_network(trips=2), "welfare")
        assert send(fleet, report(0, 2)).backward_headway_s == 300
        decision = send(fleet, report(0, 12))
        assert (decision.backward_headway_s, decision.hold_s) == (None, 0)

    def test_a_bus_that_falls_silent_expires(self):
        fleet = Controller(line_network(trips=2), "welfare")
        assert send(fleet, report(1, 0), report(0, 5)).backward_headway_s == 300
        decision = send(fleet, report(0, 17))
        assert (decision.backward_headway_s, decision.hold_s) == (None, 0)


class TestALeaderBeingHeld:
    def test_its_advised_departure_is_used(self, holding):
        assert send(holding, report(0, 3), report(1, 3, -200)).forward_headway_s == 60

    def test_its_reported_departure_replaces_that(self, holding):
        send(holding, report(0, 3), report(0, 3, 10, "departure"))
        assert send(holding, report(1, 3, -200)).forward_headway_s == 90


class TestALayover:
    @pytest.mark.parametrize("type", ["arrival", "ready"])
    def test_an_early_bus_is_not_told_to_leave_before_time(self, fleet, holding, type):
        early = report(3, 0, -720, type)
        assert (send(fleet, early).depart_at, send(fleet, early).hold_s) == (EIGHT + 900, 0)
        assert (send(holding, early).depart_at, send(holding, early).hold_s) == (EIGHT + 940, 40)

    def test_reaching_the_terminal_is_not_the_next_trips_departure(self):
        fleet = Controller(networks.two_way_network(), "none")
        assert send(fleet, report(0, 10, type="arrival")).reason is Reason.LAST_STOP
        waits = report(0, 10, 5, "arrival", trip_id="U0")
        follower = report(1, 10, 300, trip_id="U1")
        assert send(fleet, waits, follower).forward_headway_s == 300


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("load", [270, -3, float("nan"), float("inf")])
def test_an_impossible_load_is_unknown(fleet, type, load):
    blind = fleet.fresh()
    given, estimated = watched(fleet), watched(blind)
    send(fleet, report(0, 3, type=type, load=load))
    send(blind, report(0, 3, type=type))
    assert given == [replace(estimated[0], overfull=load == 270)]
    assert 0 < given[0].load < 30
