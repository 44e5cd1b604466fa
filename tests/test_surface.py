"""What the manual of the last release shows must go on working. Nothing else is promised.

To break one of these, take it out here, and give the upgrade step in `CHANGELOG.md`.
"""

import inspect
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pkgutil import resolve_name
from threading import Thread

import httpx2
import pytest

import unbunch
from tests.commands import command_flags
from unbunch.launch import running_service

CALLS = {
    "unbunch:Controller": "network model clock= embeddings= limits= shadow=",
    "unbunch:Controller.advice": "self vehicle_id",
    "unbunch:Controller.buses_tracked": "self",
    "unbunch:Controller.check": "self command",
    "unbunch:Controller.command": "self command",
    "unbunch:Controller.decide": "self situations",
    "unbunch:Controller.fresh": "self",
    "unbunch:Controller.handle": "self events",
    "unbunch:Controller.headway_cv": "self",
    "unbunch:Controller.now": "self",
    "unbunch:Controller.obey": "self command",
    "unbunch:Controller.replay": "self events decisions",
    "unbunch:Controller.reporting_share": "self",
    "unbunch:Command": "type route_id= trip_id= service_date= start_time= vehicle_id=",
    "unbunch:Situation": "forward_headway_s= backward_headway_s= forward_target_s= "
    "backward_target_s= load= capacity= arrival_rate= day_fraction= route_id= direction_id= "
    "stop_id= vehicle_id= waiting= lateness_s= downstream_rate= useful_forward_s= "
    "useful_backward_s= dwell_s= system_waiting= system_aboard=",
    "unbunch:StopEvent": "type time vehicle_id= trip_id= route_id= direction_id= start_time= "
    "stop_id= stop_sequence= load= waiting= service_date= event_id= system_waiting= system_aboard=",
    "unbunch:import_gtfs": "path routes= strict=",
    "unbunch:load_network": "name",
    "sumo_bridge.episode:run_day": "day advise",
    "training.audit.calibration:calibrate": "day calibration",
    "training.audit.calibration:read_calibration": "path",
    "training.hindsight:search_holds": "day rule",
    "training.simulator.environment:HoldingEnv": "scenario",
    "training.simulator.simulation:Simulation": "day",
    "training.simulator.simulation:Simulation.ask": "self hold_s",
    "training.simulator.simulation:Simulation.run_actor": "self weights transforms embeddings",
    "training.simulator.simulation:Simulation.run_feed": "self advise",
    "training.simulator.simulation:Simulation.run_rule": "self rule",
    "training.simulator.simulation:Simulation.what_if": "self hold_s rule",
    "training.simulator.stage:set_stage": "scenario",
    "training.simulator.stage:stage_day": "stage day",
    "unbunch.bundle.store:write_bundle": "folder onnx name= features= transforms= max_hold_s= "
    "training= batch= basis= max_early_s=",
    "unbunch.client:ServiceClient": "url simulation_id= key= patience_s=",
    "unbunch.client:ServiceClient.handle": "self events",
    "unbunch.core.transforms:Transforms": "floor_share= balance_cap_s= cutoff_fraction= reserve_s= "
    "reserve_from= parent_reserve_s= parent_reserve_from= reserve_until= reserve_load_share= "
    "count_scheduled=",
    "unbunch.dispatch.cautions:changed_rules": "policy network limits",
    "unbunch.gtfs:import_gtfs": "path routes=",
    "unbunch.launch:running_service": "network",
    "unbunch.network.store:load_network": "name",
    "unbunch.network.store:save_network": "network path",
    "unbunch.results.comparison:Comparison.pair": "self model against",
    "unbunch.results.comparison:compare": "episodes groups=",
    "unbunch.results.measures:measure": "scenario trace",
    "unbunch.scenarios.day:draw_day": "scenario seed= conditions=",
    "unbunch.scenarios.scenario:Conditions": "demand=",
    "unbunch.scenarios.scenario:prepare_scenario": "network",
}
"""Each is called with these arguments, by position or, with `=`, by name."""
ATTRIBUTES = {
    "unbunch": "UnbunchError CommandError ServiceError Decision",
    "sumo_bridge.episode:SumoRun": "trace teleports unanswered",
    "training.simulator.simulation:Simulation": "trace",
    "unbunch.bundle.inputs": "INPUTS",
    "unbunch.client:ServiceClient": "__enter__",
    "unbunch.network.model": "Network Operations",
    "unbunch.scenarios.scenario:Scenario": "network",
}
BUNDLE_INPUTS = (
    "welfare own_evening useful_evening load_cost forward_gap backward_gap leader_gap second_gap "
    "third_gap useful_forward_gap target_skew log_headway no_leader no_follower "
    "follower_not_started shared load leader_load follower_load load_trend rate_here rate_ahead "
    "instability progress first_stop lateness layover_shortfall few_controls noise loss "
    "provisional nearly_full forward_spacing backward_spacing stop_position embedding_0 "
    "embedding_1 embedding_2 embedding_3 embedding_4 embedding_5 embedding_6 embedding_7"
)
"""A stored bundle may name any of them."""

FEED = "--compliance --events --event-loss --event-delay --no-loads --reporting"
RUNS = "--out --blocks --workers --ray"
EXPORT = "--state --out --from --until --simulation"
DATES = "--dates --exclude-dates --column"
RECORDS = f"{DATES} --local-times --simulation"
SEEDS = "--seed --seeds --workers --ray"
COMMANDS = {
    "audit": f"{RUNS} --model --first-seed --calibration-days --demand --drained --cache",
    "collect": f"{RUNS} --simulator --demand --limits",
    "demo": "--scenario --model --seed --out --watch --speed --limits --simulator",
    "diagnose": f"{RECORDS} --out --route --bunched-share --bunched-s --gap-headways --gap-over-s "
    "--absent-trips --stop-averages --strict",
    "evaluate": f"{RUNS} {FEED} --simulator --model --embeddings --first-seed --trial --demand "
    "--drained --calibration --cache --limits",
    "fit": f"{RUNS} {FEED} {RECORDS} --visits --route --date --boardings --embeddings --from "
    "--control-stop --max-hold --wait-weight --simulator --first-seed --effort --cache --limits "
    "--stop-averages --strict",
    "journal commands": "--state --out",
    "journal decisions": EXPORT,
    "journal visits": EXPORT,
    "network calibrate": f"{RECORDS} --out --stop-averages",
    "network import": "--out --route --strict",
    "pilot plan": f"{DATES} --local-times --route --from --days --seed --records --effect --out",
    "pilot report": "--network --state --out --exclude-dates --simulation",
    "replay": f"{RECORDS} --url --events --no-loads --key --from --speed --watch",
    "serve": "--network --model --embeddings --host --port --clock --state --retain-days --limits "
    "--shadow --keys --allow-anonymous --gtfs-rt --gtfs-rt-header --gtfs-rt-interval --access-log "
    "--gtfs-rt-trips --pilot --end-pilot",
    "stops embed": f"{DATES} --out --attributes --visits --language-model --basis --embedder "
    "--endpoint",
    "stops vocabulary": "--out --embedder --whole-text",
    "sumo build": "--out --seed --cars --demand --drained",
    "sumo import": "--out --seed",
    "sumo run": f"{FEED} --out --url --key --model --embeddings --seed --cars --gui --traci --wait "
    "--timeout --demand --drained --date --limits --live",
    "train dqn": f"{SEEDS} --out --inputs --embeddings --days --warm-start --preset",
    "train general": "--out --generations --embedding-generations --linear-generations --seed "
    "--warm-start",
    "train h2o": f"{SEEDS} --out --preset --online-only --calibration --limits",
    "tune": f"{RUNS} {FEED} --simulator --rule --candidates --sumo-days --demand --drained "
    "--calibration --cache --limits",
    "visits": f"{RECORDS} --out --route --strict",
}

ROUTES = {
    "post /v1/events": "",
    "post /v1/decisions": "",
    "post /v1/commands": "",
    "post /v1/commands/preview": "",
    "post /v1/reload": "",
    "get /v1/commands": "simulation_id",
    "get /v1/advice": "vehicle_id simulation_id",
    "get /v1/advice/stream": "route_id vehicle_id simulation_id",
    "get /v1/routes": "simulation_id",
    "get /v1/ladder": "route_id simulation_id",
    "get /v1/vehicle": "vehicle_id simulation_id",
    "get /v1/vehicles": "search",
    "get /v1/trips": "route_id",
    "get /v1/qr-code": "address",
    "get /v1/network": "",
    "get /v1/gtfs-rt/trip-updates": "",
    "get /v1/model": "",
    "get /v1/access": "",
    "get /healthz": "",
    "get /readyz": "",
    "get /metrics": "",
}
"""With their query parameters."""
PAGES = "/console /driver /docs"
ANSWER = (
    "status reason vehicle_id route_id stop_id stop_sequence provisional hold_s depart_at "
    "proposal_s calibrated_s reserve forward_headway_s backward_headway_s forward_target_s "
    "backward_target_s model detail adjusted_by leader_assumed follower_assumed next_trip_id "
    "revised"
)
METRICS = {
    "counter": "commands_total decisions_total fallbacks_total feed_polls_total feed_reports_total "
    "holds_checked_total journal_failures_total neutral_embeddings_total repeated_events_total "
    "reserve_activations_total feed_dropped_total feed_trip_polls_total holds_unknown_total "
    "holds_followed_by_chance_total revisions_total",
    "gauge": "buses_tracked calendar_end_timestamp_seconds feed_timestamp_seconds headway_cv info "
    "journal_up last_event_timestamp_seconds paused simulations trips_scheduled "
    "awaiting_dispatcher journal_damage_timestamp_seconds pilot_end_timestamp_seconds pilot_routes "
    "reporting_share shadow trips_cancelled",
    "histogram": "event_lag_seconds hold_seconds request_duration_seconds",
}
"""Each is served with `unbunch_` before it."""


@pytest.mark.parametrize("name", CALLS)
def test_a_call_keeps_its_import_path_and_takes_the_same_arguments(name):
    words = CALLS[name].split()
    by_name = dict.fromkeys(word[:-1] for word in words if word.endswith("="))
    inspect.signature(resolve_name(name)).bind(*words[: len(words) - len(by_name)], **by_name)


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_a_module_or_class_keeps_its_attributes(name):
    owner = resolve_name(name)
    names = set(ATTRIBUTES[name].split()) - set(inspect.get_annotations(owner))
    assert [each for each in names if not hasattr(owner, each)] == []


def test_a_controller_needs_only_a_network_and_keeps_its_attributes():
    controller = unbunch.Controller("campus-a")
    assert (controller.on_observation, controller.network.name) == (None, "campus-a")
    assert controller.policy
    assert controller.limits


def test_a_bundle_may_still_name_every_input():
    assert set(BUNDLE_INPUTS.split()) <= set(resolve_name("unbunch.bundle.inputs:INPUTS"))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_flags(name):
    assert set(COMMANDS[name].split()) <= command_flags()[name]


def test_the_service_keeps_its_routes_and_the_fields_of_its_answers():
    event = {"type": "ready", "time": 1.8e9, "vehicle_id": "1", "trip_id": "lap", "stop_id": "a2"}
    with running_service("campus-a", "none") as url, httpx2.Client(base_url=url) as http:
        paths = http.get("/openapi.json").json()["paths"]
        (answer,) = http.post("/v1/events", json={"events": [event]}).json()["decisions"]
        assert all(http.get(page).status_code == 200 for page in PAGES.split())
    assert set(ANSWER.split()) <= set(answer) & set(inspect.get_annotations(unbunch.Decision))
    for route, names in ROUTES.items():
        method, path = route.split()
        taken = {each["name"] for each in paths[path][method].get("parameters", [])}
        assert set(names.split()) <= taken, route


@pytest.fixture
def empty_feed_url(tmp_path):
    (tmp_path / "vehicles.pb").touch()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/vehicles.pb"
        server.shutdown()


def test_the_service_keeps_the_names_and_types_of_its_metrics(empty_feed_url):
    options = [f"--gtfs-rt={empty_feed_url}", f"--gtfs-rt-trips={empty_feed_url}"]
    with running_service("campus-a", "none", clock="wall", options=options) as url:
        text = httpx2.get(f"{url}/metrics").text
    promised = {(name, kind) for kind, names in METRICS.items() for name in names.split()}
    assert promised <= set(re.findall(r"^# TYPE unbunch_(\w+) (\w+)$", text, re.MULTILINE))
