"""A service that follows a pilot's plan, which its journal keeps."""

import asyncio
from datetime import date

import pytest
from redis import Redis

from service import snapshots
from service.holding import HoldingService
from service.journal.opening import open_journal
from service.journal.store import rows_after
from service.maintenance import maintain_once
from tests import networks
from tests.reports import STEADY
from unbunch.control.events import Situation, StopEvent
from unbunch.dispatch.commands import Command
from unbunch.errors import PilotError
from unbunch.pilot.plan import DatePair, Group, PilotPlan
from unbunch.policies import load_policy

DAY_S = 86_400.0
ON, OFF = date(2026, 6, 2), date(2026, 6, 3)
PLAN = PilotPlan("test", 1, (Group(("R0",), (DatePair(ON, OFF),)),))
OTHER = PilotPlan("test", 2, (Group(("R0",), (DatePair(OFF, ON),)),))
NETWORK = networks.separate_network(routes=2, trips=240)
"""R0-0 leaves at 08:00, and R0-238 at 27:50."""


@pytest.fixture
def serve(real_time):
    real_time.now = networks.EIGHT

    def serve(journal=None, plan=None, end=False, clock="wall", network=NETWORK, **settings):
        policy = load_policy(STEADY, network)
        service = HoldingService(
            network, policy, clock, lambda: real_time.now, journal=journal, **settings
        )
        service.change_pilot(plan, end)
        return service

    return serve


@pytest.fixture
def ask(real_time):
    def ask(service, days=0, trip=0, route="R0", simulation_id=None):
        """The reason that a punctual bus is given at its second stop, so many days after ON."""
        real_time.now = time_s = networks.EIGHT + days * DAY_S + 300 * trip + 60
        event = StopEvent("ready", time_s, f"{route}/{trip}", f"{route}-{trip}", stop_sequence=2)
        return service.handle([event], simulation_id)[0].reason

    return ask


@pytest.mark.parametrize("clock", ["wall", "events"])
def test_only_the_drawn_route_days_are_advised_and_a_late_trip_keeps_its_arm(serve, ask, clock):
    service = serve(plan=PLAN, clock=clock)
    assert ask(service, -1) == "shadow"
    assert (ask(service), ask(service, route="R1")) == ("policy", "shadow")
    assert ask(service, trip=238) == "policy"
    assert service.live.advice("R0/238").hold_s > 0
    for days, trip in (1, 0), (1, 238), (2, 0):
        ask(service, days, trip, "R1")  # It takes both buses to move the events clock.
        assert ask(service, days, trip) == "shadow"
    assert service.live.advice("R0/0").shadow_hold_s > 0


def test_simulations_and_callers_with_their_own_headways_follow_the_plan_too(serve, ask, real_time):
    service = serve(plan=PLAN, clock="events")
    assert [ask(service, days, simulation_id="s") for days in (0, 1)] == ["policy", "shadow"]
    service, situation = serve(plan=PLAN), Situation(40, 560, 300, 300, 5, 70, 0.05, 0.3, "R0")
    assert service.decide([situation])[0].reason == "shadow"
    real_time.now = networks.EIGHT
    assert service.decide([situation])[0].reason == "policy"


def test_a_dispatcher_can_stop_advice_and_cannot_start_it(serve, ask):
    service = serve(plan=PLAN)
    service.command(Command("pause", "R0"), None, None)
    assert ask(service) == "paused"
    for type_ in ("resume", "end_shadow"):
        service.command(Command(type_), None, None)
    assert (ask(service, trip=1), ask(service, 1)) == ("policy", "shadow")


def test_the_plan_outlasts_restarts_and_changes_only_when_told_to(serve, ask, reopen):
    assert ask(serve(reopen(), PLAN)) == "policy"
    assert ask(serve(reopen()), 1) == "shadow"
    assert ask(serve(reopen(), PLAN, end=True), 1, trip=1) == "shadow"
    with pytest.raises(PilotError, match=f"follows another plan, {PLAN.id}.*--end-pilot"):
        serve(reopen(), OTHER)
    service = serve(reopen(), OTHER, end=True)
    assert ask(service, 1, trip=2) == "policy"
    assert service.pilots.record_of(PLAN).ended_on == OFF
    with pytest.raises(PilotError, match=f"has ended pilot {PLAN.id}"):
        serve(reopen(), PLAN, end=True)
    assert ask(serve(reopen(), end=True), 1, route="R1") == "policy"


def test_a_running_replica_takes_up_the_plan_and_puts_it_back_after_a_loss(serve, ask, redis):
    journals = [open_journal(redis.url) for _ in range(2)]
    first, _ = serve(journals[0]), serve(journals[1], PLAN)
    asyncio.run(maintain_once(first, 30))
    assert first.pilots.plan == PLAN
    with Redis.from_url(redis.url) as client:
        client.hdel("unbunch:heading", "pilots")
    asyncio.run(maintain_once(first, 30))
    assert ask(serve(journals[1]), 1) == "shadow"
    for journal in journals:
        journal.close()


def test_nothing_of_a_pilot_is_pruned_until_the_usual_time_after_it_is_ended(serve, ask, reopen):
    service = serve(reopen())
    ask(service, -5)
    ask(service)
    service.change_pilot(PLAN)

    def kept_after(days):
        ask(service, days)
        asyncio.run(snapshots.save(service.fleet_store))
        asyncio.run(maintain_once(service, 1))
        return [entry_id.number for entry_id, _ in rows_after(service.fleet_store.journal, 0)]

    assert kept_after(60) == [2, 3]
    assert f"the last day of plan {PLAN.id} was 2026-06-03" in service.warnings()[-1]
    service.change_pilot(None, end=True)
    assert kept_after(60.5) == [2, 3, 4]
    assert kept_after(62) == [5]


def test_a_plan_that_could_not_be_followed_is_refused(serve, real_time):
    with pytest.raises(PilotError, match="route 'R0', which the network lacks"):
        serve(plan=PLAN, network=networks.line_network())
    with pytest.raises(PilotError, match="--shadow withholds"):
        serve(plan=PLAN, shadow=True)
    real_time.now += 2 * DAY_S
    with pytest.raises(PilotError, match="the last day of plan"):
        serve(plan=PLAN)
