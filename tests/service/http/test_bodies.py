import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from service.http.bodies import Event, Observation
from tests.service.calls import metric, post, post_raw
from tests.service.line import OBSERVATION, SEVEN, STOPS, event


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("time", SEVEN * 1000, "milliseconds"),
        ("time", "2019-09-03T07:15:04", "no UTC offset"),
        ("time", "yesterday", "not an ISO 8601 time"),
        ("time", "0001-01-01T00:00:00+14:00", "years 1970"),
        ("time", "9999-12-31T23:59:59-12:00", "years 1970"),
        ("time", -1, "years 1970"),
        ("time", float("nan"), "finite"),
        ("time", True, "POSIX seconds"),
        ("load", float("nan"), "finite"),
        ("load", float("inf"), "finite"),
        ("load", True, "valid number"),
        ("stop_sequence", True, "valid integer"),
        ("stop_sequence", 10**30, "less than"),
        ("vehicle_id", True, "valid string"),
        ("vehicle_id", "", "at least 1"),
        ("vehicle_id", "x" * 257, "at most 256"),
        ("service_date", "0001-01-01", "years 1970"),
        ("service_date", "03/09/2019", "YYYY-MM-DD"),
        ("start_time", "7am", "pattern"),
        ("type", "left", "'departure'"),
        ("laod", 41, "not permitted"),
    ],
)
def test_a_malformed_event_is_a_422_that_names_it_and_changes_nothing(http, field, value, cause):
    response = post_raw(http, json.dumps({"events": [event(0), event(1) | {field: value}]}))
    assert response.status_code == 422
    [problem] = response.json()["detail"]
    assert problem["loc"] == ["body", "events", 1, field]
    assert cause in problem["msg"]
    assert metric(http, "unbunch_buses_tracked") == 0


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[]",
        b'{"events": [',
        b"\xff\xfe{}",
        b"[" * 100_000,
        b'{"events": [{"time": %s}]}' % (b"9" * 10_000),
        json.dumps({"events": [event(vehicle_id="\ud800")]}),
    ],
    ids=["empty", "list", "cut", "not-utf8", "deep", "long-number", "lone-surrogate"],
)
def test_a_body_that_is_not_a_batch_is_a_422(http, content):
    assert post_raw(http, content).status_code == 422


@pytest.mark.parametrize(
    "change",
    [{"forward_target_s": 0}, {"capacity": 0}, {"day_fraction": 1.5}, {"forward_headway_s": -1}],
)
def test_an_impossible_observation_is_a_422(http, change):
    response = http.post("/v1/decisions", json={"observations": [OBSERVATION | change]})
    assert response.json()["detail"][0]["loc"] == ["body", "observations", 0, *change]


def test_a_batch_may_have_2048_items_and_no_more(http):
    assert len(post(http, [event()] * 2048)) == 2048
    for path, body in {
        "/v1/events": {"events": [event()] * 2049},
        "/v1/decisions": {"observations": [OBSERVATION] * 2049},
    }.items():
        assert "at most 2048" in http.post(path, json=body).json()["detail"][0]["msg"]


def test_a_body_may_have_2_mib_and_no_more_even_when_its_length_is_not_declared(http):
    full = b'{"events": []}'.ljust(2 * 2**20)
    assert post_raw(http, full).status_code == 200
    assert post_raw(http, full + b" ").status_code == 413
    assert post_raw(http, iter([full, b" "])).status_code == 413


def test_a_refusal_is_short_however_much_is_wrong(http):
    response = http.post("/v1/events", json={"events": [{"x" * 500: 1}] * 2000})
    assert response.status_code == 422
    assert len(response.content) < 4000


def test_a_body_must_be_declared_as_json(http):
    response = http.post("/v1/events", content="{}", headers={"Content-Type": "text/plain"})
    assert response.status_code == 415
    assert "application/json" in response.text


EXTREMES = [0, -1, 1, 5e-324, 1e308, -1e308, 86_400, 2**32 - 1, 1e11 - 1, SEVEN, None, ""]
EXTREMES += ["1970-01-01", "5137-12-31", "999:59:59", "R", "T1", "S1"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=3,
)
EVENTS = st.builds(
    event,
    run=st.integers(0, 3),
    stop=st.integers(0, STOPS - 1),
    late_s=st.floats(-900, 900),
    type=st.sampled_from(["arrival", "ready", "departure"]),
)


def spoiled(sound, body):
    changes = st.dictionaries(st.sampled_from(list(body.__annotations__)), JSON, max_size=2)
    return st.lists(st.builds(dict.__or__, sound, changes), max_size=3)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(events=spoiled(EVENTS, Event), observations=spoiled(st.just(OBSERVATION), Observation))
def test_no_request_yields_a_5xx(http, events, observations):
    assert post_raw(http, json.dumps({"events": events})).status_code in (200, 422)
    response = post_raw(http, json.dumps({"observations": observations}), "/v1/decisions")
    assert response.status_code in (200, 422)


@pytest.mark.parametrize("clock", ["events", "wall"])
def test_no_extreme_value_of_any_field_yields_a_5xx(start, clock):
    http = start(clock=clock)
    by_route = event(trip_id=None, route_id="R")
    for n, value in enumerate(EXTREMES):
        for field in Event.__annotations__:
            body = {"events": [event() | {field: value}, by_route | {field: value}, event(1)]}
            if clock == "events":
                body["simulation_id"] = field if field != "time" else n
            assert http.post("/v1/events", json=body).status_code in (200, 422)
        for field in Observation.__annotations__:
            body = {"observations": [OBSERVATION | {field: value}]}
            assert http.post("/v1/decisions", json=body).status_code in (200, 422)
    assert http.get("/metrics").status_code == 200
