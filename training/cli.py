"""`unbunch train`: gathers the learners' commands. Only the one that is called is imported."""

from importlib.metadata import EntryPoint

import typer

from unbunch.cli import LazyCommands


class Learners(LazyCommands):
    def entry_points(self) -> list[EntryPoint]:
        names = "general", "h2o", "dqn"
        return [EntryPoint(name, f"training.{name}.cli:{name}", self.group) for name in names]


app = typer.Typer(cls=Learners, no_args_is_help=True)


@app.callback()
def train() -> None:
    """Train a model and write its bundle."""
