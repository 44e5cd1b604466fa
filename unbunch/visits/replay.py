"""Sends recorded visits as the events an AVL system would have sent, and summarises the advice."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime, time
from typing import get_args
from zoneinfo import ZoneInfo

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Column, Table

from unbunch.control.decisions import Advisor, Decision, Reason, Status
from unbunch.control.events import EventType, StopEvent
from unbunch.errors import FeedError, ServiceError
from unbunch.network.spacing import BUNCHED_SHARE, GAP_HEADWAYS, SPACING
from unbunch.results.accuracy import HORIZONS, Accuracy
from unbunch.visits.predictions import OURS, Judge

BATCH = 256
WATCHED_BATCH_S = 5.0
"""While a replay is watched, a batch holds the events of this long."""
POLL_S = 60.0
MOST_POLLS = 2000
"""Of the TripUpdates feed. Longer records are polled less often than each minute."""
_RUN = ("service_date", "run_id")
_TYPES = get_args(EventType)

CAVEAT = (
    "A replay shows advice, not benefit: the recorded buses never followed it.\n"
    "To measure benefit, run a simulation."
)


@dataclass
class HoldTotals:
    """Totals for one kind of bus."""

    events: int = 0
    total_proposal_s: float = 0.0
    total_hold_s: float = 0.0

    def add(self, decision: Decision) -> None:
        self.events += 1
        self.total_proposal_s += decision.proposal_s or 0.0
        self.total_hold_s += decision.hold_s

    @property
    def mean_proposal_s(self) -> float | None:
        return self.total_proposal_s / self.events if self.events else None

    @property
    def mean_hold_s(self) -> float | None:
        return self.total_hold_s / self.events if self.events else None


@dataclass
class ReplaySummary:
    outcomes: Counter[tuple[Status, Reason]] = field(default_factory=Counter)
    mid_route: int = 0
    mid_route_advised: int = 0
    bunched: HoldTotals = field(default_factory=HoldTotals)
    gapped: HoldTotals = field(default_factory=HoldTotals)
    first_rejections: dict[Reason, str] = field(default_factory=dict)
    """The service's own words, the first time that it gave each reason."""
    accuracy: Mapping[str, Accuracy] = field(default_factory=dict)
    """By predictor."""
    unjudged: str | None = None
    """Why the predictions could not be read."""
    held: bool = False

    def add(self, decision: Decision, mid_route: bool) -> None:
        self.outcomes[decision.status, decision.reason] += 1
        self.mid_route += mid_route
        self.held |= decision.hold_s > 0
        if decision.status is Status.REJECTED and decision.detail:
            self.first_rejections.setdefault(decision.reason, decision.detail)
        if not mid_route or decision.status is not Status.ADVISED:
            return
        self.mid_route_advised += 1
        headway_s, target_s = decision.forward_headway_s, decision.forward_target_s
        if headway_s is None or target_s is None:
            return
        if SPACING.is_bunched(headway_s, target_s):
            self.bunched.add(decision)
        elif SPACING.is_gap(headway_s, target_s, target_s):
            self.gapped.add(decision)

    @property
    def advised_share(self) -> float | None:
        """Of the mid-route events."""
        return self.mid_route_advised / self.mid_route if self.mid_route else None


def recorded_events(
    visits: pl.DataFrame, only: EventType | None = None, loads: bool = True
) -> pl.DataFrame:
    """The fields of `StopEvent` and `mid_route`, in time order.

    Each visit gives an `arrival`, then a `ready` and a `departure` at the time that it left.
    It is mid-route unless it is at the first or last recorded stop of its run.
    """
    timed = visits.filter(pl.coalesce("arrival", "departure").is_not_null())
    stop_order = pl.struct("stop_id", "stop_sequence").rle_id().over(_RUN)
    timed = timed.with_columns(stop_order=stop_order).with_columns(
        mid_route=pl.col("stop_order").is_between(
            0, pl.col("stop_order").max().over(_RUN), closed="none"
        ),
        arrival_load=pl.col("departure_load").shift().over(_RUN),
        run_start=pl.coalesce("arrival", "departure").min().over(_RUN),
    )
    sides = {"arrival": "arrival", "ready": "departure", "departure": "departure"}
    events = pl.concat(
        timed.with_row_index("visit").with_columns(
            type=pl.lit(kind, pl.Enum(_TYPES)),
            time=side,
            load=f"{side}_load" if loads else pl.lit(None, pl.Float64),
        )
        for kind, side in sides.items()
        if only in (None, kind)
    ).drop_nulls("time")
    if events.is_empty():
        raise FeedError(f"no visit has a time for {only} events")
    # Within one second, a bus ends its trip before it starts the next, and stops come in order.
    return events.sort("time", "run_start", "visit", "type").select(
        *(field.name for field in fields(StopEvent) if field.name in events.columns), "mid_route"
    )


def replay(
    events: pl.DataFrame,
    handle: Advisor,
    progress: Callable[[int], object] = lambda _: None,
    watched_from_s: float = math.inf,
    judged: tuple[Judge, Callable[[], bytes]] | None = None,
) -> ReplaySummary:
    """Send `recorded_events` to a client's or a controller's `handle`.

    From `watched_from_s` on, the batches are small enough for the buses to move smoothly.
    `judged` is a judge of the predictions, and what fetches the TripUpdates feed for it.
    """
    summary = ReplaySummary()
    for period in _between_polls(events) if judged else [events]:
        for batch in _batches(period, watched_from_s):
            sent = [StopEvent(**row) for row in batch.drop("mid_route").to_dicts()]
            for decision, mid_route in zip(handle(sent), batch["mid_route"], strict=True):
                summary.add(decision, mid_route)
            if judged:
                judged[0].hear(sent)
            progress(len(sent))
        if judged and not summary.unjudged:
            judge, fetch = judged
            try:
                judge.judge(fetch(), period["time"][-1])
            except ServiceError as error:
                summary.unjudged = str(error)
            summary.accuracy = judge.accuracy
    return summary


def _between_polls(events: pl.DataFrame) -> list[pl.DataFrame]:
    minute = (pl.col("time") // POLL_S).rle_id()
    poll = minute // (minute.max() // MOST_POLLS + 1)
    return events.with_columns(poll=poll).partition_by("poll", include_key=False)


def first_time_at(events: pl.DataFrame, clock: time, zone: ZoneInfo) -> float:
    """POSIX seconds, for a local time on the date of the first event."""
    first_s, last_s = events["time"][0], events["time"][-1]
    day = datetime.fromtimestamp(first_s, zone).date()
    if (time_s := datetime.combine(day, clock, zone).timestamp()) > last_s:
        ended = datetime.fromtimestamp(last_s, zone)
        raise FeedError(f"the records end at {ended:%H:%M}, before {clock:%H:%M}")
    return time_s


def _batches(events: pl.DataFrame, watched_from_s: float) -> Iterator[pl.DataFrame]:
    unwatched = events.filter(pl.col("time") < watched_from_s)
    yield from unwatched.iter_slices(BATCH)
    watched = events.slice(len(unwatched))
    for _, together in watched.group_by(pl.col("time") // WATCHED_BATCH_S, maintain_order=True):
        yield from together.iter_slices(BATCH)


def print_summary(summary: ReplaySummary, console: Console) -> None:
    total = summary.outcomes.total()
    outcomes = _table(["Status", "Reason"], ["Events", "Share"])
    for (status, reason), count in sorted(summary.outcomes.items()):
        outcomes.add_row(status, reason, f"{count:,}", f"{count / total:.1%}")
    console.print(outcomes)
    for reason, detail in summary.first_rejections.items():
        console.print(f"First {reason}: {detail!r}", markup=False)
    if summary.advised_share is not None:
        console.print(
            f"Mid-route events advised: {summary.advised_share:.1%} "
            f"({summary.mid_route_advised:,} of {summary.mid_route:,})"
        )

    advice = _table(["Buses", "Forward headway"], ["Events", "Mean proposal", "Mean hold"])
    for name, headway, totals in (
        ("bunched", f"under {BUNCHED_SHARE:.0%} of target", summary.bunched),
        ("gapped", f"over {GAP_HEADWAYS:.0%} of target", summary.gapped),
    ):
        means = (totals.mean_proposal_s, totals.mean_hold_s)
        shown = ("-" if mean_s is None else f"{mean_s:.1f} s" for mean_s in means)
        advice.add_row(name, headway, f"{totals.events:,}", *shown)
    console.print(advice)
    console.print(CAVEAT)
    _print_accuracy(summary, console)


def _print_accuracy(summary: ReplaySummary, console: Console) -> None:
    if not summary.accuracy:
        why = summary.unjudged or "no bus came to a stop within 15 minutes of a prediction"
        console.print(f"The predictions for riders' apps were not checked: {why}", markup=False)
        return
    table, scored = _table(["Predictions"], list(summary.accuracy)), summary.accuracy.values()
    for horizon in (each for each in HORIZONS if each in summary.accuracy[OURS].predictions):
        errors_s = (each.error_s[horizon] / each.predictions[horizon] for each in scored)
        table.add_row(f"Error, {horizon.name} ahead", *(f"{each:.0f} s" for each in errors_s))
    table.add_row("Mean error", *(f"{each.mean_error_s:.0f} s" for each in scored))
    table.add_row("ETA score", *(f"{each.eta_score:.1%}" for each in scored))
    console.print(table)
    checked = summary.accuracy[OURS].predictions.total()
    console.print(f"{checked:,} predicted arrivals were checked against the records.")
    if summary.held:
        console.print(
            "Ours allow for holds that were never made. To leave them out, serve --shadow."
        )


def _table(words: list[str], figures: list[str]) -> Table:
    return Table(*words, *(Column(name, justify="right") for name in figures), box=box.SIMPLE)
