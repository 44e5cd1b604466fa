"""Checks a pilot's verdict, length and compliance on simulated pilots.

Usage: python -m benchmarks.pilots FOLDER. SUMO plays a pool of days against the service, each in
shadow mode and with drivers who follow a set share of the holds. FOLDER keeps the journals, so a
second run plays nothing. Each pilot then draws a plan, and for each date a day from the pool.

In the placebo study, the service hears the same unheld days with and without giving advice, through
each kind of feed. So the true effect is 0.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import date, timedelta
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from service.holding import HoldingService
from service.journal.opening import open_journal
from sumo_bridge.episode import run_day
from tests.networks import line_network, with_timepoints
from unbunch import Controller, StopEvent
from unbunch.control.schedule import Schedule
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
    timed_alike,
)
from unbunch.pilot.findings import MEASURES
from unbunch.pilot.plan import draw_plan, route_groups
from unbunch.policies import load_policy
from unbunch.positions.reports import PositionReport
from unbunch.positions.tracker import Tracker
from unbunch.scenarios.day import Day, draw_day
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
LOST = 0.3
POLL_S = 30

Feed = Callable[[list[StopEvent]], Iterable[StopEvent]]
"""What the service hears of a day."""


def drawn_day(number: int, conditions: Conditions) -> Day:
    """A date has one seed in all the journals."""
    scenario = scenario_on(index_network(NETWORK, LIMITS), FIRST + timedelta(number))
    return draw_day(scenario, number + 1, conditions)


def journalled(path: Path, shadow: bool, play: Callable[[Callable], object]) -> pl.DataFrame:
    """The visits of a journal. If it is not there yet, `play` is given its service's `handle`."""
    if not path.exists():
        draft = path.with_name(f"{path.stem}-{random.getrandbits(32)}.part")
        with closing(open_journal(str(draft))) as journal:
            settings = {"journal": journal, "limits": LIMITS, "shadow": shadow}
            service = HoldingService(NETWORK, load_policy(MODEL, NETWORK), "events", **settings)
            play(partial(service.handle, simulation_id=None))
        draft.rename(path)
    return read_records(path, NETWORK).visits


def played(folder: Path, compliance: float | None, part: int, events=EVENT_TYPES) -> pl.DataFrame:
    """With no `compliance`, in shadow mode."""
    conditions = Conditions(compliance=compliance or 0.0, events=events)

    def play(handle: Callable) -> None:
        for number in range(part * PART_DAYS, (part + 1) * PART_DAYS):
            run_day(drawn_day(number, conditions), handle)

    path = folder / f"{'-'.join(events)}-{compliance}-{part}.sqlite"
    return journalled(path, compliance is None, play)


def measured(visits: pl.DataFrame) -> pl.DataFrame:
    return line_days(Records(timed_alike(visits), Notes("the journals")), NETWORK)


def pool(folder: Path, compliance: float | None) -> pl.DataFrame:
    return measured(pl.concat(played(folder, compliance, n) for n in range(POOL_PARTS)))


@cache
def unheld_events(number: int) -> list[StopEvent]:
    heard, controller = list[StopEvent](), Controller(NETWORK, "none", limits=LIMITS)

    def listen(events: list[StopEvent]):
        heard.extend(events)
        return controller.handle(events)

    run_day(drawn_day(number, Conditions(compliance=0.0)), listen)
    return heard


def of_types(types: tuple[str, ...], events: list[StopEvent]) -> list[StopEvent]:
    return [event for event in events if event.type in types]


def with_losses(events: list[StopEvent]) -> list[StopEvent]:
    draw = random.Random(events[0].time)
    return [event for event in events if draw.random() >= LOST]


def from_positions(events: list[StopEvent]) -> Iterator[StopEvent]:
    """As the poller works them out, from where each bus is every POLL_S."""
    points = {stop.id: (stop.lat, stop.lon) for stop in NETWORK.stops}
    tracks = defaultdict(list)
    for event in events:
        tracks[event.vehicle_id, event.trip_id].append((event.time, *points[event.stop_id]))
    tracker, schedule = Tracker(), Schedule(NETWORK)
    for now_s in np.arange(events[0].time, events[-1].time + POLL_S, POLL_S).tolist():
        reports = []
        for (vehicle_id, trip_id), track in tracks.items():
            if track[0][0] <= now_s < track[-1][0] + POLL_S:
                times_s, *places = np.transpose(track)
                lat, lon = (float(np.interp(now_s, times_s, each)) for each in places)
                reports.append(PositionReport(vehicle_id, now_s, trip_id, point=(lat, lon)))
        yield from tracker.derive(schedule, reports, now_s)[0]


PLACEBO_FEEDS: dict[str, Feed] = {
    **{
        "+".join(types): partial(of_types, types)
        for count in (3, 2, 1)
        for types in combinations(EVENT_TYPES, count)
    },
    f"{LOST:.0%} of events lost": with_losses,
    f"positions every {POLL_S} s": from_positions,
}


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
    for compliance in filter(None, COMPLIANCE):
        on = pool(folder, compliance)
        true_s = on[EXCESS_WAIT].mean() - mean_s
        lengths = [recommended(off, -true_s / mean_s, seed) for seed in range(PILOTS)]
        effects = [pilot(off, on, days, seed) for seed, days in enumerate(lengths)]
        found = [give_verdict(effect) for effect in effects]
        covered = np.mean([effect.low <= true_s <= effect.high for effect in effects])
        print(
            f"Compliance {compliance:.0%}: true change {true_s / mean_s:+.0%}, median "
            f"{np.median(lengths):.0f} days; helped {found.count('helped') / PILOTS:.1%}, harmed "
            f"{found.count('harmed') / PILOTS:.1%}; the interval covers it in {covered:.1%}",
            flush=True,
        )


def placebos(folder: Path) -> None:
    for name, feed in PLACEBO_FEEDS.items():

        def play(handle: Callable, feed: Feed = feed) -> None:
            for number in range(POOL_PARTS * PART_DAYS):
                handle(list(feed(unheld_events(number))))

        advised, shadow = (
            journalled(folder / f"placebo {name} {shadow}.sqlite", shadow, play)
            for shadow in (False, True)
        )
        on, off = measured(advised), measured(shadow)
        apart = max((on[each.key] - off[each.key]).abs().max() or 0.0 for each in MEASURES)
        found = [give_verdict(pilot(off, on, PILOT_DAYS, seed)) for seed in range(PILOTS)]
        print(
            f"Placebo, {name}: {measure_compliance(advised).overall.holds} holds; excess wait "
            f"{on[EXCESS_WAIT].mean():.1f} s with advice and {off[EXCESS_WAIT].mean():.1f} s "
            f"without; any measure of any day differs by {apart:.1g} at most; helped "
            f"{found.count('helped') / PILOTS:.1%}, harmed {found.count('harmed') / PILOTS:.1%}",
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
    for study in placebos, compliance_by_feed, verdicts:
        study(Path(sys.argv[1]))
