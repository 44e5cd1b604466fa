from dataclasses import fields, replace
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest

from tests.networks import (
    START_S,
    corridor_network,
    hub_network,
    line_network,
    loop_network,
    network_of,
    pattern,
    pulse_network,
    trips_of,
    two_way_network,
)
from training.general.distribution import draw_network
from training.general.weights import read_weights
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day, thinned
from unbunch.bundle.inputs import INPUTS
from unbunch.bundle.store import read_bundle
from unbunch.control.controller import Controller
from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.observation import Observation
from unbunch.core.rules import DEFAULT_RULES
from unbunch.dispatch.limits_file import BUILT_IN
from unbunch.network.model import Operations, Route
from unbunch.results.measures import measure
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.riders import NO_LEG, Riders
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions, prepare_scenario

NONE, WELFARE = DEFAULT_RULES["none"], DEFAULT_RULES["welfare"]
CLOCKWORK = Operations(4, 3, 2, 4, run_cv=0, dispatch_sd_s=0, missed_trip_share=0)


def staged(network, seed=0, rules=None, **conditions):
    scenario = prepare_scenario(network, rules)
    return stage_day(set_stage(scenario), draw_day(scenario, seed, Conditions(**conditions)))


def by_hand(network, journeys, **conditions):
    """Links take 60 s. A journey is (seconds after 08:00, origin, destination[, final stop])."""
    scenario = prepare_scenario(replace(network, operations=CLOCKWORK))
    day = draw_day(scenario, 0, Conditions(events=("ready",), **conditions))
    legs = [(START_S + at_s, a, b) for at_s, a, b, *_ in journeys]
    next_leg = [NO_LEG] * len(legs)
    for rider, (_, _, change, *final) in enumerate(journeys):
        if final:
            next_leg[rider] = len(legs)
            legs.append((np.inf, change, final[0]))
            next_leg.append(NO_LEG)
    start_s, origin, destination = (np.array(column) for column in zip(*legs, strict=True))
    zeros = np.zeros(len(legs), int)
    riders = Riders(len(journeys), origin, destination, start_s, np.array(next_leg), zeros, zeros)
    run_s = np.where(day.disturbances.run_s > 0, 60.0, 0.0)
    day = replace(day, riders=riders, disturbances=replace(day.disturbances, run_s=run_s))
    return Simulation(stage_day(set_stage(scenario), day))


def hold(simulation, *holds_s):
    """Give these holds in turn, and then none."""
    holds_s = iter((0.0, *holds_s))
    while simulation.ask(next(holds_s, 0.0)):
        pass
    return simulation


def times(simulation):
    ledger = simulation.ledger
    return [
        tuple(time_s - START_S for time_s in leg)
        for leg in zip(ledger.start_s, ledger.board_s, ledger.alight_s, strict=True)
    ]


def test_the_ledger_matches_a_day_worked_out_by_hand():
    # S0: doors open at 4, A boards, and the bus leaves at 7. S1: it arrives at 67, B boards at 71,
    # and it is ready at 74. Held 30 s, it takes C at 90, leaves at 104 and is at S2 at 164.
    day = by_hand(line_network(3, 2), [(-100, 0, 2), (20, 1, 2), (90, 1, 2)])
    simulation = hold(day, 0, 30)
    assert times(simulation) == [(-100, 4, 164), (20, 71, 164), (90, 90, 164)]
    waiting_s, riding_s = 104 + 51 + 0, 160 + 93 + 74
    assert simulation.y_s == pytest.approx((2 * waiting_s + riding_s) / 3)


def test_without_the_hold_the_late_rider_waits_for_the_next_bus():
    day = by_hand(line_network(3, 2), [(-100, 0, 2), (20, 1, 2), (90, 1, 2)])
    assert times(hold(day)) == [(-100, 4, 134), (20, 71, 134), (90, 368, 431)]


def test_a_driver_who_does_not_comply_leaves_at_once():
    day = by_hand(line_network(3, 2), [(20, 1, 2)], compliance=0)
    assert times(hold(day, 60, 60)) == [(20, 68, 131)]


def test_a_full_bus_leaves_the_latest_comer_behind():
    network = replace(line_network(3, 2), routes=(Route("R", "R", capacity=2),))
    day = by_hand(network, [(-30, 0, 2), (-20, 0, 2), (-10, 0, 2)])
    assert [board_s for _, board_s, _ in times(hold(day))] == [4, 7, 304]


def test_a_rider_takes_the_first_bus_that_serves_the_destination():
    trips = trips_of(0, 2) + trips_of(1, 2, "Q", START_S + 100)
    network = network_of([pattern([0, 1, 2]), pattern([0, 1, 3], route=1)], trips, ("R", "Q"))
    day = by_hand(network, [(10, 0, 1), (20, 0, 2)])
    assert [board_s for _, board_s, _ in times(hold(day))] == [104, 304]


def test_a_transfer_is_released_only_once_the_rider_has_alighted():
    trips = trips_of(0, 2) + trips_of(1, 2, "Q", START_S + 80)
    network = network_of([pattern([0, 1]), pattern([1, 2], route=1)], trips, ("R", "Q"))
    assert times(hold(by_hand(network, [(-10, 0, 1, 2)]))) == [(-10, 4, 67), (67, 84, 147)]
    assert times(hold(by_hand(network, [(-10, 0, 1, 2)]), 60))[1] == (127, 384, 447)


@pytest.mark.parametrize("kind", EVENT_TYPES)
def test_a_rider_makes_a_timed_transfer_off_a_late_feeder(kind):
    # The feeder starts 200 s late, and comes in about 100 s after the onward bus is due out.
    network = replace(hub_network(trips=2, position=2), operations=CLOCKWORK)
    day = by_hand(network, [(-10, 0, 5, 10)]).staged.day
    late = replace(day.disturbances, dispatch_s=np.array([200.0, 0, 0, 0]))
    reported = np.broadcast_to(np.equal(EVENT_TYPES, kind), day.reported.shape)
    late_day = stage_day(
        set_stage(day.scenario), replace(day, disturbances=late, reported=reported)
    )
    unadvised, advised = Simulation(late_day).run_rule(NONE), hold(Simulation(late_day))
    (_, (came_s, next_bus_s, _)), (_, (_, boarded_s, _)) = times(unadvised), times(advised)
    assert (boarded_s, next_bus_s // 3600) == (came_s, 1)
    missed = [measure(day.scenario, each.trace).missed_connections for each in (unadvised, advised)]
    assert missed == [1, 0]


def test_a_rider_stays_aboard_past_the_start_of_a_loop():
    ((_, board_s, alight_s),) = times(hold(by_hand(loop_network(), [(0, 14, 1)])))
    assert (board_s, alight_s) == (14 * 64 + 4, 14 * 64 + 7 + 64 + 60)


def test_a_late_arrival_delays_the_next_trip_of_its_block():
    network = two_way_network(stops=3, trips=2, layover_s=180)
    second_trip = 6
    simulation = hold(by_hand(network, [(0, 0, 1)]), 60, 60)
    timetable = simulation.staged.day.scenario.timetable
    assert timetable.departure_s[second_trip] == START_S + 300
    # 7 + 60 held + 60 + 6 at S1 + 60 held + 60, then the least layover of 60 and the doors' 4.
    assert simulation.trace.departure_s[second_trip] == START_S + 317


def test_a_missed_trip_visits_no_stop():
    day = staged(line_network(operations=Operations(missed_trip_share=0.5)))
    trace, missed = Simulation(day).run_rule(NONE).trace, day.day.disturbances.missed
    assert missed.any()
    assert np.array_equal(np.isnan(trace.arrival_s), missed[day.day.scenario.timetable.run])


def test_one_seed_gives_every_policy_the_same_riders_and_run_times():
    free, held = (
        Simulation(staged(line_network(), seed=3)).run_rule(rule).trace for rule in (NONE, WELFARE)
    )
    assert np.nansum(held.hold_s) > 0 == np.nansum(free.hold_s)
    assert np.array_equal(free.ledger.start_s, held.ledger.start_s)
    links_s = [trace.arrival_s[1:] - trace.departure_s[:-1] for trace in (free, held)]
    np.testing.assert_allclose(*links_s, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_with_drained_demand_nearly_every_rider_finishes(seed):
    day = staged(draw_network(seed), seed, drained=True, demand=0.7)
    assert measure(day.stage.scenario, Simulation(day).run_rule(NONE).trace).completion > 0.995


NETWORKS = {
    "blocks": two_way_network,
    "loop": loop_network,
    "corridor": corridor_network,
    "timed transfers": pulse_network,
    "drawn": lambda: draw_network(35),
}
"""A feed hands over an instant's events together. So a bus that one of them releases is heard after
the others, where the compiled loop may hear it between them. These days have no such tie."""
FEEDS = [
    *({"events": (kind,)} for kind in EVENT_TYPES),
    {},
    {"loads": False, "event_loss": 0.15, "event_delay_s": 30, "compliance": 0.7},
    {"reporting": 0.75},
]
HALF_BLIND = {"reporting": 0.5}
"""Holds are then cut to a fifth, and under `street` none would reach `min_hold_s`."""


fields_of = attrgetter(*(field.name for field in fields(Observation)))


def comparable(observations, origin_s):
    """The service has a clock of its own, and its own numbers for the runs."""
    rows = []
    for obs in observations:
        times = {"ready_s": obs.ready_s - origin_s, "now_s": obs.now_s - origin_s}
        found = {"leader": obs.leader >= 0, "follower": obs.follower >= 0}
        rows.append(fields_of(replace(obs, **found, **times)))
    return rows


STREET = BUILT_IN["street"]
LIMITS = """[defaults]
max_stop_hold_s = 40
max_trip_hold_s = 70
max_lateness_s = 150
min_layover_s = 200
hours = ["06:20-08:40"]
"""


def cases():
    """Each network meets each feed. Each feed meets both sets of rules, on alternate networks."""
    for n, shape in enumerate(NETWORKS):
        for m, feed in enumerate(FEEDS):
            yield shape, feed, STREET if (n + m) % 2 else "[defaults]"
        yield shape, HALF_BLIND, "[defaults]"
        yield shape, {}, LIMITS


@pytest.mark.parametrize(
    ("shape", "feed", "limits"),
    list(cases()),
    ids=lambda value: {LIMITS: "limits", STREET: "street"}.get(str(value), str(value)),
)
def test_its_events_give_the_controller_the_same_observations_and_holds(
    shape, feed, limits, tmp_path
):
    network, bundle = NETWORKS[shape](), read_bundle("general")
    (tmp_path / "limits.toml").write_text(limits)
    controller, served, holds_s = (
        Controller(network, "general:raw", limits=tmp_path / "limits.toml"),
        [],
        [],
    )
    day = staged(network, 1, controller.limits, **feed)
    policy = controller.policy

    def answer(questions, counts):
        answers = policy.answer(questions, counts)
        served.extend(obs for obs, _ in questions)
        holds_s.extend(each.advice.proposal_s for each in answers)
        return answers

    controller.policy = SimpleNamespace(label="spy", joint=False, answer=answer)
    Simulation(day).run_feed(lambda events: [controller.handle([event])[0] for event in events])
    if "reporting" in feed:
        assert min(obs.trust for obs in served) < 1
    paused, compiled = Simulation(day), []
    for hold_s in (0.0, *holds_s):
        compiled.append(paused.ask(hold_s))
    assert compiled.pop() is None
    origin_s = day.stage.scenario.timetable.day_start_s
    np.testing.assert_allclose(comparable(served, origin_s), comparable(compiled, 0.0), atol=1e-3)
    fed = Simulation(day).run_feed(Controller(network, limits=controller.limits).handle).trace
    manifest = bundle.manifest
    actor = (
        read_weights(bundle),
        manifest.transforms,
        None,
        manifest.max_hold_s,
        manifest.max_early_s,
    )
    own = Simulation(day).run_actor(*actor).trace
    assert np.nansum(abs(own.hold_s)) > 0
    np.testing.assert_allclose(fed.hold_s, own.hold_s, atol=0.05)


def test_an_actor_is_the_same_whatever_the_order_of_its_inputs():
    day, bundle = staged(line_network(), 1), read_bundle("general")
    weights = read_weights(bundle)
    holds_s = [
        Simulation(day).run_actor(each, bundle.manifest.transforms).trace.hold_s
        for each in (weights, weights.widened(INPUTS[::-1]))
    ]
    assert np.nansum(holds_s[0]) > 0
    np.testing.assert_array_equal(*holds_s)


@pytest.mark.parametrize(
    ("conditions", "between"),
    [
        ({}, [False, True, False]),
        ({"events": ("departure",)}, [False, False, True]),
        ({"event_delay_s": 20.0}, [True, True, True]),
    ],
)
def test_a_thinned_day_drops_only_reports_that_a_prompt_ready_stands_for(conditions, between):
    network = line_network()
    held_at = frozenset({network.stops[2].id})
    rules = OperatingRules(defaults=RouteRules(control_stops=held_at))
    day = staged(network, rules=rules, **conditions).day
    reported, last = thinned(day).reported, len(network.stops) - 1
    assert reported[[1, 3]].tolist() == [between, between]
    assert (reported[[0, 2, last]] == day.reported[[0, 2, last]]).all()
