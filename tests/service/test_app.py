import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from service.answers import local_time
from tests.bundles import constant_bundle, failing_bundle, nan_bundle
from tests.service.calls import metric, post, samples
from tests.service.line import OBSERVATION, SEVEN, bunched_pair, event, line
from unbunch.bundle.manifest import RuleManifest
from unbunch.bundle.store import write_rule
from unbunch.control.decisions import Reason
from unbunch.core.advice import CAUSES
from unbunch.dispatch.cautions import FITTED_UNDER, settings_by_route
from unbunch.dispatch.limits_file import PUBLISHED_RULES, STREET

MANUAL = Path(__file__).parents[2] / "docs/reference"


def test_a_bunched_bus_is_held_and_told_when_to_leave(http):
    _, decision = post(http, bunched_pair())
    assert (decision["status"], decision["vehicle_id"]) == ("advised", "bus1")
    assert (decision["stop_id"], decision["stop_sequence"]) == ("S1", 2)
    assert decision["forward_target_s"] == 300
    assert 0 < decision["hold_s"] <= 60
    assert decision["depart_at"].endswith("-05:00")
    leaves = datetime.fromisoformat(decision["depart_at"]).timestamp()
    assert leaves == pytest.approx(SEVEN + 360 + decision["hold_s"], abs=0.001, rel=0)


@pytest.mark.parametrize(
    ("after_s", "written"),
    [
        (4, "2019-09-03T07:00:04-05:00"),
        (4.123, "2019-09-03T07:00:04.123-05:00"),
        (4.9996, "2019-09-03T07:00:05-05:00"),
        (90 * 86_400, "2019-12-02T06:00:00-06:00"),
    ],
)
def test_a_time_is_local_and_has_milliseconds_only_when_needed(after_s, written):
    assert local_time(SEVEN + after_s, ZoneInfo("America/Chicago")) == written


def test_an_iso_time_and_integer_ids_mean_what_seconds_and_text_do(http):
    spelled = event(
        time="2019-09-03T07:01:00-05:00",
        vehicle_id=7,
        route_id="",
        service_date="20190903",
    )
    plain = post(http, [event(vehicle_id="7")], simulation_id="plain")
    assert post(http, [spelled], simulation_id="spelled") == plain


def test_an_unusable_event_does_not_sink_its_batch(http):
    decisions = post(http, [event(0, 1), event(1, 0, stop_id="nowhere"), event(0, 5)])
    assert [(d["status"], d["reason"]) for d in decisions[1:]] == [
        ("rejected", "unknown_stop"),
        ("skipped", "last_stop"),
    ]
    assert decisions[0]["status"] == "advised"


def test_a_retry_gets_the_same_bytes(http):
    first, second = (http.post("/v1/events", json={"events": bunched_pair()}) for _ in range(2))
    assert first.content == second.content


def test_a_load_far_past_capacity_is_taken_as_a_full_bus(http):
    leader, follower = bunched_pair()
    _, told = post(http, [leader, follower | {"load": 270}])
    assert (told["reason"], told["hold_s"]) == ("full_bus", 0)


def test_a_negative_load_is_answered_as_an_unknown_one(http):
    leader, follower = bunched_pair()
    unknown = post(http, [leader, follower | {"load": None}], simulation_id="unknown")
    assert post(http, [leader, follower | {"load": -3}]) == unknown


def test_the_wall_clock_finds_an_old_event_stale(start, real_time):
    real_time.now = SEVEN + 360
    old, fresh = post(start(clock="wall"), [event(0), event(1)])
    assert (old["reason"], old["hold_s"], fresh["status"]) == ("stale", 0, "advised")


def test_observations_are_answered_in_order(http):
    gapped = OBSERVATION | {"forward_headway_s": 560, "backward_headway_s": 40}
    alone = OBSERVATION | {"forward_headway_s": None, "backward_headway_s": None}
    response = http.post("/v1/decisions", json={"observations": [OBSERVATION, gapped, alone]})
    assert [d["hold_s"] > 0 for d in response.json()["decisions"]] == [True, False, False]


@pytest.mark.parametrize("broken", [nan_bundle, failing_bundle])
def test_the_welfare_rule_answers_for_a_failed_actor_and_says_so(start, tmp_path, caplog, broken):
    def answer(http):
        return http.post("/v1/decisions", json={"observations": [OBSERVATION]}).json()["decisions"]

    http = start(broken(tmp_path))
    [fallback], [welfare] = answer(http), answer(start("welfare"))
    assert (fallback["status"], fallback["reason"]) == ("advised", "fallback")
    assert fallback["hold_s"] == welfare["hold_s"] > 0
    assert metric(http, "unbunch_fallbacks_total") == 1
    assert "the actor failed" in caplog.text
    assert post(http, bunched_pair())[1]["reason"] == "fallback"


def test_a_bundle_answers_under_its_label_and_its_reserve_is_counted(start, tmp_path):
    http = start(constant_bundle(tmp_path, proposal_s=1.0))
    last_bus = OBSERVATION | {"backward_headway_s": None}
    day = [last_bus | {"day_fraction": n / 20} for n in range(21)]
    decisions = http.post("/v1/decisions", json={"observations": day}).json()["decisions"]
    label = http.get("/v1/model").json()["model"]
    assert label.startswith("tiny@")
    assert {(d["model"], d["proposal_s"]) for d in decisions} == {(label, 1.0)}
    reserves = sum(decision["reserve"] for decision in decisions)
    assert 0 < metric(http, "unbunch_reserve_activations_total") == reserves < 21


def test_empty_batches_get_empty_answers(http):
    assert post(http, []) == []
    assert http.post("/v1/decisions", json={"observations": []}).json() == {"decisions": []}


def test_health_and_model_routes_say_what_is_served(http):
    assert http.get("/healthz").json() == {"status": "ok"}
    served = {"model": "welfare", "network": "test", "clock": "events"}
    assert served.items() <= http.get("/v1/model").json().items()


def test_readiness_warns_once_the_calendar_has_expired(http, real_time):
    assert http.get("/readyz").json() == {"status": "ready", "warnings": []}
    real_time.now += 86_400
    assert "expired on 2019-09-03" in http.get("/readyz").json()["warnings"][0]


def test_openapi_is_complete_and_its_examples_are_accepted(http):
    response = http.get("/openapi.json")
    document = response.json()
    schemas = document["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/(\w+)", response.text)) == set(schemas)
    for path in ("/v1/events", "/v1/decisions"):
        content = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        for example in content["examples"].values():
            *_, decision = http.post(path, json=example["value"]).json()["decisions"]
            assert set(decision) == set(schemas["Answer"]["required"])
    assert "swagger" in http.get("/docs").text


def test_the_manual_names_every_reason_and_metric(http):
    post(http, bunched_pair())
    ours = {s.name for s in samples(http) if s.name.startswith("unbunch")}
    names = {re.sub("_(bucket|count|sum)$", "", n) for n in ours if not n.endswith("_created")}
    manual = "".join(page.read_text(encoding="utf-8") for page in MANUAL.glob("*.md"))
    assert {*Reason, *CAUSES, *names} - set(re.findall(r"`(\w+)[`{]", manual)) == set()


def test_serving_with_no_guards_is_a_warning(start):
    def warnings(**settings):
        return " ".join(start(**settings).get("/readyz").json()["warnings"])

    assert "switches off every guard" in warnings(limits=PUBLISHED_RULES)
    assert "guard" not in warnings()


def test_the_schema_tells_clients_to_accept_new_guards(http):
    answer = http.get("/openapi.json").json()["components"]["schemas"]["Answer"]
    assert "must accept unknown" in answer["properties"]["adjusted_by"]["description"]


def test_serving_under_other_rules_than_the_fit_had_is_a_warning(start, tmp_path):
    write_rule(tmp_path, RuleManifest("welfare", {FITTED_UNDER: settings_by_route(line(), STREET)}))
    assert "fitted under" not in start(tmp_path, limits=STREET).get("/readyz").text
    [warning] = start(tmp_path).get("/readyz").json()["warnings"]
    assert "fitted under other values of control_stops, max_early_departure_s" in warning
