"""The command-line options that choose a `Pool`."""

from typing import Annotated

import typer

Workers = Annotated[
    int | None, typer.Option("--workers", min=1, help="Jobs to run at once. Default: one a core.")
]
RayAddress = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Run on the Ray cluster at this HOST:PORT."),
]
