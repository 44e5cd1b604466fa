"""Runs one episode in the simulator that its job names."""

from collections import Counter
from collections.abc import Sequence

from training.evaluation.jobs import Job, Simulator, scenario_of
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Reason
from unbunch.control.events import StopEvent
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.episode import Episode, record_episode
from unbunch.scenarios.day import draw_day


def play(job: Job) -> Episode:
    day = draw_day(scenario_of(job.ground), *job.cell)
    controller, reasons = Controller(job.ground.network, job.policy), Counter[Reason]()

    def advise(events: Sequence[StopEvent]) -> list[Decision]:
        decisions = controller.handle(events)
        reasons.update(decision.reason for decision in decisions)
        return decisions

    # Each simulator is an extra of its own, so neither is imported until it is asked for.
    if job.simulator is Simulator.SUMO:
        from sumo_bridge.episode import run_day

        run = run_day(day, None if job.model == NO_CONTROL else advise)
        trace, teleports = run.trace, run.teleports
    else:
        from training.evaluation.fast import run_fast, staged_day

        staged = staged_day(job.ground, day, job.calibration)
        trace, teleports = run_fast(staged, job.policy, advise), 0
    fallbacks = reasons[Reason.FALLBACK]
    return record_episode(job.model, day, trace, teleports=teleports, fallbacks=fallbacks)
