"""Runs each option on fresh days, sets it beside today's service, and recommends one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from training.evaluation.cache import remembered
from training.retime.plan import TimetablePlan
from training.retime.service import block_spans_s, blocks_of, most_buses
from training.retime.study import (
    BOTH,
    HOLDING,
    ONE_FEWER,
    ONE_MORE,
    SAME_HOURS,
    Option,
    RetimeStudy,
)
from training.retime.timetable import Retimed
from unbunch.core.network_index import OperatingRules
from unbunch.network.model import Network
from unbunch.network.timetable import NO_RUN, Timetable
from unbunch.pool import Pool
from unbunch.results.comparison import Comparison, Outcome, compare
from unbunch.results.measures import record_episode
from unbunch.results.summary import PUNCTUAL, WAITING, change_in
from unbunch.results.today import TODAY
from unbunch.results.trace import Trace
from unbunch.scenarios.scenario import prepare_scenario

WORTH_IT = 0.01
"""A larger change must lower the objective by this share more than a smaller one does."""


@dataclass(frozen=True)
class Result:
    option: Option
    retimed: Retimed | None
    trips: int
    buses: int
    """The most that are out at once."""
    scheduled_bus_hours: float
    bus_hours: float
    """From each block's start until it ends, by the timetable or later, with its layovers."""
    crowding: float
    """The load of the bus that the average rider is on."""
    short_breaks: int
    """Layovers that are shorter than the break which the operating rules give a driver."""


@dataclass(frozen=True)
class RetimeFindings:
    results: dict[str, Result]
    """By the option's name, as the comparison's models are."""
    comparison: Comparison
    recommended: Result
    headline: str
    reasons: list[str]


@dataclass(frozen=True)
class _Run:
    study: RetimeStudy
    option: Option
    plan: TimetablePlan | None
    retimed: Retimed | None
    seeds: range

    @property
    def key(self) -> str:
        plan = self.plan and asdict(self.plan)
        return self.study.key(__name__, asdict(self.option), plan, [*self.seeds])


def weigh_options(
    study: RetimeStudy,
    plans: Mapping[Option, TimetablePlan | None],
    seeds: range,
    cache: Path,
    pool: Pool,
) -> RetimeFindings:
    """An option with no plan keeps today's timetable."""
    runs = [
        _Run(study, option, plan, study.timetable(option, plan) if plan else None, seeds)
        for option, plan in plans.items()
    ]
    days = remembered(_play, runs, cache, "Options", pool)
    results = {run.option.name: _result(run, own) for run, own in zip(runs, days, strict=True)}
    comparison = compare([day for own in days for day in own])
    chosen = recommend(results, comparison)
    return RetimeFindings(results, comparison, chosen, *_explain(results, comparison, chosen))


def _play(run: _Run) -> list[dict[str, Any]]:
    return [
        record_episode(run.option.name, day, trace).result
        | {
            "block_hours": _block_hours(stage.scenario.timetable, trace),
            "crowding": _crowding(trace),
        }
        for stage, day, trace in run.study.play(run.option, run.retimed, run.seeds)
    ]


def _crowding(trace: Trace) -> float:
    return float(np.nansum(trace.load**2) / max(np.nansum(trace.load), 1.0))


def _block_hours(timetable: Timetable, trace: Trace) -> float:
    last = timetable.next == NO_RUN
    ended_s = np.fmax(trace.arrival_s[timetable.first_visit[1:] - 1], timetable.end_s)[last]
    return float(ended_s.sum() - timetable.start_s[timetable.previous == NO_RUN].sum()) / 3600


def _result(run: _Run, days: Sequence[Mapping[str, Any]]) -> Result:
    network = run.retimed.network if run.retimed else run.study.hashed.network
    timetable = prepare_scenario(network).timetable
    from_s, until_s = block_spans_s(timetable, blocks_of(timetable))
    return Result(
        option=run.option,
        retimed=run.retimed,
        trips=len(timetable.trip),
        buses=most_buses(from_s, until_s)[0],
        scheduled_bus_hours=float((until_s - from_s).sum()) / 3600,
        bus_hours=fmean(day["block_hours"] for day in days),
        crowding=fmean(day["crowding"] for day in days),
        short_breaks=count_short_breaks(network, timetable, run.study.hashed.rules),
    )


def count_short_breaks(network: Network, timetable: Timetable, rules: OperatingRules) -> int:
    by_pattern = [rules.of(network.routes[p.route].id).limits.min_break_s for p in network.patterns]
    layover_s = timetable.start_s[timetable.next] - timetable.end_s
    short = layover_s < np.array(by_pattern)[timetable.pattern]
    return int(np.count_nonzero(short & (timetable.next != NO_RUN) & ~timetable.through))


def recommend(results: Mapping[str, Result], comparison: Comparison) -> Result:
    """The least change that no larger one clearly beats, among those that the fleet can run."""
    resources = results[BOTH].option.resources if BOTH in results else None
    chosen, *others = (
        result
        for name, result in results.items()
        if name not in (ONE_MORE, ONE_FEWER) and not (resources and result.buses > resources.buses)
    )
    for other in others:
        pair = comparison.pair(other.option.name, chosen.option.name)
        if pair.outcome is Outcome.CONFIRMED and pair.objective_share <= -WORTH_IT:
            chosen = other
    return chosen


def _explain(
    results: Mapping[str, Result], comparison: Comparison, chosen: Result
) -> tuple[str, list[str]]:
    today, name = results[TODAY], chosen.option.name

    def figures(name: str) -> str:
        wait, on_time = (m.show(comparison.means[name][m.column.key]) for m in (WAITING, PUNCTUAL))
        return f"the average rider waits {wait}, and {on_time} of departures are on time"

    def effect(name: str) -> str:
        pair = comparison.pair(name, TODAY)
        wait, on_time = (change_in(measure, comparison, pair) for measure in (WAITING, PUNCTUAL))
        return f"riders wait {wait.words} and {on_time.after} of departures are on time"

    reasons = [f"Today {figures(TODAY)}, with {today.buses} buses and {today.trips} trips."]
    if name == TODAY:
        headline = "Change nothing"
        reasons.append(f"No option with these buses is clearly {WORTH_IT:.0%} better than that.")
    elif name == HOLDING:
        headline = "Hold the buses, and keep the timetable"
        reasons.append(f"With holding, {effect(name)}. A new timetable adds little to that.")
    else:
        headline = "Mend the timetable, and " + (
            "hold the buses" if chosen.option.holds else "do not hold the buses"
        )
        extra = chosen.bus_hours / today.bus_hours - 1
        breaks = "every driver's break"
        if chosen.short_breaks:
            breaks = f"all but {chosen.short_breaks} of the drivers' breaks, at fixed trips"
        reasons.append(
            f"With the new timetable{' and holding' * chosen.option.holds}, {effect(name)}. "
            f"It takes {chosen.buses} buses, {chosen.trips} trips and "
            f"{abs(extra):.1%} {'more' if extra > 0 else 'fewer'} bus-hours, and leaves time for "
            f"{breaks}. The drivers' duties must be cut again."
        )
    if name == BOTH and SAME_HOURS in results:
        reasons.append(f"With no more bus-hours, {effect(SAME_HOURS)}.")
    reasons += [
        f"With one bus {word}, a new timetable and holding, {figures(other)}."
        for other, word in ((ONE_MORE, "more"), (ONE_FEWER, "fewer"))
        if other in results
    ]
    return headline, reasons
