"""Sums up each stop's recorded visits in sentences."""

from pathlib import Path

import polars as pl

from training.semantic.records import History
from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.network.model import Network
from unbunch.visits.reader import read_visits

MANY_VISITS = 30
SURGE_DISPERSION = 4.0
"""Variance over mean of boardings. Riders who come at random to uneven buses give about 2."""


def read_histories(path: Path, network: Network) -> dict[str, History]:
    """Ridership is judged from counts or, where there are none, from dwell."""
    ids = [stop.id for stop in network.stops]
    visits = read_visits(path, network.timezone)
    visits = visits.with_columns(with_known_ids(visits["stop_id"], ids))
    visits = visits.filter(pl.col("stop_id").is_in(ids))
    if visits.is_empty():
        raise FeedError(f"no stop_id in {path.name} is one of the network's, such as {ids[0]!r}")
    boardings = pl.col("boardings")
    use = boardings + pl.col("alightings").fill_null(0)
    if visits["boardings"].is_null().all():
        use = pl.col("departure") - pl.col("arrival")
    stops = visits.group_by("stop_id").agg(
        pl.len(), use=use.mean(), dispersion=boardings.var() / boardings.mean()
    )
    stops = stops.select(
        "stop_id",
        many=pl.col("len") >= MANY_VISITS,
        busy=pl.col("use") > pl.col("use").median(),
        surges=pl.col("dispersion").fill_nan(None) > SURGE_DISPERSION,
    )
    return {stop_id: _in_words(*facts) for stop_id, *facts in stops.iter_rows()}


def _in_words(many: bool, busy: bool | None, surges: bool | None) -> History:
    traffic = {True: "Foot traffic is high.", False: "Foot traffic is low.", None: ""}[busy]
    flow = {True: "People come in sudden crowds.", False: "People trickle in.", None: ""}[surges]
    observations = f"{'Many' if many else 'Only a few'} bus visits were recorded."
    return History(f"{traffic} {flow}".strip(), observations)
