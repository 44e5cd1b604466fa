"""Takes a report through the same steps as the served controller, in compiled form."""

from training.simulator.actor import ROW, WIDTH, fill_features, propose_s
from training.simulator.buses import instruct
from training.simulator.world import LEARNER, RULE, Decider, World
from unbunch.core.advice import EARLY, OUTSIDE_HOURS, advise
from unbunch.core.connections import plan_waits
from unbunch.core.driver import NO_INSTRUCTION
from unbunch.core.forecast import earliest_s
from unbunch.core.gaps import observe_spacing
from unbunch.core.handover import assume_break, hand_over
from unbunch.core.kernel import clip, kernel
from unbunch.core.links import set_holding
from unbunch.core.observing import advice_target, observe, told_wait
from unbunch.core.revision import mark_waiting, next_revision
from unbunch.core.rules import SCHEDULE, rule_hold_s
from unbunch.core.tables import ARRIVAL, NO_WAIT, NONE, Fleet
from unbunch.core.tracking import record_advice, record_report
from unbunch.embeddings.basis import DIMENSIONS


@kernel
def deliver(world: World, fleet: Fleet) -> int:
    """Give the controller the oldest undelivered report. Gives its run."""
    clock = world.clock[0]
    report = world.reports[clock.delivered]
    clock.delivered += 1
    vehicle = world.buses[world.buses[report.run].vehicle]
    if vehicle.reporting_run != report.run and vehicle.reporting_run != NONE:
        hand_over(
            fleet, vehicle.reporting_run, report.run, report.position, report.kind, report.time_s
        )
    if vehicle.reporting_run == NONE and report.position == 0 and report.kind == ARRIVAL:
        assume_break(fleet, report.run, report.time_s)
    vehicle.reporting_run = report.run
    record_report(fleet, report.run, report.position, report.kind, report.time_s, report.load, NONE)
    run, clock.reported_s = fleet.runs[report.run], report.time_s
    if run.connects:
        _plan_waits(world, fleet, report.run)
        if run.next != NONE:
            _plan_waits(world, fleet, run.next)
        clock.next_onward = world.buses[report.run].first_onward
        clock.end_onward = world.buses[report.run].end_onward
    if mark_waiting(fleet, run.pattern, report.run, report.time_s):
        clock.revising_pattern = run.pattern
    return report.run


@kernel
def review_onward(world: World, fleet: Fleet) -> int:
    """Look at the next run that may wait for the last report's bus. Gives whom to tell, or NONE."""
    clock = world.clock[0]
    clock.next_onward += 1
    return _plan_waits(world, fleet, world.onward[clock.next_onward - 1])


@kernel
def _plan_waits(world: World, fleet: Fleet, index: int) -> int:
    bus, now_s = world.buses[index], world.clock[0].reported_s
    return plan_waits(fleet, index, world.feeders, bus.first_feeder, bus.end_feeder, now_s, True)


@kernel
def tell(world: World, fleet: Fleet, decider: Decider, reporter: int) -> None:
    """Observe a run's bus if its latest report asks for advice, or else tell it of any wait."""
    clock = world.clock[0]
    index, position = advice_target(fleet, reporter)
    if position != NONE:
        observe(fleet, index, position, clock.reported_s, decider.observation[0])
        clock.asking_run = index
        return
    index, position = told_wait(fleet, reporter)
    run = fleet.runs[index]
    if position != NONE:
        until_s = run.ready_s if position == run.position else earliest_s(fleet, run, position)
        instruct(world, fleet, index, position, until_s)
    elif run.connects:  # A wait for a feeder may have been called off.
        instruct(world, fleet, index, run.position, NO_INSTRUCTION)


@kernel
def revise(world: World, fleet: Fleet, decider: Decider) -> None:
    """Observe the next waiting bus whose advice the last report put out of date."""
    clock = world.clock[0]
    obs = decider.observation[0]
    clock.asking_run = next_revision(fleet, clock.revising_pattern, clock.reported_s, obs)
    if clock.asking_run == NONE:
        clock.revising_pattern = NONE


@kernel
def propose(fleet: Fleet, index: int, decider: Decider, decision: int) -> float:
    """The hold that a rule or the small actor wants. A learner is given only the features."""
    obs = decider.observation[0]
    if decider.spacing:
        observe_spacing(fleet, index, obs)
    if decider.mode == RULE:
        return rule_hold_s(decider.rule[0], obs)
    fill_features(obs, decider.inputs)
    if decider.mode == LEARNER:
        return 0.0
    if len(decider.embeddings):
        for dimension in range(DIMENSIONS):
            coordinate = decider.embeddings[DIMENSIONS * obs.stop + dimension]
            decider.inputs[WIDTH - DIMENSIONS + dimension] = coordinate
    if len(decider.sample) and decision % decider.sample_every == 0:
        first = decision // decider.sample_every * ROW
        for column in range(min(ROW, len(decider.sample) - first)):
            decider.sample[first + column] = decider.inputs[column]
    return clip(
        propose_s(decider.weights, decider.inputs), -decider.max_early_s, decider.max_hold_s
    )


@kernel
def answer(world: World, fleet: Fleet, decider: Decider, proposal_s: float) -> None:
    clock, obs = world.clock[0], decider.observation[0]
    by_gaps = decider.rule[0].kind != SCHEDULE
    advice = advise(fleet.limits[obs.line], decider.transforms[0], obs, proposal_s, by_gaps)
    pattern = fleet.runs[clock.asking_run].pattern
    set_holding(fleet, fleet.lines[obs.line], pattern, advice.cause != OUTSIDE_HOURS)
    record_advice(fleet, clock.asking_run, obs, advice.depart_at_s, advice.hold_s)
    binding = advice.hold_s > 0 or advice.cause == EARLY or obs.wait != NO_WAIT
    instructed_s = advice.depart_at_s if binding else NO_INSTRUCTION
    instruct(world, fleet, clock.asking_run, obs.position, instructed_s)
    clock.asking_run = NONE
    clock.decisions += 1
