"""What people do in their own SUMO scenarios, checked against SUMO's record of each stop."""

import json
import math
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
import sumolib

from benchmarks.sumo_crosscheck import tripinfo_total_s
from sumo_bridge.driving.session import Launch
from sumo_bridge.episode import run_config
from sumo_bridge.reading.importer import import_sumo
from unbunch import Controller
from unbunch.cli import main
from unbunch.results.measures import measure
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import prepare_scenario

HOLDER, END_S = "daganzo:slack_s=25", 1800


def calls(*stops, more=""):
    return "".join(f'<stop busStop="b{stop}" duration="10" {more}/>' for stop in stops)


def flow(end_s=500, route="r"):
    return (
        f'<flow id="f" type="bus" route="{route}" line="1" begin="0" end="{end_s}" period="120"/>'
    )


ROUTE = f'<route id="r" edges="e0 e1 e2 e3">{calls(0, 1, 2, 3)}</route>'
SHORT_CUT = f'<route id="cut" edges="e0 x e3">{calls("x", 3)}</route>'
VEHICLES = "".join(f'<vehicle id="v{n}" type="bus" route="r" depart="{90 * n}"/>' for n in range(6))


def rerouter(action, begin_s=350):
    interval = f'<interval begin="{begin_s}" end="470">{action}</interval>'
    return f'<rerouter id="rr" edges="e0">{interval}</rerouter>'


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """One-way edges e0 to e3 round part of a ring, a slow short cut x past e1 and e2, and `far`."""
    folder = tmp_path_factory.mktemp("net")
    nodes = "".join(
        f'<node id="n{i}" x="{500 * math.cos(i * 0.9):.1f}" y="{500 * math.sin(i * 0.9):.1f}"/>'
        for i in range(7)
    )
    ends = {"x": (1, 3), "far": (5, 6)} | {f"e{i}": (i, i + 1) for i in range(4)}
    edges = "".join(
        f'<edge id="{name}" from="n{a}" to="n{b}" numLanes="2" speed="{7 if name == "x" else 14}"/>'
        for name, (a, b) in ends.items()
    )
    (folder / "n.xml").write_text(f"<nodes>{nodes}</nodes>")
    (folder / "e.xml").write_text(f"<edges>{edges}</edges>")
    command = [sumolib.checkBinary("netconvert"), "-n", "n.xml", "-e", "e.xml", "-o", "net.xml"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "net.xml"


@pytest.fixture
def scenario(net, tmp_path):
    def write(routes, settings="", additional="", files="r.xml"):
        stops = "".join(
            f'<busStop id="b{edge.removeprefix("e")}" lane="{edge}_0" startPos="200" endPos="260"/>'
            for edge in ("e0", "e1", "e2", "e3", "x", "far")
        )
        texts = {
            "a.xml": f'<additional><vType id="bus" vClass="bus"/>{stops}{additional}</additional>',
            "r.xml": f"<routes>{routes}</routes>",
            "no more.xml": "<routes/>",
            "run.sumocfg": f'<configuration><net-file value="{net}"/><route-files value="{files}"/>'
            f'<additional-files value="a.xml"/><stop-output value="stops.xml"/>{settings}'
            f'<end value="{END_S}"/></configuration>',
        }
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        return tmp_path / "run.sumocfg"

    return write


def play(config, *options):
    network, trips = import_sumo(config), config.with_name("trips.xml")
    prepared = prepare_scenario(network)
    launch = Launch([f"--tripinfo-output={trips}", "--tripinfo-output.write-unfinished", *options])
    advise = Controller(network, HOLDER).handle
    ran = run_config(config, draw_day(prepared, 1), advise, launch=launch)
    stops = ElementTree.parse(config.with_name("stops.xml")).iter("stopinfo")
    return network, ran, measure(prepared, ran.trace), Counter(stop.get("id") for stop in stops)


JUMP = calls(0) + calls(1, more='jump="60"') + calls("far")
SCENARIOS = {
    "a flow from before the begin": (ROUTE + flow(1100), '<begin value="610"/>'),
    "a flow, doubled": (ROUTE + flow(), '<scale value="2"/>'),
    "vehicles, half as many again": (ROUTE + VEHICLES, '<scale value="1.5"/>'),
    "vehicles, halved": (ROUTE + VEHICLES, '<scale value="0.5"/>'),
    "a scaled type": (
        '<vType id="big" vClass="bus" scale="2"/>' + ROUTE + flow().replace('"bus"', '"big"'),
    ),
    "a jump": (f'<route id="r" edges="e0 e1 far">{JUMP}</route>' + flow(),),
    "a jump, scaled": (
        f'<route id="r" edges="e0 e1 far">{JUMP}</route>' + flow(),
        '<scale value="2"/>',
    ),
    "a choice of routes": (
        ROUTE + SHORT_CUT + '<routeDistribution id="d" routes="r cut"/>' + flow(900, "d"),
    ),
    "another route": (ROUTE + flow(), "", SHORT_CUT + rerouter('<routeProbReroute id="cut"/>')),
    "a closed road": (
        f'<route id="r" edges="e0 e1 e2 e3">{calls(0, 3)}</route>' + flow(),
        "",
        rerouter('<closingReroute id="e1"/>'),
    ),
    "spaces in a file list": (ROUTE + flow(), "", "", " r.xml , no more.xml,no%20more.xml"),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_stop_that_a_bus_makes_but_its_last_gets_a_decision(scenario, name):
    network, ran, measures, made = play(scenario(*SCENARIOS[name]))
    assert {trip.id for trip in network.trips} == set(made)
    assert measures.decisions == made.total() - len(made) > 0
    assert ran.shortfall.causes == ()


def test_a_flow_from_before_the_begin_keeps_its_times(scenario):
    whole, late = (
        import_sumo(scenario(ROUTE + flow(), f'<begin value="{begin_s}"/>')) for begin_s in (0, 240)
    )
    assert [(t.id, t.start_s) for t in late.trips] == [
        (f"f.{n}", trip.start_s) for n, trip in enumerate(whole.trips[2:])
    ]


def test_a_jump_takes_its_own_time(scenario):
    (timing,) = import_sumo(scenario(*SCENARIOS["a jump"])).timings
    assert timing.arrival_s[2] - timing.departure_s[1] == round(60 + 260 / (0.6 * 14))


def test_an_import_that_needs_a_trial_run_writes_nothing_beside_the_scenario(scenario, tmp_path):
    loop = '<inductionLoop id="l" lane="e0_0" pos="1" period="60" file="loop.xml"/>'
    config = scenario(ROUTE + flow(), '<scale value="2"/>', loop)
    before = set(tmp_path.iterdir())
    import_sumo(config)
    assert set(tmp_path.iterdir()) == before


def test_a_bus_that_a_hold_sends_onto_another_route_is_named(scenario):
    """With no hold, f.1 has left the rerouter's edge before it opens."""
    other_route = SHORT_CUT + rerouter('<routeProbReroute id="cut"/>', begin_s=200)
    _, ran, measures, made = play(scenario(ROUTE + flow(), "", other_route))
    assert measures.decisions < made.total() - len(made)
    (cause,) = ran.shortfall.causes
    assert "(f.1" in cause
    assert "went unadvised: made a stop that its trip in the network does not have" in cause


def person(name, origin, target, depart_s):
    plan = f'<stop busStop="b{origin}" duration="0"/><ride busStop="b{target}" lines="ANY"/>'
    return f'<person id="{name}" depart="{depart_s}">{plan}</person>'


def test_buses_that_the_network_lacks_are_named_and_their_riders_still_count(scenario, tmp_path):
    riders = "".join(person(f"p{n}", n % 3, 3, 40 * n) for n in range(10))
    _, ran, measures, made = play(
        scenario(riders + ROUTE + flow(), '<route-steps value="0"/>'), "--scale=2"
    )
    ledger = ran.trace.ledger
    assert (len(made), ran.shortfall.unadvised_buses, measures.riders) == (9, 4, 20)
    assert "4 buses (f.5, f.6, f.7, f.8) went unadvised: not in the net" in ran.shortfall.causes[0]
    total_s = ledger.waiting_s(END_S) + ledger.riding_s(END_S)
    assert total_s == tripinfo_total_s(tmp_path / "trips.xml", END_S)


def test_a_rider_who_is_created_aboard_has_no_wait(scenario):
    rider = '<person id="p" depart="triggered"><ride from="e0" busStop="b2" lines="v1"/></person>'
    _, _, measures, _ = play(scenario(ROUTE + VEHICLES + rider, '<route-steps value="0"/>'))
    assert (measures.riders, measures.unfinished, measures.wait_s) == (1, 0, 0)


def run(config, capsys, *options):
    out = config.with_name("episode.json")
    with pytest.raises(SystemExit) as ended:
        main(["sumo", "run", str(config), "--model", HOLDER, "--out", str(out), *options])
    return ended.value.code, json.loads(out.read_text()), capsys.readouterr().err


def test_the_run_says_how_many_buses_and_riders_it_missed_and_why(scenario, capsys):
    others = f"""<vehicle id="lone" type="bus" depart="0"><route edges="e0"/>{calls(0)}</vehicle>
    <vehicle id="kerb" type="bus" depart="0"><route edges="e1"/>
      <stop lane="e1_0" endPos="99" duration="9"/></vehicle>
    <vehicle id="car" depart="triggered"><route edges="e2"/></vehicle>
    <person id="driver" depart="0"><ride from="e2" to="e2" lines="car"/></person>"""
    code, result, said = run(scenario(ROUTE + flow() + others), capsys)
    assert (code, result["unadvised_buses"], result["uncounted_riders"]) == (0, 2, 1)
    assert "1 bus (lone) went unadvised: not in the network" in said
    assert "1 bus (kerb) went unadvised: stopped where there is no busStop" in said
    assert "1 rider (driver) went uncounted: rode in a vehicle that is no bus" in said
    assert said == "".join(f"Warning: {caution}\n" for caution in result["cautions"])


def test_a_run_in_which_no_bus_could_be_advised_fails(scenario, capsys):
    brief = ROUTE.replace('duration="10"', 'duration="0.1"')
    code, result, said = run(scenario(brief + flow(), '<step-length value="0.1"/>'), capsys)
    assert (code, result["holds"], result["unadvised_buses"]) == (1, 0, 5)
    assert "too soon to be held" in said
    assert "does not measure the model" in said


def test_a_run_with_no_hold_says_that_it_had_no_control(scenario, capsys):
    _, _, said = run(scenario(ROUTE + flow()), capsys, "--compliance=0")
    assert "no bus was held, so these are the figures of a day with no control" in said
