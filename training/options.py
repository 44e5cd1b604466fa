"""The command-line options that the training commands share."""

from pathlib import Path
from typing import Annotated

import typer

Workers = Annotated[
    int | None, typer.Option("--workers", min=1, help="Jobs to run at once. Default: one a core.")
]
RayAddress = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Run on the Ray cluster at this HOST:PORT."),
]

Cache = Annotated[
    Path | None,
    typer.Option(
        "--cache",
        file_okay=False,
        help="The folder of finished episodes, which commands can share. Default: by the output.",
    ),
]
CalibrationFile = Annotated[
    Path | None,
    typer.Option("--calibration", help="The audit's calibration.json, for the fast simulator."),
]
FirstSeed = Annotated[int, typer.Option("--first-seed", min=0, help="The first block's seed.")]

BundleFolder = Annotated[Path, typer.Option("--out", file_okay=False, help="The bundle's folder.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=1000, help="The first training seed.")]
Seeds = Annotated[int, typer.Option("--seeds", min=1, max=100, help="Several go in OUT/seed-N.")]
