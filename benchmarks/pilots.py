"""Checks a pilot's verdict, length and compliance on simulated pilots.

Usage: python -m benchmarks.pilots FOLDER. SUMO plays a pool of days against the service, each in
shadow mode and with drivers who follow a set share of the holds. FOLDER keeps the journals, so a
second run plays nothing. Each pilot then draws a plan, and for each date a day from the pool.
"""

import sys
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from service.holding import HoldingService
from service.journal.opening import open_journal
from sumo_bridge.episode import run_day
from tests.networks import line_network, with_timepoints
from unbunch.core.network_index import index_network
from unbunch.diagnosis.headways import line_days
from unbunch.dispatch.limits_file import read_limits
from unbunch.pilot.analysis import (
    EXCESS_WAIT,
    Effect,
    days_needed,
    estimate_effect,
    give_verdict,
    pair_days,
)
from unbunch.pilot.plan import draw_plan, route_groups
from unbunch.policies import load_policy
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions, scenario_on
from unbunch.visits.compliance import measure_compliance
from unbunch.visits.notes import Notes
from unbunch.visits.records import Records, read_records

NETWORK = with_timepoints(
    line_network(stops=13, trips=30, headway_s=240.0, riders=45.0), 0, 3, 6, 9
)
"""A bus every 4 minutes for 2 hours."""
LIMITS = read_limits("street", NETWORK)
GROUPS = route_groups(NETWORK, ["R"])
MODEL = "general"
FIRST = date(2026, 3, 2)
PART_DAYS = 14
"""In one journal, and in each arm of a check of compliance."""
POOL_PARTS = 3
PILOTS = 1000
PILOT_DAYS = 28
HISTORY_DAYS = 14
FEEDS = (EVENT_TYPES, ("arrival", "departure"), ("departure",))
COMPLIANCE = (0.0, 0.6, 1.0)


def played(folder: Path, compliance: float | None, part: int, events=EVENT_TYPES) -> pl.DataFrame:
    """A journal's visits. With no `compliance`, in shadow mode. A date has one seed in all."""
    path = folder / f"{'-'.join(events)}-{compliance}-{part}.sqlite"
    if not path.exists():
        draft, tables = path.with_suffix(".part"), index_network(NETWORK, LIMITS)
        draft.unlink(missing_ok=True)
        conditions = Conditions(compliance=compliance or 0.0, events=events)
        with closing(open_journal(str(draft))) as journal:
            settings = {"journal": journal, "limits": LIMITS, "shadow": compliance is None}
            service = HoldingService(NETWORK, load_policy(MODEL, NETWORK), "events", **settings)
            for n in range(part * PART_DAYS, (part + 1) * PART_DAYS):
                day = draw_day(scenario_on(tables, FIRST + timedelta(n)), n + 1, conditions)
                run_day(day, partial(service.handle, simulation_id=None))
        draft.rename(path)
    return read_records(path, NETWORK).visits


def pool(folder: Path, compliance: float | None) -> pl.DataFrame:
    visits = pl.concat(played(folder, compliance, n) for n in range(POOL_PARTS))
    return line_days(Records(visits, Notes("the journals")), NETWORK)


def dated(days: pl.DataFrame, dates: list[date]) -> pl.DataFrame:
    return days.with_columns(service_date=pl.Series(dates))


def pilot(off: pl.DataFrame, on: pl.DataFrame, days: int, seed: int) -> Effect:
    """What each date would be like is drawn apart from its arm."""
    plan = draw_plan(NETWORK, GROUPS, FIRST, days, seed)
    drawn = np.random.default_rng(seed).integers(len(off), size=days)
    advised = np.array([plan.arms["R", day] for day in plan.dates])
    recorded = dated(pl.concat([off, on])[drawn + len(off) * advised], plan.dates)
    return estimate_effect(pair_days(plan, recorded), EXCESS_WAIT)


def recommended(off: pl.DataFrame, cut: float, seed: int) -> int:
    drawn = np.random.default_rng([seed, 1]).integers(len(off), size=HISTORY_DAYS)
    dates = [FIRST + timedelta(n) for n in range(HISTORY_DAYS)]
    return days_needed(dated(off[drawn], dates), GROUPS, cut).days


def verdicts(folder: Path) -> None:
    off = pool(folder, None)
    mean_s = off[EXCESS_WAIT].mean()
    print(f"Unheld: excess wait {mean_s:.1f} s, spread {off[EXCESS_WAIT].std():.1f} s")
    for compliance in COMPLIANCE:
        on = pool(folder, compliance)
        true_s = on[EXCESS_WAIT].mean() - mean_s
        lengths = [
            recommended(off, -true_s / mean_s, seed) if compliance else PILOT_DAYS
            for seed in range(PILOTS)
        ]
        effects = [pilot(off, on, days, seed) for seed, days in enumerate(lengths)]
        found = [give_verdict(effect) for effect in effects]
        covered = np.mean([effect.low <= true_s <= effect.high for effect in effects])
        print(
            f"Compliance {compliance:.0%}: true change {true_s / mean_s:+.0%}, median "
            f"{np.median(lengths):.0f} days; helped {found.count('helped') / PILOTS:.1%}, harmed "
            f"{found.count('harmed') / PILOTS:.1%}; the interval covers it in {covered:.1%}",
            flush=True,
        )


def compliance_by_feed(folder: Path) -> None:
    for events in FEEDS:
        shadow = played(folder, None, 1, events)
        for compliance in COMPLIANCE:
            advised = played(folder, compliance, 0, events)
            both, alone = (
                measure_compliance(visits).overall
                for visits in (pl.concat([shadow, advised]), advised)
            )
            shares = ["unknown" if c.share is None else f"{c.share:.0%}" for c in (both, alone)]
            print(
                f"{'+'.join(events)}, true {compliance:.0%}: {shares[0]} from {both.checked} of "
                f"{both.holds} holds, and {shares[1]} with no shadow days",
                flush=True,
            )


if __name__ == "__main__":
    compliance_by_feed(Path(sys.argv[1]))
    verdicts(Path(sys.argv[1]))
