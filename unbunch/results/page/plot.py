"""SVG plots that stretch to the page's width while their text and strokes keep their size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from unbunch.arrays import Floats
from unbunch.results.page.markup import tag

SIDE = 2000
"""Marks are placed at whole coordinates in a square of this side, which is then stretched."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]

    def share(self, values: Floats | float) -> Floats:
        return np.atleast_1d((values - self.low) / (self.high - self.low))


def round_axis(low: float, high: float, label: str, most_ticks: int = 5) -> Axis:
    """Ticks at multiples of 1, 2 or 5 times a power of ten. `label` is a format string."""
    high = high if high > low else low + 1.0
    power = 10.0 ** math.floor(math.log10((high - low) / most_ticks))
    step = next(power * n for n in (1, 2, 5, 10, 20) if (high - low) / (power * n) < most_ticks)
    ticks = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, {tick: label.format(tick) for tick in ticks})


@dataclass(frozen=True)
class Plot:
    """`style` is a CSS class. A point with a NaN is left out."""

    x: Axis
    y: Axis

    def lines(self, lines: Iterable[tuple[Floats, Floats]], style: str) -> Element:
        paths = (" ".join(self._points(x, y)) for x, y in lines)
        return tag("path", d="".join(f"M{path}" for path in paths if path), class_=style)

    def band(self, x: Floats, low: Floats, high: Floats) -> Element:
        return self.lines([(np.append(x, x[::-1]), np.append(low, high[::-1]))], "band")

    def dots(self, x: Floats, y: Floats, style: str) -> Element:
        # A stroke of no length has a round cap, which stays round where a circle would stretch.
        return tag("path", d="".join(f"M{point}h0" for point in self._points(x, y)), class_=style)

    def draw(self, marks: Iterable[Element], description: str, height_px: int) -> Element:
        frame = []
        for value, label in self.x.ticks.items():
            at = f"{self.x.share(value)[0]:.2%}"
            frame.append(tag("line", x1=at, x2=at, y2="100%"))
            frame.append(tag("text", label, x=at, y="100%", dy=16, text_anchor="middle"))
        for value, label in self.y.ticks.items():
            at = f"{1 - self.y.share(value)[0]:.2%}"
            frame.append(tag("line", y1=at, y2=at, x2="100%"))
            frame.append(tag("text", label, x=-6, y=at, dy=4, text_anchor="end"))
        area = tag("svg", *marks, viewBox=f"0 0 {SIDE} {SIDE}", preserveAspectRatio="none")
        drawing = tag("svg", *frame, area, height=height_px, role="img", aria_label=description)
        return tag("div", drawing, class_="plot")

    def _points(self, x: Floats, y: Floats) -> list[str]:
        points = SIDE * np.column_stack([self.x.share(x), 1.0 - self.y.share(y)])
        return [f"{x:.0f},{y:.0f}" for x, y in points[~np.isnan(points).any(axis=1)]]
