"""Turns recorded visits into the events that an AVL system would have sent, and sends them."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import get_args

import polars as pl

from unbunch.control.decisions import Decision
from unbunch.control.events import EventType, StopEvent
from unbunch.errors import FeedError
from unbunch.visits.summary import Summary

BATCH = 256
_RUN = ("service_date", "run_id")
_TYPES = get_args(EventType)


def recorded_events(
    visits: pl.DataFrame, only: EventType | None = None, loads: bool = True
) -> pl.DataFrame:
    """The fields of `StopEvent` and `mid_route`, in time order.

    Each visit gives an `arrival`, then a `ready` and a `departure` at the time that it left.
    It is mid-route unless it is at the first or last recorded stop of its run.
    """
    timed = visits.filter(pl.coalesce("arrival", "departure").is_not_null())
    call = pl.struct("stop_id", "stop_sequence").rle_id().over(_RUN)
    timed = timed.with_columns(call=call).with_columns(
        mid_route=pl.col("call").is_between(0, pl.col("call").max().over(_RUN), closed="none"),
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
    handle: Callable[[Sequence[StopEvent]], list[Decision]],
    progress: Callable[[int], object] = lambda _: None,
) -> Summary:
    """Send `recorded_events` to a client's or a controller's `handle`."""
    summary = Summary()
    for batch in events.iter_slices(BATCH):
        decisions = handle([StopEvent(**row) for row in batch.drop("mid_route").to_dicts()])
        for decision, mid_route in zip(decisions, batch["mid_route"], strict=True):
            summary.add(decision, mid_route)
        progress(len(decisions))
    return summary
