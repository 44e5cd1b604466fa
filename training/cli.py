"""`unbunch train`: gathers the learners' commands."""

import typer

from training.general.cli import general

app = typer.Typer(help="Train a model and write its bundle.", no_args_is_help=True)
app.command()(general)


@app.callback()
def train() -> None:
    """Train a model and write its bundle."""
