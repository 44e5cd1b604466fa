"""Other people's scenarios in real SUMO."""

import shutil

import pytest

from benchmarks.sumo_crosscheck import HoldLog, tripinfo_total_s
from sumo_bridge.cli import live_service
from sumo_bridge.driving.session import Launch
from sumo_bridge.episode import run_config
from sumo_bridge.reading.importer import import_sumo
from tests.sumo_bridge.street import BUSES, block, write_ring, write_street
from unbunch import Controller
from unbunch.errors import SumoError
from unbunch.launch import running_service
from unbunch.network.store import save_network
from unbunch.results.measures import measure
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import prepare_scenario

HOLDER = "daganzo:slack_s=25"
PEOPLE = """
<person id="walker" depart="0"><walk edges="main" arrivalPos="900"/></person>
<person id="changer" depart="0"><walk edges="main" busStop="A"/><ride busStop="B" lines="ANY"/>
  <walk edges="main" busStop="C"/><ride busStop="D" lines="ANY"/></person>
<person id="at_once" depart="5" departPos="90"><ride from="main" busStop="C" lines="ANY"/></person>
<person id="too_late" depart="1700"><stop busStop="B" duration="0"/>
  <ride busStop="D" lines="ANY"/></person>
"""


def run_checked(config, advise, tmp_path):
    """The run, its measures, each hold's error, and tripinfo's total less the ledger's."""
    scenario = prepare_scenario(import_sumo(config))
    stops, trips, log = tmp_path / "s.xml", tmp_path / "t.xml", HoldLog(advise)
    options = [f"--stop-output={stops}", f"--tripinfo-output={trips}"]
    launch = Launch([*options, "--tripinfo-output.write-unfinished"])
    ran = run_config(config, draw_day(scenario, 1), log, launch=launch)
    errors_s = log.errors_s(scenario, [stop.id for stop in scenario.network.stops], stops)
    ledger, end_s = ran.trace.ledger, scenario.end_s
    gap_s = tripinfo_total_s(trips, end_s) - ledger.waiting_s(end_s) - ledger.riding_s(end_s)
    return ran, measure(scenario, ran.trace), errors_s, gap_s


@pytest.mark.parametrize("step_s", [1, 0.5])
def test_buses_with_no_line_and_no_riders_are_held(tmp_path, step_s):
    config = write_street(tmp_path, options=f'<step-length value="{step_s}"/>')
    advise = Controller(import_sumo(config), HOLDER).handle
    _, measures, errors_s, _ = run_checked(config, advise, tmp_path)
    assert (measures.riders, measures.decisions, measures.y_s) == (0, 18, 0)
    assert len(errors_s) >= 12
    assert errors_s.max() <= 1


def test_riders_are_counted_and_walkers_are_not(tmp_path):
    config = write_street(tmp_path, BUSES + PEOPLE, '<end value="2000"/>')
    advise = Controller(import_sumo(config), HOLDER).handle
    ran, measures, _, gap_s = run_checked(config, advise, tmp_path)
    assert (measures.riders, measures.unfinished, len(ran.trace.ledger.first)) == (3, 1, 4)
    assert gap_s == 0


def test_steps_longer_than_a_second_are_refused(tmp_path):
    config = write_street(tmp_path, options='<step-length value="2"/>')
    with pytest.raises(SumoError, match="steps of 2 s"):
        run_config(config, draw_day(prepare_scenario(import_sumo(config)), 1), None)


def test_bologna_is_held_by_a_live_service(shared_data, tmp_path):
    """Its first seven minutes. `benchmarks/bridge_agreement.py` runs the whole."""
    folder = shutil.copytree(shared_data / "bologna", tmp_path / "b", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    config = folder / "run.sumocfg"
    assert len(import_sumo(config).trips) == 148
    config.write_text(config.read_text().replace("<input>", '<end value="420"/><input>'))
    network = import_sumo(config)
    save_network(network, tmp_path / "network.json")
    unguarded = ["--limits=published"]  # In so short a day, most buses are their line's last.
    with (
        running_service(tmp_path / "network.json", HOLDER, options=unguarded) as url,
        live_service(url, network, 30, 30) as (_, advise),
    ):
        ran, measures, errors_s, gap_s = run_checked(config, advise, tmp_path)
    assert ran.unanswered == 0
    assert measures.riders > 20
    assert len(errors_s) >= 5
    assert errors_s.max() <= 1
    assert gap_s == 0


def test_a_vehicle_is_advised_on_every_trip_of_its_block(tmp_path):
    routes = block("a", 100, ["t1", "t3"]) + block("b", 300, ["t2", "t4"])
    network = import_sumo(config := write_ring(tmp_path, routes))
    controller, readies = Controller(network, "schedule:gain=0,slack_s=15"), []

    def advise(events):
        readies.extend(event.trip_id for event in events if event.type == "ready")
        return controller.handle(events)

    ran = run_config(config, draw_day(prepare_scenario(network), 1), advise)
    assert sorted(readies) == sorted(["t1", "t2", "t3", "t4"] * 3)
    assert (ran.shortfall.causes, ran.unanswered) == ((), 0)
    assert ran.trace.hold_s[8:11].tolist() == [15, 15, 15]
