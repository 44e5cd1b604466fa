"""Works out what a pilot's journal shows, and words its verdict and what to do next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

import polars as pl

from unbunch.diagnosis.headways import Thresholds, line_days
from unbunch.network.model import Network
from unbunch.pilot.analysis import (
    EARLY_CONFIDENCE,
    EXCESS_WAIT,
    FEWEST_PAIRS,
    Effect,
    Verdict,
    by_pair,
    estimate_effect,
    give_verdict,
    pair_days,
    timed_alike,
)
from unbunch.pilot.plan import PilotPlan
from unbunch.visits.compliance import Compliance, ComplianceTables, measure_compliance
from unbunch.visits.records import Records

LOW_COMPLIANCE = 0.5
DATES_NAMED = 6


class PilotMeasure(NamedTuple):
    key: str
    name: str
    better: int
    """The sign of a change for the better."""
    scale: float = 1.0
    unit: str = " s"
    change_unit: str = " s"
    digits: int = 1

    def level(self, value: float | None) -> str:
        return "unknown" if value is None else f"{self.scale * value:,.{self.digits}f}{self.unit}"

    def change(self, value: float) -> str:
        return f"{self.scale * value:+,.{self.digits}f}{self.change_unit}"


MEASURES = (
    PilotMeasure(EXCESS_WAIT, "Excess wait", -1),
    PilotMeasure("bunched_share", "Bunched headways", -1, 100.0, "%", " points"),
    PilotMeasure("gap_share", "Gaps", -1, 100.0, "%", " points"),
    PilotMeasure("headway_cv", "Headway CV", -1, 1.0, "", "", 2),
    PilotMeasure("running_s", "Running time, end to end", -1, digits=0),
    PilotMeasure("on_time_share", "On time", 1, 100.0, "%", " points"),
    PilotMeasure("late_start_share", "Late starts", -1, 100.0, "%", " points"),
)
PUNCTUALITY = MEASURES[-2:]


@dataclass(frozen=True)
class Held:
    """The holds that drivers were given, whether or not they followed them."""

    terminal_min_a_day: float
    """Before a trip's start, so running time leaves it out. A day is an advised one."""
    terminal_s_a_trip: float
    on_route_min_a_day: float
    on_route_s_a_trip: float


@dataclass(frozen=True)
class PilotFindings:
    plan: PilotPlan
    verdict: Verdict
    effects: dict[str, Effect]
    """By the keys of MEASURES."""
    by_route: dict[str, Effect]
    """On excess wait."""
    pairs: list[dict[str, Any]]
    held: Held | None
    """None until an advised day has been recorded."""
    compliance: ComplianceTables
    cautions: list[str]
    early: bool
    """The plan has days to run, so the verdict takes stronger evidence."""

    @property
    def headline(self) -> str:
        wait = self.effects[EXCESS_WAIT]
        if self.verdict == "unclear" or wait.difference is None:
            return "It is unclear whether holding changed riders' waits"
        verb = "helped: it cut" if self.verdict == "helped" else "harmed: it raised"
        share = f" ({abs(wait.difference) / wait.off:.0%})" if wait.off and wait.off > 0 else ""
        return f"Holding {verb} excess wait by {abs(wait.difference):,.1f} s a rider{share}"

    @property
    def evidence(self) -> str:
        wait, measure = self.effects[EXCESS_WAIT], MEASURES[0]
        if not wait.pairs:
            return "No pair of days has been recorded yet."
        words = (
            f"Over {wait.pairs} pair{'s' * (wait.pairs > 1)} of days, excess wait was "
            f"{measure.level(wait.on)} with advice and {measure.level(wait.off)} without."
        )
        if wait.low is None or wait.high is None:
            return f"{words} An interval needs at least {FEWEST_PAIRS} pairs."
        ends = f"{measure.change(wait.low)} to {measure.change(wait.high)}"
        words += f" The change is from {ends}, with 95% confidence."
        if wait.sign and self.verdict == "unclear":
            words += f" Before the plan's last day, a verdict needs {EARLY_CONFIDENCE:.1%}."
        return words

    @property
    def next_steps(self) -> list[str]:
        steps = {"helped": _after_help, "harmed": _after_harm, "unclear": _after_doubt}
        return list(steps[self.verdict](self))


def _after_help(found: PilotFindings) -> Iterator[str]:
    running_s = found.effects["running_s"].difference or 0.0
    terminal_s = found.held.terminal_s_a_trip if found.held else 0.0
    yield (
        f"Weigh the gain against its cost to a trip: {running_s:+.0f} s of running time, and "
        f"{terminal_s:.0f} s held at the terminal."
    )
    if worse := [m.name.lower() for m in PUNCTUALITY if found.effects[m.key].sign == -m.better]:
        yield (
            f"Punctuality got worse ({', '.join(worse)}). If that matters here, set priority = "
            '"punctuality" in the limits file, or give the timetable more time.'
        )
    yield "To advise on every day, restart the service with --end-pilot in place of --pilot."


def _after_harm(found: PilotFindings) -> Iterator[str]:
    yield "Stop advising: pause holding, or leave the service in shadow mode."
    yield (
        "Export the holds with `unbunch journal decisions`, and check that their gaps were real: "
        "a late feed, or buses that do not report, can make the wrong bus wait."
    )
    yield "Fit a model to this journal with `unbunch fit --visits`, and then draw a new plan."


def _after_doubt(found: PilotFindings) -> Iterator[str]:
    wait, followed = found.effects[EXCESS_WAIT], found.compliance.overall.share
    if followed is not None and followed < LOW_COMPLIANCE:
        yield "Find out why drivers did not follow the holds. More days will not mend that."
    if found.early:
        yield f"Let the pilot run to its last day, {found.plan.dates[-1]}, and report again."
        if wait.sign > 0:
            yield "Waits have been longer with advice so far, so watch the holds, or pause them."
        return
    if wait.low is not None and wait.off and wait.off > 0:
        yield f"A cut in excess wait of more than {max(-wait.low / wait.off, 0):.0%} is ruled out."
    yield (
        "To find a cut too small for this pilot to show, draw a longer plan. "
        "`unbunch pilot plan --records` says how many days it needs."
    )


def analyse(
    plan: PilotPlan,
    network: Network,
    records: Records,
    thresholds: Thresholds,
    cautions: Sequence[str],
    excluded: Sequence[tuple[date, date]],
) -> PilotFindings:
    """`records` are of the journal, less the `excluded` dates. `cautions` come before its own."""
    visits, last = (
        records.visits.filter(pl.col("route_id").is_in(plan.routes)),
        records.notes.dates[-1],
    )
    days = line_days(replace(records, visits=timed_alike(visits)), network, thresholds)
    paired = pair_days(plan, days)
    effects = {measure.key: estimate_effect(paired, measure.key) for measure in MEASURES}
    by_route = {
        route_id: estimate_effect(paired.filter(pl.col("route_id") == route_id), EXCESS_WAIT)
        for route_id in plan.routes
    }
    held = visits.filter(pl.col("issued") & (pl.col("advised_hold_s") > 0))
    counts = held.group_by("route_id", "service_date").len().iter_rows()
    holds = {(route_id, day): count for route_id, day, count in counts}
    pairs = [
        {
            "routes": (routes := plan.groups[group].routes),
            "on": on,
            "off": off,
            "on_s": on_s,
            "off_s": off_s,
            "holds": sum(holds.get((route_id, on), 0) for route_id in routes),
        }
        for group, on, off, _, on_s, off_s in by_pair(paired, EXCESS_WAIT).iter_rows()
    ]
    compliance = measure_compliance(visits)
    to_come = [
        day for day in plan.dates if day > last and not any(a <= day <= b for a, b in excluded)
    ]
    # A pilot that is ended on its last day loses that day, and is not early for it.
    early = len(to_come) > 1
    judged = (
        estimate_effect(paired, EXCESS_WAIT, EARLY_CONFIDENCE) if early else effects[EXCESS_WAIT]
    )
    return PilotFindings(
        plan=plan,
        verdict=give_verdict(judged),
        effects=effects,
        by_route=by_route,
        pairs=pairs,
        held=_held(plan, visits),
        compliance=compliance,
        cautions=[
            *cautions,
            *_departures_from_plan(plan, pairs, holds, last),
            *_compliance_cautions(compliance.overall),
        ],
        early=early,
    )


def _held(plan: PilotPlan, visits: pl.DataFrame) -> Held | None:
    arms = [arm for arm, advised in plan.arms.items() if advised]
    keys = ["route_id", "service_date"]
    advised = visits.join(pl.DataFrame(arms, keys, orient="row"), keys)
    if advised.is_empty():
        return None
    hold_s, first = pl.col("advised_hold_s"), pl.col("position") == 0
    terminal_s, on_route_s = advised.select(
        terminal=hold_s.filter("issued", first).sum(),
        on_route=hold_s.filter("issued", ~first).sum(),
    ).row(0)
    days, trips = advised.n_unique("service_date"), advised.n_unique(["service_date", "run_id"])
    return Held(
        terminal_min_a_day=terminal_s / 60 / days,
        terminal_s_a_trip=terminal_s / trips,
        on_route_min_a_day=on_route_s / 60 / days,
        on_route_s_a_trip=on_route_s / trips,
    )


def _departures_from_plan(
    plan: PilotPlan, pairs: list[dict[str, Any]], held: Iterable[tuple[str, date]], last: date
) -> Iterator[str]:
    if last < plan.dates[-1]:
        yield f"The records end on {last}, and the plan on {plan.dates[-1]}."
    used = {(pair["routes"], pair["on"]) for pair in pairs}
    if lost := [
        pair
        for group in plan.groups
        for pair in group.pairs
        if max(pair.on, pair.off) <= last and (group.routes, pair.on) not in used
    ]:
        yield (
            f"{len(lost)} pair(s) are left out, since one of their days is missing or under half "
            f"recorded: {_listed(f'{pair.on} with {pair.off}' for pair in lost)}."
        )
    if idle := [pair["on"] for pair in pairs if not pair["holds"]]:
        yield (
            f"No hold was issued on {_listed(idle)}, as after a pause. Such days still count as "
            "advised, which shrinks any effect."
        )
    if leaked := [day for route_id, day in held if plan.arms.get((route_id, day)) is False]:
        yield f"Holds were issued on the shadow day(s) {_listed(leaked)}, which shrinks any effect."


def _compliance_cautions(overall: Compliance) -> Iterator[str]:
    if overall.share is None:
        yield f"Compliance is unknown: {overall.checked} of {overall.holds} holds could be checked."
    elif overall.share < LOW_COMPLIANCE:
        yield (
            f"Drivers followed only {overall.share:.0%} of the holds, so this says little of "
            "what holding can do."
        )


def _listed(things: Iterable[object]) -> str:
    names = sorted(set(map(str, things)))
    return ", ".join(names[:DATES_NAMED]) + " and others" * (len(names) > DATES_NAMED)
