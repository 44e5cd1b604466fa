"""The containers' own commands at work: SUMO drives the service, and Prometheus scrapes it."""

import json
import math
import time
from types import SimpleNamespace

import httpx2
import pytest

from tests.deploy.dockerfile import ROOT
from tests.deploy.stack import Stack, free_port, wait_for
from tests.networks import line_network
from unbunch.client import ServiceClient
from unbunch.network.store import save_network

DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/unbunch.json").read_text())
QUERIES = {
    f"{panel['title']}: {target['legendFormat']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel["targets"]
}


@pytest.fixture(scope="module")
def network_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "network.json"
    save_network(line_network(stops=10, trips=8), path)
    return str(path)


@pytest.fixture(scope="module")
def day(compose, program, network_file, tmp_path_factory):
    """The stack after two runs of the bridge, since a rate needs a scrape on each side."""
    stack = Stack(compose(UNBUNCH_NETWORK=network_file), tmp_path_factory.mktemp("stack"))
    with (
        stack.prometheus(program("prometheus")) as prometheus_url,
        stack.service() as service_url,
        httpx2.Client(base_url=prometheus_url, trust_env=False) as prometheus,
    ):

        def query(expression):
            """Over the whole test, where Grafana would fill in its own ranges."""
            filled = expression.replace("$__rate_interval", "10m").replace("$__range", "10m")
            answer = prometheus.get("/api/v1/query", params={"query": filled})
            assert answer.status_code == 200, answer.text
            return [float(series["value"][1]) for series in answer.json()["data"]["result"]]

        def await_scrape():
            scraped = f"up == 1 and timestamp(up) > {time.time()}"
            wait_for(lambda: query(scraped), "a scrape")

        wait_for(lambda: prometheus.get("/-/ready").is_success, "Prometheus")
        episodes = []
        for _ in range(2):
            done, result = stack.bridge()
            assert done.returncode == 0, done.stderr
            episodes.append(json.loads(result.read_text()))
            result.unlink()
            await_scrape()
        yield SimpleNamespace(stack=stack, url=service_url, query=query, episodes=episodes)


def test_the_bridge_holds_buses_on_the_advice_of_general(day):
    with ServiceClient(day.url) as client:
        assert client.model()["model"].startswith("general@")
    assert day.episodes[0]["decisions"] > 0
    assert day.episodes[0]["mean_hold_s"] > 0


def test_a_second_run_against_the_same_service_gives_the_same_result(day):
    assert day.episodes[0] == day.episodes[1]


def test_nothing_is_written_where_the_containers_are_read_only(day):
    assert not list((day.stack.folder / "root").iterdir())


def test_prometheus_counts_each_trips_visits(day):
    # Two runs of 8 trips, each of which arrives at, is ready at and leaves up to 10 stops.
    (events,) = day.query("sum(unbunch_decisions_total)")
    assert 2 * 8 * 9 * 3 <= events <= 2 * 8 * 10 * 3


@pytest.mark.parametrize("expression", QUERIES.values(), ids=QUERIES)
def test_a_dashboard_query_gives_numbers(day, expression):
    values = day.query(expression)
    assert values
    assert all(math.isfinite(value) and value >= 0 for value in values)


def test_the_dashboard_shows_a_healthy_run(day):
    assert day.query(QUERIES["Service: up"]) == [1]
    assert day.query(QUERIES["Rejected events: rejected"]) == [0]
    assert day.query(QUERIES["Fallbacks: fallbacks"]) == [0]
    assert 0 < day.query(QUERIES["Advised hold: mean"])[0] <= 60
    assert 0 < day.query(QUERIES["Share of advice that is a hold: held"])[0] < 1


def test_the_health_check_passes_only_where_the_service_is_ready(day):
    assert day.stack.health_check(day.stack.service_port) == 0
    assert day.stack.health_check(day.stack.prometheus_port) == 1  # It answers 404.
    assert day.stack.health_check(free_port()) == 1


def test_live_service_reads_the_mounted_network_and_keeps_real_time(
    compose, network_file, tmp_path
):
    stack = Stack(compose("deploy/live.yml", NETWORK_FILE=network_file), tmp_path)
    with stack.service() as url, ServiceClient(url) as client:
        served = client.model()
    assert (served["network"], served["clock"]) == ("test", "wall")
