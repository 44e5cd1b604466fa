"""Each alert fires when its fault is caused in a real service, and no other does.

The service runs a morning on a clock that the test moves. Its metrics are read each minute, and
promtool puts them through the real rules, with their waits.
"""

import asyncio
import json
import re
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import timedelta

import pytest
import redis
from fastapi.testclient import TestClient

from service.app import create_app
from service.errors import ApiError
from service.holding import HoldingService
from service.journal.opening import open_journal
from service.realtime.poller import pollers_for
from service.realtime.source import open_client
from service.webhook import Webhook
from tests.bundles import failing_bundle
from tests.deploy.monitoring import RULE_FILE, RULES
from tests.networks import DAILY, DAY, EIGHT, line_network
from tests.reports import STEADY, report
from tests.service.processes import Redis
from tests.service.realtime.feed import bus, feed_server, message
from tests.service.receiver import SECRET, Receiver
from unbunch.dispatch.limits_file import read_limits
from unbunch.pilot.plan import DatePair, Group, PilotPlan
from unbunch.policies import load_policy

STOPS = 12
NETWORK = line_network(STOPS, trips=30)
READ_BY_RULES = set(re.findall(r"unbunch_\w+", RULE_FILE.read_text()))


class Morning:
    """From eight o'clock. A bus that is not made late passes a stop each minute."""

    def __init__(self, stack, folder, program):
        self.stack, self.folder, self.program = stack, folder, program
        self.minute, self.services, self.down, self.pollers = 0, [], [], []
        self.samples = defaultdict(dict)

    def serve(self, network=NETWORK, model="none", **settings):
        policy = load_policy(model, network)
        service = HoldingService(network, policy, "wall", self.now_s, **settings)
        self.services.append(service)
        return service

    def serve_on_redis(self):
        server = self.stack.enter_context(Redis(self.folder, self.program("redis-server")))
        self.serve(journal=self.stack.enter_context(closing(open_journal(server.url))))
        return server

    def serve_feeds(self):
        self.positions, self.trips = (self.stack.enter_context(feed_server()) for _ in range(2))
        self.pollers = pollers_for(self.serve(), self.positions.url, self.trips.url, [], 10)
        self.loop, self.client = self.stack.enter_context(asyncio.Runner()), open_client()
        self.stack.callback(lambda: self.loop.run(self.client.aclose()))

    def now_s(self):
        return EIGHT + 60 * self.minute + 1

    def buses(self, late_minutes=lambda trip: 0):
        """Each one's trip, position and lateness in seconds."""
        for trip in range(30):
            if 0 <= (position := self.minute - 5 * trip - late_minutes(trip)) < STOPS:
                yield trip, position, 60 * late_minutes(trip) + 1

    def post(self, change=lambda event: [event], **buses):
        events = [each for place in self.buses(**buses) for each in change(report(*place))]
        for service in self.services if events else ():
            with suppress(ApiError):
                service.handle(events, None)

    def poll(self, ago_s=0, north_m=1.0):
        after_s = 60 * self.minute - ago_s
        buses = [
            bus(after_s, f"b{trip}", f"T{trip}", x=x, north_m=north_m if trip % 2 else 1.0)
            for trip in range(30)
            if 0 <= (x := after_s / 60 - 5 * trip) < STOPS
        ]
        self.positions.body, self.trips.body = message(after_s, *buses), message(60 * self.minute)
        for poller in self.pollers:
            self.loop.run(poller.poll(self.client))

    def run(self, minutes, step=None, **options):
        for _ in range(minutes):
            (step or (self.poll if self.pollers else self.post))(**options)
            self.scrape()
            self.minute += 1

    def scrape(self):
        for instance, service in enumerate(self.services):
            target = f'job="unbunch",instance="{instance}"'
            self.samples[f"up{{{target}}}"][self.minute] = int(service not in self.down)
            for family in () if service in self.down else service.metrics.registry.collect():
                for name, labels, value, *_ in family.samples:
                    if name in READ_BY_RULES:
                        own = "".join(f',{label}="{text}"' for label, text in labels.items())
                        # promtool's clock starts at 0, so a time before that is brought up to it.
                        dated = name.endswith("_timestamp_seconds") and value
                        value = max(value - EIGHT, 0.5) if dated else float(value)
                        self.samples[f"{name}{{{target}{own}}}"][self.minute] = value

    def promtool_case(self, alerts):
        series = [
            {"series": name, "values": " ".join(str(values.get(m, "stale")) for m in minutes)}
            for name, values in self.samples.items()
            for minutes in [range(self.minute)]
        ]
        firing = {
            "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{self.minute - 1}m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
        }
        return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}


FAULTS = {}


def fires(*alerts):
    def note(fault):
        FAULTS[fault] = alerts
        return fault

    return note


@fires()
def nothing_is_wrong_with_two_replicas(morning):
    morning.serve()
    morning.serve()
    morning.run(20)


@fires()
def nothing_is_wrong_with_the_feeds(morning):
    morning.serve_feeds()
    morning.run(25)


@fires("ServiceDown")
def the_service_stops(morning):
    service = morning.serve()
    morning.run(2)
    morning.down.append(service)
    morning.run(3)


@fires("ReplicaDown")
def one_replica_stops(morning):
    morning.serve()
    morning.down.append(morning.serve())
    morning.run(4)


@fires("ReplicasDiffer")
def one_replica_has_last_seasons_timetable_under_the_same_name(morning):
    morning.serve()
    morning.serve(line_network(STOPS, trips=29))
    morning.run(12)


@fires("ReplicasDiffer")
def one_replica_has_other_limits(morning):
    morning.serve()
    (morning.folder / "limits.toml").write_text("[defaults]\nmax_hold_s = 45")
    morning.serve(limits=read_limits(morning.folder / "limits.toml", NETWORK))
    morning.run(12)


@fires("JournalFailing")
def redis_stops(morning):
    server = morning.serve_on_redis()
    morning.run(2)
    server.kill()
    morning.run(3)


@fires("AwaitingDispatcher", "JournalDamaged")
def redis_is_emptied(morning):
    server = morning.serve_on_redis()
    morning.run(2)
    with redis.Redis.from_url(server.url) as store:
        store.flushall()
    morning.run(2)
    time.sleep(0.3)  # A journal that has failed is not tried again at once.
    morning.run(2)


@fires("WebhookLagging")
def the_webhooks_receiver_fails(morning):
    receiver = morning.stack.enter_context(Receiver(lambda: "refuse"))
    hook, client = Webhook(morning.serve(), receiver.url, SECRET), open_client()
    with asyncio.Runner() as loop:
        morning.run(4, lambda: (morning.post(), loop.run(hook.push(client))))
        loop.run(client.aclose())


@fires("SlowAnswers")
def the_disk_is_slow(morning):
    service = morning.serve()
    http = morning.stack.enter_context(TestClient(create_app(service)))
    append = service.fleet_store.journal.append
    service.fleet_store.journal.append = lambda *entry: (time.sleep(0.26), append(*entry))[1]

    def post():
        event = {"type": "ready", "vehicle_id": "b", "trip_id": "T0", "time": morning.now_s()}
        http.post("/v1/events", json={"events": [event | {"stop_sequence": morning.minute + 1}]})

    morning.run(7, post)


@fires("FeedSilent")
def the_feed_stops(morning):
    morning.serve()
    morning.run(3)
    morning.run(9, lambda: None)


@fires("FeedLate")
def the_feed_runs_150_s_late(morning):
    morning.serve_feeds()
    morning.run(12, ago_s=150)


@fires("FeedLate")
def posted_events_come_150_s_late(morning):
    morning.serve()
    morning.run(8, change=lambda event: [replace(event, time=event.time - 150)])


@fires("EventsRejected")
def half_of_the_events_name_another_timetables_stops(morning):
    morning.serve()
    morning.run(18, change=lambda event: [event, replace(event, stop_id="new")])


@fires("FeedReportsDropped")
def every_other_bus_is_placed_a_kilometre_off(morning):
    morning.serve_feeds()
    morning.run(28, north_m=1000)


@fires("FeedEventsLost")
def handling_the_feeds_events_fails_once(morning):
    morning.serve_feeds()
    morning.run(2)
    morning.services[0].handle = None
    morning.run(1)
    del morning.services[0].handle
    morning.run(1)


@fires("FewTripsReporting")
def every_other_bus_has_no_radio(morning):
    morning.serve()
    morning.run(60, change=lambda event: [] if int(event.trip_id[1:]) % 2 else [event])


@fires("FeedPollsFailing")
def the_key_of_the_feed_of_positions_expires(morning):
    morning.serve_feeds()
    morning.run(2)
    morning.positions.status = 401
    morning.run(5)


@fires("TripsFeedFailing")
def the_feed_of_trips_is_gone(morning):
    morning.serve_feeds()
    morning.trips.status = 404
    morning.run(8)


@fires("TimetableExpiring")
def the_timetable_has_three_days_left(morning):
    morning.serve(replace(NETWORK, calendars=(replace(DAILY, end=DAY + timedelta(3)),)))
    morning.run(7)


@fires("FallbackInUse")
def the_actor_fails(morning):
    morning.serve(model=failing_bundle(morning.folder / "model"))
    morning.run(8, late_minutes=lambda trip: 4 * (trip == 0))


@fires("PilotOver")
def the_pilot_was_never_ended(morning):
    morning.minute = -1440
    days = DatePair(DAY - timedelta(1), DAY - timedelta(2))
    morning.serve().change_pilot(PilotPlan("test", 0, (Group(("R",), (days,)),)))
    morning.minute = 0
    morning.run(8)


@fires("BunchingRising")
def buses_begin_to_run_in_pairs(morning):
    morning.serve()
    morning.run(75, late_minutes=lambda trip: 5 * (trip >= 4 and trip % 2 == 0))


@fires("LowCompliance")
def drivers_leave_at_once(morning):
    morning.serve(model=STEADY)
    morning.run(40, change=lambda event: [event, replace(event, type="departure")])


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_its_own_alerts_fire_when(fault, program, tmp_path):
    with ExitStack() as stack:
        fault(morning := Morning(stack, tmp_path, program))
    cases = {"rule_files": [str(RULE_FILE)], "tests": [morning.promtool_case(FAULTS[fault])]}
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    command = [program("promtool"), "test", "rules", tmp_path / "cases.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_fault():
    assert {alert for alerts in FAULTS.values() for alert in alerts} == set(RULES)
