"""`unbunch train`: gathers the learners' commands."""

import typer

from training.dqn.cli import dqn
from training.general.cli import general
from training.h2o.cli import h2o

app = typer.Typer(help="Train a model and write its bundle.", no_args_is_help=True)
app.command()(general)
app.command()(h2o)
app.command()(dqn)


@app.callback()
def train() -> None:
    """Train a model and write its bundle."""
