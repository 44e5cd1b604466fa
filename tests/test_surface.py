"""What users have been given must still exist. Add to these lists, and take nothing away."""

import inspect
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import entry_points
from operator import attrgetter
from pkgutil import resolve_name
from threading import Thread

import httpx2
import pytest
import typer

import unbunch
from unbunch.launch import running_service

ERRORS = "Command Embedding Feed Journal Model Network Service Settings Sumo Training"
CALLS = {
    "Controller": "network model='general' clock=None embeddings=None limits=None shadow=False",
    "Controller.advice": "self vehicle_id",
    "Controller.buses_tracked": "self",
    "Controller.command": "self command",
    "Controller.decide": "self situations",
    "Controller.fresh": "self",
    "Controller.handle": "self events wall_s=None",
    "Controller.headway_cv": "self",
    "Controller.now": "self",
    "Controller.replay": "self events given wall_s=None",
    "Command": "type route_id=None trip_id=None service_date=None start_time=None vehicle_id=None",
    "Decision": "status reason model vehicle_id=None route_id=None stop_id=None stop_sequence=None "
    "provisional=False hold_s=0.0 depart_at=None proposal_s=None calibrated_s=None reserve=False "
    "forward_headway_s=None backward_headway_s=None forward_target_s=None backward_target_s=None "
    "detail=None neutral_embedding=False repeat=False shadow_hold_s=None shadow_reason=None "
    "followed=None reported=None",
    "Situation": "forward_headway_s backward_headway_s forward_target_s backward_target_s load "
    "capacity arrival_rate day_fraction route_id=None direction_id=None stop_id=None "
    "vehicle_id=None waiting=None lateness_s=None downstream_rate=None useful_forward_s=None "
    "useful_backward_s=None dwell_s=None system_waiting=None system_aboard=None",
    "StopEvent": "type time vehicle_id trip_id=None route_id=None direction_id=None "
    "start_time=None stop_id=None stop_sequence=None load=None waiting=None service_date=None "
    "event_id=None system_waiting=None system_aboard=None",
    "import_gtfs": "path routes=() strict=True",
    "load_network": "name_or_path",
}
DOCUMENTED_CALLS = {
    "sumo_bridge.episode:run_day": "day advise cars=0 launch=None",
    "training.audit.calibration:calibrate": "staged calibration",
    "training.audit.calibration:read_calibration": "path",
    "training.hindsight:search_holds": "day rule",
    "training.simulator.environment:HoldingEnv": "scenario conditions=None",
    "training.simulator.simulation:Simulation": "staged spacing=False",
    "training.simulator.simulation:Simulation.ask": "self hold_s=0.0",
    "training.simulator.simulation:Simulation.run_actor": "self weights transforms "
    "embeddings=None max_hold_s=60.0",
    "training.simulator.simulation:Simulation.run_feed": "self advise",
    "training.simulator.simulation:Simulation.run_rule": "self rule",
    "training.simulator.simulation:Simulation.what_if": "self hold_s rule",
    "training.simulator.stage:set_stage": "scenario",
    "training.simulator.stage:stage_day": "stage day whole_seconds=False",
    "unbunch.bundle.store:write_bundle": "folder onnx_bytes name features transforms max_hold_s "
    "training batch=None basis=None",
    "unbunch.client:ServiceClient": "url simulation_id=None timeout_s=30.0 key=None patience_s=0.0",
    "unbunch.client:ServiceClient.handle": "self events",
    "unbunch.core.transforms:Transforms": "floor_share=0.125 balance_cap_s=60.0 "
    "cutoff_fraction=0.75 reserve_s=60.0 reserve_from=0.15 parent_reserve_s=20.0 "
    "parent_reserve_from=0.5 reserve_until=0.75 reserve_load_share=0.25 count_scheduled=False",
    "unbunch.gtfs:import_gtfs": "path routes=() strict=True",
    "unbunch.launch:running_service": "network model='general' clock='events' timeout_s=120.0 "
    "embeddings=None options=()",
    "unbunch.network.model:Network": "name timezone stops routes patterns timings calendars trips "
    "transfers=() operations= holding= study=None service_date=None",
    "unbunch.network.model:Operations": "door_s=4.0 board_s=3.0 alight_s=1.5 min_dwell_s=4.0 "
    "run_cv=0.25 run_correlation=0.3 traffic_share=0.2 dispatch_sd_s=60.0 missed_trip_share=0.01 "
    "min_layover_s=60.0 transfer_share=0.1",
    "unbunch.network.store:load_network": "name_or_path",
    "unbunch.network.store:save_network": "network path",
    "unbunch.results.comparison:Comparison.pair": "self model against",
    "unbunch.results.comparison:compare": "results groups=None",
    "unbunch.results.measures:measure": "scenario trace",
    "unbunch.scenarios.day:draw_day": "scenario seed conditions=None missed=None",
    "unbunch.scenarios.scenario:Conditions": "demand=1.0 drained=False compliance=1.0 events= "
    "event_loss=0.0 event_delay_s=0.0 loads=True",
    "unbunch.scenarios.scenario:prepare_scenario": "network",
}
"""What the manual has named outside `unbunch.__all__`. A bare `name=` may have any default."""
ATTRIBUTES = {
    "sumo_bridge.episode:SumoRun": "trace teleports unanswered",
    "training.simulator.environment:HoldingEnv": "reset step",
    "training.simulator.simulation:Simulation": "trace",
    "unbunch.client:ServiceClient": "__enter__ __exit__",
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
WORDS = {
    "Status": "advised skipped rejected",
    "Reason": "policy reserve fallback max_hold infrequent max_stop_hold max_trip_hold "
    "max_lateness min_layover last_stop not_control_stop stale out_of_order outside_hours paused "
    "shadow trip_cancelled vehicle_out unknown_trip unknown_route unknown_stop ambiguous_stop "
    "time_far_from_clock fleet_full",
}

FEED = "--compliance --events --event-loss --event-delay --no-loads"
RUNS = "--out --blocks --workers"
EXPORT = "--state --out --from --until --simulation"
COMMANDS = {
    "audit": f"{RUNS} --model --first-seed --calibration-days --demand --drained --cache",
    "collect": f"{RUNS} --simulator --demand",
    "demo": "--scenario --model --seed --out --watch --speed",
    "diagnose": "--out --route --bunched-share --bunched-s --gap-headways --gap-over-s "
    "--absent-trips --dates --exclude-dates --column --stop-averages --local-times --simulation",
    "evaluate": f"{RUNS} {FEED} --simulator --model --embeddings --first-seed --trial --demand "
    "--drained --calibration --cache",
    "fit": f"{RUNS} {FEED} --visits --column --route --date --boardings --embeddings "
    "--control-stop --max-hold --wait-weight --simulator --first-seed --effort --cache",
    "journal commands": "--state --out",
    "journal decisions": EXPORT,
    "journal visits": EXPORT,
    "network calibrate": "--out --column",
    "network import": "--out --route --strict",
    "replay": "--url --events --no-loads --key",
    "serve": "--network --model --embeddings --host --port --clock --state --retain-days --limits "
    "--shadow --keys --allow-anonymous --gtfs-rt --gtfs-rt-header --gtfs-rt-interval --access-log "
    "--gtfs-rt-trips",
    "stops embed": "--out --attributes --visits --language-model --basis --embedder",
    "stops vocabulary": "--out --embedder",
    "sumo build": "--out --seed --cars --demand --drained",
    "sumo import": "--out",
    "sumo run": f"{FEED} --out --url --key --model --embeddings --seed --cars --gui --traci --wait "
    "--timeout --demand --drained",
    "train dqn": "--out --inputs --embeddings --days --seed --warm-start",
    "train general": "--out --generations --embedding-generations --networks --seed --warm-start",
    "train h2o": "--dataset --out --preset --seed --seeds --online-only --calibration --workers",
    "tune": f"{RUNS} {FEED} --simulator --rule --candidates --sumo-days --demand --drained "
    "--calibration --cache",
}

ROUTES = {
    "post /v1/events": "",
    "post /v1/decisions": "",
    "post /v1/commands": "",
    "post /v1/reload": "",
    "get /v1/commands": "simulation_id",
    "get /v1/advice": "vehicle_id simulation_id",
    "get /v1/advice/stream": "route_id vehicle_id simulation_id",
    "get /v1/routes": "simulation_id",
    "get /v1/ladder": "route_id simulation_id",
    "get /v1/vehicle": "vehicle_id simulation_id",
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
    "backward_target_s model detail"
)
METRICS = {
    "counter": "commands_total decisions_total fallbacks_total feed_polls_total feed_reports_total "
    "holds_checked_total journal_failures_total neutral_embeddings_total repeated_events_total "
    "reserve_activations_total",
    "gauge": "buses_tracked calendar_end_timestamp_seconds feed_timestamp_seconds headway_cv info "
    "journal_up last_event_timestamp_seconds paused simulations trips_scheduled",
    "histogram": "event_lag_seconds hold_seconds request_duration_seconds",
}
"""Each is served with `unbunch_` before it."""


def assert_keeps_parameters(call, promised):
    parameters = inspect.signature(call).parameters.values()
    now = [str(each.replace(annotation=each.empty)) for each in parameters]
    assert len(now) >= len(promised)
    for found, wanted in zip(now, promised, strict=False):
        assert found.startswith(wanted) if wanted.endswith("=") else found == wanted
    assert all("=" in each for each in now[len(promised) :])


def test_the_package_exports_its_names():
    errors = [f"{kind}Error" for kind in ERRORS.split()]
    names = {name.partition(".")[0] for name in CALLS} | {*WORDS, *errors, "UnbunchError"}
    assert names <= set(unbunch.__all__)
    assert all(issubclass(getattr(unbunch, name), unbunch.UnbunchError) for name in errors)
    for name, words in WORDS.items():
        assert set(words.split()) <= set(getattr(unbunch, name))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_keeps_its_parameters_and_any_new_one_is_optional(name):
    assert_keeps_parameters(attrgetter(name)(unbunch), CALLS[name].split())


@pytest.mark.parametrize("name", DOCUMENTED_CALLS)
def test_a_documented_call_keeps_its_import_path_and_its_parameters(name):
    assert_keeps_parameters(resolve_name(name), DOCUMENTED_CALLS[name].split())


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_a_documented_class_keeps_its_attributes(name):
    kind = resolve_name(name)
    assert set(ATTRIBUTES[name].split()) <= {*dir(kind), *inspect.get_annotations(kind)}


def test_a_controller_has_a_hook_for_observations():
    assert unbunch.Controller("campus-a", "none").on_observation is None


def test_a_bundle_may_still_name_every_input():
    assert set(BUNDLE_INPUTS.split()) <= set(resolve_name("unbunch.bundle.inputs:INPUTS"))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_flags(name):
    first, *rest = name.split()
    command = typer.main.get_command(entry_points(group="unbunch.commands")[first].load())
    for word in rest:
        _, command, _ = command.resolve_command(command.context_class(command), [word])
    assert set(COMMANDS[name].split()) <= {flag for each in command.params for flag in each.opts}


def test_the_service_keeps_its_routes_and_the_fields_of_its_answers():
    event = {"type": "ready", "time": 1.8e9, "vehicle_id": "1", "trip_id": "lap", "stop_id": "a2"}
    with running_service("campus-a", "none") as url, httpx2.Client(base_url=url) as http:
        paths = http.get("/openapi.json").json()["paths"]
        (answer,) = http.post("/v1/events", json={"events": [event]}).json()["decisions"]
        assert all(http.get(page).status_code == 200 for page in PAGES.split())
    assert set(ANSWER.split()) <= set(answer)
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
    options = [f"--gtfs-rt={empty_feed_url}"]
    with running_service("campus-a", "none", clock="wall", options=options) as url:
        text = httpx2.get(f"{url}/metrics").text
    promised = {(name, kind) for kind, names in METRICS.items() for name in names.split()}
    assert promised <= set(re.findall(r"^# TYPE unbunch_(\w+) (\w+)$", text, re.MULTILINE))
