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
from unbunch.core.network_index import index_network
from unbunch.diagnosis.headways import line_days
from unbunch.dispatch.limits_file import read_limits
from unbunch.network.store import load_network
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
from unbunch.visits.records import read_records

NETWORK = load_network("campus-b")
LIMITS = read_limits("street", NETWORK)
GROUPS = route_groups(NETWORK, ["loop"])
MODEL = "general"
FIRST = date(2026, 3, 2)
POOL_DAYS = 60
PILOTS = 1000
PILOT_DAYS = 28
HISTORY_DAYS = 14
FEED_DAYS = 14
"""In each arm, for compliance."""
FEEDS = (EVENT_TYPES, ("arrival", "departure"), ("departure",), ("arrival",))
COMPLIANCE = (0.0, 0.6, 1.0)


def played(folder: Path, compliance: float | None, events=EVENT_TYPES, days=POOL_DAYS, skip=0):
    """The journal's visits. With no `compliance`, in shadow mode. A date has the same seed in all."""
    path = folder / f"{'-'.join(events)}-{compliance}-{skip}-{days}.sqlite"
    if not path.exists():
        draft, tables = path.with_suffix(".part"), index_network(NETWORK, LIMITS)
        draft.unlink(missing_ok=True)
        conditions = Conditions(compliance=compliance or 0.0, events=events)
        with closing(open_journal(str(draft))) as journal:
            settings = {"journal": journal, "limits": LIMITS, "shadow": compliance is None}
            service = HoldingService(NETWORK, load_policy(MODEL, NETWORK), "events", **settings)
            for n in range(skip, skip + days):
                day = draw_day(scenario_on(tables, FIRST + timedelta(n)), n + 1, conditions)
                run_day(day, partial(service.handle, simulation_id=None))
        draft.rename(path)
    return read_records(path, NETWORK).visits


def dated(days: pl.DataFrame, dates: list[date]) -> pl.DataFrame:
    return days.with_columns(service_date=pl.Series(dates))


def pilot(off: pl.DataFrame, on: pl.DataFrame, days: int, seed: int) -> Effect:
    """What each date would be like is drawn apart from its arm."""
    plan = draw_plan(NETWORK, GROUPS, FIRST, days, seed)
    drawn = np.random.default_rng(seed).integers(len(off), size=days)
    advised = np.array([plan.arms["loop", day] for day in plan.dates])
    recorded = dated(pl.concat([off, on])[drawn + len(off) * advised], plan.dates)
    return estimate_effect(pair_days(plan, recorded), EXCESS_WAIT)


def recommended(off: pl.DataFrame, cut: float, seed: int) -> int:
    drawn = np.random.default_rng([seed, 1]).integers(len(off), size=HISTORY_DAYS)
    dates = [FIRST + timedelta(n) for n in range(HISTORY_DAYS)]
    return days_needed(dated(off[drawn], dates), GROUPS, cut).days


def verdicts(folder: Path) -> None:
    off = line_days(played(folder, None), NETWORK)
    mean_s = off[EXCESS_WAIT].mean()
    print(f"Unheld: excess wait {mean_s:.1f} s, spread {off[EXCESS_WAIT].std():.1f} s")
    for compliance in COMPLIANCE:
        on = line_days(played(folder, compliance), NETWORK)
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
        shadow = played(folder, None, events, FEED_DAYS, skip=FEED_DAYS)
        for compliance in COMPLIANCE:
            advised = played(folder, compliance, events, FEED_DAYS)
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
