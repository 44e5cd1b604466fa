"""Says which of the timetable's runs each recorded bus made, and joins a run recorded in pieces."""

from collections import defaultdict
from datetime import date

import polars as pl

from unbunch.network.calendar import departures
from unbunch.network.model import Network
from unbunch.network.timetable import LONGEST_HEADWAY_S
from unbunch.visits.notes import Notes

OVERLAP_STOPS = 2
"""Two pieces of one run may both have this many stops."""
SAME_PACE_S = 300.0
"""One piece goes on from another if the bus lost or gained no more than this between them."""
RELIEF_S = 2700.0
"""Or this, on one timetabled trip: a relief bus may be long in coming."""

PIECE = ("service_date", "run_id", "trip")
_SCHEDULED = ("service_date", "whole_trip", "nominal_s")
_WHOLE = ("service_date", "whole_id", "whole_trip")


def place_on_runs(visits: pl.DataFrame, network: Network, notes: Notes) -> pl.DataFrame:
    """A row for each `PIECE`, from whole days of visits with a `time_s` and an `offset_s`.

    `whole_id` and `whole_trip` are those of the run that it is part of, and `start_s` that run's
    own start, if it has one. `nominal_s` is the start of the timetable's run that it stands for.
    Of several buses on one such run, all but the best recorded are `extra`.
    """
    started_s, position = pl.col("time_s") - pl.col("offset_s"), pl.col("position")
    first, last = position.arg_min(), position.arg_max()
    pieces = visits.group_by(PIECE).agg(
        pl.col("pattern", "start_s", "vehicle_id").first(),
        started_s=started_s.median(),
        first_started_s=started_s.get(first),
        last_started_s=started_s.get(last),
        first_s=pl.col("time_s").get(first),
        first=position.min(),
        last=position.max(),
        size=position.n_unique(),
    )
    pieces = _join_pieces(_near_starts(pieces, network))
    runs = _spread_out(
        pieces.filter(run_id=pl.col("whole_id"), trip=pl.col("whole_trip")), pieces, network
    )
    if len(runs) < len(pieces):
        notes.remark("Where a trip was recorded in pieces, they were joined into one run.")
    runs = runs.sort("size", "whole_id", descending=[True, False]).select(
        *_WHOLE, "start_s", "nominal_s", extra=~pl.struct(_SCHEDULED).is_first_distinct()
    )
    return pieces.select(*PIECE, "whole_id", "whole_trip").join(runs, _WHOLE)


def _near_starts(pieces: pl.DataFrame, network: Network) -> pl.DataFrame:
    """A run by frequency that names no start takes the nearest nominal one."""
    starts = pl.DataFrame(
        [
            (trip, float(start_s), timetabled, bool(network.trips[trip].frequencies))
            for trip in pieces["trip"].unique()
            for start_s, timetabled in sorted(departures(network.trips[trip]))
        ],
        {
            "trip": pl.Int32,
            "nominal_s": pl.Float64,
            "timetabled": pl.Boolean,
            "by_frequency": pl.Boolean,
        },
        orient="row",
    )
    pieces = pieces.with_columns(started_s=pl.coalesce("start_s", "started_s"))
    pieces = pieces.sort("started_s", *PIECE).join_asof(
        starts,
        left_on="started_s",
        right_on="nominal_s",
        by="trip",
        strategy="nearest",
        check_sortedness=False,
    )
    return pieces.with_columns(pl.coalesce("start_s", pl.when("by_frequency").then("nominal_s")))


def _join_pieces(pieces: pl.DataFrame) -> pl.DataFrame:
    """Adds `whole_id` and `whole_trip`: those of the piece that speaks for the whole run."""
    # A bus that corrects its log-on has a piece on a trip that another bus may have made.
    contested = pl.len().over("service_date", "trip", "nominal_s") > 1
    pieces = pieces.with_columns(whole_id="run_id", whole_trip="trip", contested=contested)
    pieces = _chain(pieces, ("service_date", "pattern", "vehicle_id"), pl.lit(SAME_PACE_S))
    slack_s = pl.when("timetabled").then(RELIEF_S).otherwise(SAME_PACE_S)
    return _chain(pieces, _SCHEDULED, slack_s)


def _chain(pieces: pl.DataFrame, alike: tuple[str, ...], slack_s: pl.Expr) -> pl.DataFrame:
    """Joins each piece to the one before that is `alike`, if it goes on from where that ended."""
    first, last = pl.col("first"), pl.col("last")
    lost_s = pl.col("first_started_s") - pl.col("last_started_s").shift()
    goes_on = pl.all_horizontal(
        *(pl.col(column) == pl.col(column).shift() for column in alike),
        first > pl.max_horizontal(first.shift(), last.shift() - OVERLAP_STOPS),
        last > last.shift(),
        lost_s.is_between(-SAME_PACE_S, slack_s),
    )
    pieces = pieces.sort(*alike, "first_s", "run_id")
    pieces = pieces.with_columns(chain=(~goes_on.fill_null(False)).cum_sum())
    if pieces["chain"][-1] == len(pieces):
        return pieces
    names = pl.col("whole_id", "whole_trip", "nominal_s")
    best = names.sort_by(~pl.col("contested"), "size", "first").last()
    # A run that an earlier round joined follows whichever of its pieces is joined in this one.
    pieces = pieces.with_columns(pl.col("chain").min().over(_WHOLE))
    return pieces.with_columns(best.over("chain"))


def _spread_out(runs: pl.DataFrame, pieces: pl.DataFrame, network: Network) -> pl.DataFrame:
    """Where buses keep to no timetable, two may be nearest to one run. One takes an empty run."""
    sizes = pieces.group_by(_WHOLE).agg(pl.sum("size"))
    runs = runs.drop("size").join(sizes, _WHOLE).sort("start_s", "whole_id")
    seconds = runs.with_row_index().filter(
        ~pl.struct(_SCHEDULED).is_first_distinct() & ~pl.col("timetabled")
    )
    taken: defaultdict[tuple[date, int], set[float]] = defaultdict(set)
    for day, trip, nominal_s in runs.filter(timetabled=False).select(_SCHEDULED).iter_rows():
        taken[day, trip].add(nominal_s)
    nominals_s = runs["nominal_s"].to_list()
    for row, day, trip, start_s in seconds["index", "service_date", "trip", "start_s"].iter_rows():
        empty = [
            (abs(other_s - start_s), other_s)
            for other_s, timetabled in departures(network.trips[trip])
            if not timetabled and other_s not in taken[day, trip]
        ]
        if empty and min(empty)[0] <= LONGEST_HEADWAY_S:
            nominals_s[row] = min(empty)[1]
            taken[day, trip].add(nominals_s[row])
    return runs.with_columns(nominal_s=pl.Series(nominals_s, dtype=pl.Float64))
