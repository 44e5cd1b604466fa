"""Tests whether stop tags predict Chicago's boardings, which neither they nor the weights saw.

FOLDER holds route 20's `gtfs.zip` and `stop_visits.csv`. Run it again to resume.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import typer

from training.fit.demand_prior import WEIGHTS, with_demand_prior
from training.semantic.cli import embed
from unbunch import import_gtfs
from unbunch.arrays import Floats
from unbunch.embeddings.cache import read_cache
from unbunch.network.model import Network
from unbunch.network.store import save_network
from unbunch.results.statistics import estimate
from unbunch.visits.records import read_stop_visits

CONNECTING_STREETS = {
    *("Austin", "Central", "Laramie", "Cicero", "Pulaski", "Homan", "Kedzie", "California"),
    *("Western", "Damen", "Ashland", "Halsted", "Jefferson", "Clinton", "Canal", "Franklin"),
    *("Lasalle", "Clark", "Dearborn", "State", "Wabash", "Michigan", "Columbus"),
}
"""Streets with other routes. Model-labelled from memory, since this feed has only the one route."""
VOLUME = {"volume:busy": 2.0}


def with_connecting_streets(network: Network) -> Network:
    """As if the route had been imported from the agency's whole feed."""
    streets = (set(re.split(" & |/", stop.name.title())) for stop in network.stops)
    stops = tuple(
        replace(stop, other_routes=tuple(sorted(own & CONNECTING_STREETS)))
        for stop, own in zip(network.stops, streets, strict=True)
    )
    return replace(network, stops=stops)


def squared_errors(network: Network, counted: dict[str, float]) -> Floats:
    """Of each stop's boardings a visit, on each direction's longest pattern, given their total."""
    by_length = sorted(network.patterns, key=lambda pattern: len(pattern.stops))
    errors = []
    for pattern in {pattern.direction_id: pattern for pattern in by_length}.values():
        ids = (network.stops[stop].id for stop in pattern.stops)
        pairs = zip(pattern.demand.boarding, ids, strict=True)
        weight, seen = np.transpose([(w, counted[id_]) for w, id_ in pairs if w and id_ in counted])
        errors.append((weight / weight.sum() * seen.sum() - seen) ** 2)
    return np.concatenate(errors)


def main(folder: Path, out: Path = Path("runs/demand-prior")) -> None:
    alone = import_gtfs(folder / "gtfs.zip")
    visits, _ = read_stop_visits(folder / "stop_visits.csv", alone.timezone)
    counted = dict(visits.group_by("stop_id").agg(pl.col("boardings").mean()).drop_nulls().rows())
    even = squared_errors(alone, counted)
    rows = [f"| {len(even)} stops | Tags | RMS error | Change in squared error (95% interval) |"]
    rows += ["|---|---|---|---|", f"| An even spread | | {even.mean() ** 0.5:.2f} | |"]
    out.mkdir(parents=True, exist_ok=True)
    for name, network in {"alone": alone, "connected": with_connecting_streets(alone)}.items():
        save_network(network, out / "network.json")
        embed(str(out / "network.json"), out / f"{name}.json")
        cache = read_cache(out / f"{name}.json")
        for tags, weights in {
            "network": WEIGHTS,
            "volume": VOLUME,
            "both": WEIGHTS | VOLUME,
        }.items():
            errors = squared_errors(with_demand_prior(network, cache, weights), counted)
            change = estimate((errors - even) / even.mean())
            rows.append(
                f"| {name} | {tags} | {errors.mean() ** 0.5:.2f} | "
                f"{change.mean:+.0%} ({change.low:+.0%} to {change.high:+.0%}) |"
            )
    print("\n".join(rows))


if __name__ == "__main__":
    typer.run(main)
