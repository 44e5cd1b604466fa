"""The containers' own commands at work: SUMO drives the service, and Prometheus scrapes it."""

import json
import math
from types import SimpleNamespace

import pytest

from tests.deploy.monitoring import QUERIES, RULES, Prometheus
from tests.deploy.stack import Stack
from tests.networks import line_network
from tests.service.processes import free_port
from unbunch.client import ServiceClient
from unbunch.network.store import save_network

# The demo has no wall clock, feed to poll or webhook. test_live.py runs every query.
DEMO_QUERIES = {
    title: query
    for title, query in QUERIES.items()
    if not any(f"unbunch_{name}" in query for name in ("feed_", "webhook_", "trips_scheduled"))
}


@pytest.fixture(scope="module")
def day(compose, program, tmp_path_factory):
    """The stack after two runs of the bridge, since a rate needs a scrape on each side."""
    folder = tmp_path_factory.mktemp("stack")
    save_network(line_network(stops=10, trips=8), folder / "network.json")
    with Stack(compose(UNBUNCH_NETWORK=str(folder / "network.json")), folder) as stack:
        stack.start_prometheus("prometheus", program)
        stack.start_services("service")
        with Prometheus(stack.url("prometheus")) as prometheus:
            episodes = []
            for _ in range(2):
                done, result = stack.bridge()
                assert done.returncode == 0, done.stderr
                episodes.append(json.loads(result.read_text()))
                result.unlink()
                prometheus.await_scrape(targets=1)
            yield SimpleNamespace(
                stack=stack, prometheus=prometheus, query=prometheus.values, episodes=episodes
            )


def test_the_bridge_holds_buses_on_the_advice_of_general(day):
    with ServiceClient(day.stack.url("service")) as client:
        assert client.model()["model"].startswith("general@")
    assert day.episodes[0]["decisions"] > 0
    assert day.episodes[0]["mean_hold_s"] > 0


def test_a_second_run_against_the_same_service_gives_the_same_result(day):
    assert day.episodes[0] == day.episodes[1]


def test_nothing_is_written_where_the_containers_are_read_only(day):
    assert not list((day.stack.folder / "root").iterdir())
    assert (day.stack.folder / "state/events.db").exists()


def test_prometheus_counts_each_trips_visits(day):
    # Two runs of 8 trips, each of which arrives at, is ready at and leaves up to 10 stops.
    (events,) = day.query("sum(unbunch_decisions_total)")
    assert 2 * 8 * 9 * 3 <= events <= 2 * 8 * 10 * 3


@pytest.mark.parametrize("expression", DEMO_QUERIES.values(), ids=DEMO_QUERIES)
def test_a_dashboard_query_gives_numbers(day, expression):
    values = day.query(expression)
    assert values
    assert all(math.isfinite(value) and value >= 0 for value in values)


def test_the_dashboard_shows_a_healthy_run(day):
    assert day.query(QUERIES["Service: {{instance}}"]) == [1]
    assert day.query(QUERIES["Rejected events: rejected"]) == [0]
    assert day.query(QUERIES["Fallbacks: fallbacks"]) == [0]
    assert 0 < day.query(QUERIES["Advised hold: mean"])[0] <= 60
    assert 0 < day.query(QUERIES["Share of advice that is a hold: held"])[0] < 1


def test_prometheus_loads_the_alerts_and_none_has_cause_to_fire(day):
    groups = day.prometheus.get("/api/v1/rules").json()["data"]["groups"]
    assert {rule["name"] for group in groups for rule in group["rules"]} == set(RULES)
    assert day.prometheus.alerts_with_cause() == []


def test_the_health_check_passes_only_where_the_service_is_ready(day):
    assert day.stack.health_check("service", day.stack.ports["service"]) == 0
    assert day.stack.health_check("service", day.stack.ports["prometheus"]) == 1  # It answers 404.
    assert day.stack.health_check("service", free_port()) == 1
