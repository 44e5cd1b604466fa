"""The command-line options that the training commands share."""

from pathlib import Path
from typing import Annotated

import typer

from unbunch.pool import options

Workers = options.Workers
RayAddress = options.RayAddress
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
FirstSeed = Annotated[int, typer.Option("--first-seed", min=0, help="The first day's seed.")]

BundleFolder = Annotated[Path, typer.Option("--out", file_okay=False, help="The bundle's folder.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=1000, help="The first training seed.")]
Seeds = Annotated[int, typer.Option("--seeds", min=1, max=100, help="Several go in OUT/seed-N.")]
