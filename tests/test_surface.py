"""What users have been given must still exist. Add to these lists, and take nothing away."""

import inspect
from importlib.metadata import entry_points
from operator import attrgetter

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
    "import_gtfs": "path routes=()",
    "load_network": "name_or_path",
}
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
    "evaluate": f"{RUNS} {FEED} --simulator --model --embeddings --first-seed --trial --demand "
    "--drained --calibration --cache",
    "fit": f"{RUNS} {FEED} --visits --column --route --date --boardings --embeddings "
    "--control-stop --max-hold --wait-weight --simulator --first-seed --effort --cache",
    "journal commands": "--state --out",
    "journal decisions": EXPORT,
    "journal visits": EXPORT,
    "network calibrate": "--out --column",
    "network import": "--out --route",
    "replay": "--url --events --no-loads --key",
    "serve": "--network --model --embeddings --host --port --clock --state --retain-days --limits "
    "--shadow --keys --allow-anonymous --gtfs-rt --gtfs-rt-header --gtfs-rt-interval --access-log",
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


def test_the_package_exports_its_names():
    errors = [f"{kind}Error" for kind in ERRORS.split()]
    names = {name.partition(".")[0] for name in CALLS} | {*WORDS, *errors, "UnbunchError"}
    assert names <= set(unbunch.__all__)
    assert all(issubclass(getattr(unbunch, name), unbunch.UnbunchError) for name in errors)
    for name, words in WORDS.items():
        assert set(words.split()) <= set(getattr(unbunch, name))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_keeps_its_parameters_and_any_new_one_is_optional(name):
    parameters = inspect.signature(attrgetter(name)(unbunch)).parameters.values()
    now = [str(each.replace(annotation=each.empty)) for each in parameters]
    promised = CALLS[name].split()
    assert now[: len(promised)] == promised
    assert all("=" in each for each in now[len(promised) :])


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
