"""What the commands that take a GTFS feed have in common."""

from typing import Annotated

import typer

Strict = Annotated[
    bool,
    typer.Option("--strict", help="Refuse a GTFS feed with a bad trip, instead of leaving it out."),
]
