"""Takes a report through the same steps as the served controller, in compiled form."""

import numpy as np

from training.simulator.world import LEARNER, RULE, Decider, World
from unbunch.core.features import FEATURES, UNIT_S, fill_features
from unbunch.core.kernel import clip, kernel
from unbunch.core.limits import limit_s
from unbunch.core.observation import advice_position, observe, observe_spacing
from unbunch.core.rules import rule_hold_s
from unbunch.core.tables import NONE, Fleet
from unbunch.core.tracking import hand_over, record_advice, record_report
from unbunch.core.transforms import calibrate_s, reserve_s
from unbunch.embeddings.basis import DIMENSIONS

OBSERVED = len(FEATURES)
WIDTH = OBSERVED + DIMENSIONS
HIDDEN = 32
LINEAR = (WIDTH + 2) * HIDDEN
WEIGHTS = LINEAR + WIDTH + 1


@kernel
def deliver(world: World, fleet: Fleet, decider: Decider) -> None:
    """Give the controller the oldest undelivered report. A learner's answer is left pending."""
    clock = world.clock[0]
    report = world.reports[clock.delivered]
    clock.delivered += 1
    vehicle = world.buses[world.buses[report.run].vehicle]
    if vehicle.reporting_run != report.run and vehicle.reporting_run != NONE:
        hand_over(fleet, vehicle.reporting_run, report.run)
    vehicle.reporting_run = report.run
    record_report(fleet, report.run, report.position, report.kind, report.time_s, report.load, NONE)
    position = advice_position(fleet, report.run)
    if position == NONE:
        return
    observation = decider.observation[0]
    observe(fleet, report.run, position, observation)
    if decider.spacing:
        observe_spacing(fleet, report.run, observation)
    clock.asking_run = report.run
    if decider.mode == RULE:
        answer(world, fleet, decider, rule_hold_s(decider.rule[0], observation))
        return
    fill_features(observation, decider.features)
    if len(decider.embeddings):
        for dimension in range(DIMENSIONS):
            coordinate = decider.embeddings[DIMENSIONS * observation.stop + dimension]
            decider.features[OBSERVED + dimension] = coordinate
    if decider.mode != LEARNER:
        proposal_s = propose_s(decider)
        calibrated_s = calibrate_s(decider.transforms[0], observation, proposal_s)
        least_s = reserve_s(decider.transforms[0], observation)
        answer(world, fleet, decider, max(calibrated_s, least_s))


@kernel
def answer(world: World, fleet: Fleet, decider: Decider, hold_s: float) -> None:
    clock, observation = world.clock[0], decider.observation[0]
    hold_s = limit_s(observation, hold_s)
    record_advice(fleet, clock.asking_run, observation, hold_s)
    stay = world.visits[fleet.runs[clock.asking_run].first_visit + observation.position]
    stay.advised_s, stay.depart_at_s = hold_s, observation.ready_s + hold_s
    clock.asking_run = NONE
    clock.decisions += 1


def propose_s(decider: Decider) -> float:
    """The small actor: a linear term plus one hidden layer.

    `weights` has a row of HIDDEN for each feature, one of biases and one of output weights, then
    the linear term's weights and bias. With its sizes fixed, and leave to reorder its sums, this
    compiles to vector instructions that take a tenth of the time.
    """
    weights, features = decider.weights, decider.features
    total = weights[LINEAR + WIDTH]
    for unit in range(HIDDEN):
        level = weights[WIDTH * HIDDEN + unit]
        for feature in range(WIDTH):
            level += weights[feature * HIDDEN + unit] * features[feature]
        total += weights[(WIDTH + 1) * HIDDEN + unit] * max(level, np.float32(0.0))
    for feature in range(WIDTH):
        total += weights[LINEAR + feature] * features[feature]
    return clip(UNIT_S * total, 0.0, decider.max_hold_s)
