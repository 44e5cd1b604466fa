"""Learning curves: means over stretches of steps, written as a table and a picture."""

import io
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from unbunch.errors import TrainingError
from unbunch.files import write_atomically


@dataclass
class Curves:
    rows: list[dict[str, float]] = field(default_factory=list)
    _stretch: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, step: int, figures: Mapping[str, float]) -> None:
        """Stops a run that has diverged."""
        for name, value in figures.items():
            if not math.isfinite(value):
                raise TrainingError(f"training diverged at step {step:,}: {name} is {value}")
            self._stretch[name].append(value)

    def close_stretch(self, step: int) -> None:
        means = {name: sum(values) / len(values) for name, values in self._stretch.items()}
        self.rows.append({"step": step} | means)
        self._stretch.clear()

    def write(self, folder: Path, boundary: int = 0) -> None:
        """`curves.csv` and `curves.png`, with a line at the step where the stage changes."""
        table = pl.DataFrame(self.rows, infer_schema_length=None)
        names = table.columns[1:]
        figure = Figure((11, 2.4 * math.ceil(len(names) / 3)), layout="constrained")
        for place, name in enumerate(names, 1):
            axes = figure.add_subplot(math.ceil(len(names) / 3), 3, place, xlabel="step")
            axes.plot(table["step"], table[name].to_numpy(), linewidth=1)
            axes.set_title(name.replace("_", " "))
            if boundary:
                axes.axvline(boundary, color="grey", linestyle=":")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=80)
        write_atomically(folder / "curves.csv", table.write_csv())
        write_atomically(folder / "curves.png", picture.getvalue())
