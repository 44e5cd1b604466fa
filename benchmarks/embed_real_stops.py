"""Embeds a real feed's stops twice, and tests whether they predict left-out stops' boardings.

FOLDER holds `gtfs.zip` and, for the prediction, `stop_visits.csv`, which the models never see.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import typer

from unbunch import import_gtfs
from unbunch.arrays import Floats
from unbunch.embeddings.cache import read_cache
from unbunch.embeddings.tags import TAGS
from unbunch.network.store import save_network
from unbunch.results.statistics import estimate
from unbunch.visits.stop_visits import read_visits

RIDGE = 1.0


def left_out_errors(inputs: Floats, boardings: Floats) -> Floats:
    """Of ridge regression on all the other stops. With no inputs, that is their mean."""
    design = np.column_stack([np.ones(len(inputs)), inputs])
    penalty = RIDGE * np.diag(np.arange(design.shape[1]) > 0)
    hat = design @ np.linalg.solve(design.T @ design + penalty, design.T)
    return (boardings - hat @ boardings) / (1 - hat.diagonal())


def main(folder: Path) -> None:
    network = import_gtfs(folder / "gtfs.zip")
    with TemporaryDirectory() as scratch:
        path, out = Path(scratch, "network.json"), Path(scratch, "stops.json")
        save_network(network, path)
        for _ in range(2):
            started = time.monotonic()
            command = [sys.executable, "-m", "unbunch", "stops", "embed", path, "--out", out]
            subprocess.run(command, check=True)
            print(f"That took {time.monotonic() - started:.1f} s", flush=True)
        stops = read_cache(out).stops
    if not (folder / "stop_visits.csv").exists():
        return
    visits = read_visits(folder / "stop_visits.csv", network.timezone)
    means = visits.group_by("stop_id").agg(pl.col("boardings").mean()).drop_nulls().rows()
    known = [(stops[stop_id], mean) for stop_id, mean in means if stop_id in stops]
    boardings = np.array([mean for _, mean in known])
    plain = left_out_errors(np.zeros((len(known), 0)), boardings) ** 2
    inputs = {
        "The eight numbers": [stop.vector for stop, _ in known],
        "The tags themselves": [[tag in stop.tags for tag in TAGS] for stop, _ in known],
    }
    print(f"| {len(known)} stops | RMS error | Change in squared error (95% interval) |")
    print(f"|---|---|---|\n| The mean | {plain.mean() ** 0.5:.2f} | |")
    for name, rows in inputs.items():
        told = left_out_errors(np.array(rows, float), boardings) ** 2
        change = estimate((told - plain) / plain.mean())
        print(
            f"| {name} | {told.mean() ** 0.5:.2f} | "
            f"{change.mean:+.0%} ({change.low:+.0%} to {change.high:+.0%}) |"
        )


if __name__ == "__main__":
    typer.run(main)
