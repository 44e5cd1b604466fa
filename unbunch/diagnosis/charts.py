"""Draws one line's charts: regularity by stop and hour, its buses on a day, and its trend."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from math import ceil

import numpy as np
import polars as pl

from unbunch.arrays import Floats
from unbunch.diagnosis.causes import LineStop, recorded_stops
from unbunch.diagnosis.heat import GRADES
from unbunch.diagnosis.lines import LineDiagnosis
from unbunch.network.model import Network
from unbunch.results.charts import Axis, Chart, Plot, distance_km, round_axis

MOST_LABELS = 20
LABEL_LENGTH = 28
WINDOW_HOURS = 3
MOST_TRIPS = 80
FEWEST_WEEKS = 2
DRAWN = (
    *("line", "service_date", "run", "pattern", "position", "time_s", "hour"),
    *("known", "missed", "in_hours", "bunched", "waited_s"),
)
"""The columns of the visits that the paths of buses need."""


@dataclass(frozen=True)
class LineCharts:
    heat_map: Chart
    profile: Chart
    """Excess wait, on the heat map's rows."""
    days: list[tuple[date, Chart]]
    """The typical one and the worst, or the only one."""
    trend: Chart | None
    """Excess wait by week."""


def draw_line(
    service: pl.LazyFrame, found: LineDiagnosis, network: Network, most_stops: int
) -> LineCharts:
    """`service` is the line's `DRAWN`. Of more than `most_stops`, an even sample is drawn."""
    shown = list(dict.fromkeys([found.worst_date, found.typical_date]))
    line = service.filter(pl.col("service_date").is_in(shown)).collect()
    stops = recorded_stops(found.stops)
    every = ceil(len(stops) / most_stops)
    stops = [stop for n, stop in enumerate(stops) if stop.timepoint or n % every == 0]
    rows = Axis(len(stops), 0.0, _labels(stops, np.linspace(0.5, len(stops) - 0.5, len(stops))))
    km = distance_km(network, found.pattern)
    if not km[-1] > 0:
        km = np.arange(len(km), dtype=np.float64)
    along = Axis(km[-1], 0.0, _labels(stops, km[[stop.position for stop in stops]]))
    places = _places(line, network, found.pattern, km, {stop.position for stop in stops})
    days, start = [], None
    for day in shown:
        visits = line.filter(service_date=day)
        start = _window_start(visits, start)
        plot = Plot(_clock(start, start + WINDOW_HOURS), along)
        visits = visits.join(places, ["pattern", "position"], maintain_order="left")
        days.append((day, _bus_paths(visits, plot)))
    heat_map = _heat_map(found, stops, rows)
    return LineCharts(heat_map, _profile(stops, found, rows), days[::-1], _trend(found))


def _labels(stops: list[LineStop], at: Floats) -> dict[float, str]:
    """Timepoints first, then any other stop whose name has room."""
    room = float(at[-1] - at[0]) / MOST_LABELS
    labels: dict[float, str] = {}
    for stop, place in sorted(
        zip(stops, at.tolist(), strict=True), key=lambda s: not s[0].timepoint
    ):
        wanted = stop.timepoint or len(stops) <= MOST_LABELS
        if wanted and all(abs(place - other) > room for other in labels):
            long = len(stop.name) > LABEL_LENGTH
            labels[place] = stop.name[: LABEL_LENGTH - 1].rstrip() + "…" if long else stop.name
    return labels


def _clock(first: int, last: int) -> Axis:
    hours = range(first, last + 1, ceil((last - first) / 8))
    return Axis(first, last, {hour: f"{hour % 24:02}:00" for hour in hours})


def _heat_map(found: LineDiagnosis, stops: list[LineStop], rows: Axis) -> Chart:
    grades = {(cell.hour, cell.position): cell.grade for cell in found.stop_hours}
    hours = sorted({hour for hour, _ in grades}) or [found.worst_hour]
    plot = Plot(_clock(hours[0], hours[-1] + 1), rows)
    paths = dict.fromkeys(GRADES, "")
    for hour in hours:
        top = 0
        for letter, alike in groupby(grades.get((hour, s.position)) for s in stops):
            bottom = top + len(list(alike))
            if letter:
                sides = np.array([hour, hour + 1.0])
                paths[letter] += plot.band(sides, np.full(2, top), np.full(2, bottom))
            top = bottom
    paths = {f"grade {letter}": path for letter, path in paths.items() if path}
    if worst := found.worst_stretch:
        top = sum(stop.position < worst.start_position for stop in stops)
        bottom = max(sum(stop.position <= worst.end_position for stop in stops), top + 1)
        sides = np.array([worst.hour, worst.hour + 1.0])
        paths["worst"] = plot.band(sides, np.full(2, top), np.full(2, bottom)) + "z"
    return Chart(plot, paths)


def _trend(found: LineDiagnosis) -> Chart | None:
    if len(found.weeks) < FEWEST_WEEKS:
        return None
    days = np.array([week.monday.toordinal() for week in found.weeks], dtype=np.float64)
    minutes = np.array([week.excess_wait_s for week in found.weeks], dtype=np.float64) / 60
    marked = (week.monday for week in found.weeks[:: ceil(len(days) / 4)])
    weeks = Axis(days[0], days[-1], {day.toordinal(): f"{day.day} {day:%b}" for day in marked})
    low, high = np.nanmin(minutes, initial=0.0), np.nanmax(minutes, initial=1.0)
    plot = Plot(weeks, round_axis(low, 1.05 * high, "{:g}", 4))
    paths = {"model m0": plot.lines([(days, minutes)]), "hold short": plot.dots(days, minutes)}
    return Chart(plot, paths)


def _profile(stops: list[LineStop], found: LineDiagnosis, rows: Axis) -> Chart:
    minutes = np.array([stop.excess_wait_s for stop in stops], dtype=np.float64) / 60
    low, high = np.nanmin(minutes, initial=0.0), np.nanmax(minutes, initial=1.0)
    plot = Plot(round_axis(low, 1.05 * high, "{:g}", 4), Axis(rows.low, rows.high, {}))
    row = np.linspace(0.5, len(stops) - 0.5, len(stops))
    held = np.array([stop in found.holding.stops for stop in stops])
    paths = {
        "model m0": plot.lines([(minutes, row)]),
        "hold long": plot.dots(minutes[held], row[held]),
    }
    return Chart(plot, paths)


def _places(
    line: pl.DataFrame, network: Network, main: int, km: Floats, drawn: set[int]
) -> pl.DataFrame:
    """Where the stops of each pattern are on the main one. Those of a branch are left out."""
    stops, rows = network.patterns[main].stops, []
    for pattern in line["pattern"].unique():
        own, at = network.patterns[pattern].stops, 0
        for position, stop in enumerate(own):
            if stop in stops[at:]:
                at = stops.index(stop, at) + 1
                if at - 1 in drawn or position in (0, len(own) - 1):
                    rows.append((pattern, position, float(km[at - 1])))
    return pl.DataFrame(rows, ["pattern", "position", "km"], orient="row")


def _window_start(visits: pl.DataFrame, wanted: int | None) -> int:
    """The hour from which riders waited longest, unless the day has headways from `wanted`."""
    waited = visits.filter(pl.col("waited_s") > 0).group_by("hour").agg(pl.sum("waited_s"))
    by_hour: dict[int, float] = dict(waited.iter_rows())
    if wanted is not None and wanted + WINDOW_HOURS // 2 in by_hour:
        return wanted
    return max(
        sorted(by_hour), key=lambda hour: sum(by_hour.get(hour + n, 0) for n in range(WINDOW_HOURS))
    )


def _bus_paths(visits: pl.DataFrame, plot: Plot) -> Chart:
    hours = pl.col("time_s") / 3600
    in_view = hours.is_between(plot.x.low, plot.x.high)
    visits = visits.with_columns(hours=hours).filter(
        (in_view | in_view.shift() | in_view.shift(-1)).over("run")
    )
    visits = visits.filter(pl.col("run").rank("dense") <= MOST_TRIPS)

    def stretches(chosen: pl.Expr) -> Iterator[tuple[Floats, Floats]]:
        """The links that end at the chosen visits."""
        ends = chosen.fill_null(False) & (pl.col("run") == pl.col("run").shift()).fill_null(False)
        points = visits.with_columns(stretch=(~ends).cum_sum()).filter(pl.len().over("stretch") > 1)
        for x, y in (
            points.group_by("stretch", maintain_order=True).agg("hours", "km")[:, 1:].rows()
        ):
            yield np.array(x), np.array(y)

    known, missed = pl.col("known") & pl.col("known").shift(), pl.col("missed")
    styles = {
        "unrecorded": ~known & ~missed & pl.col("in_hours"),
        "missed": missed,
        "bus": known,
        "bunched": known & pl.col("bunched"),
    }
    return Chart(plot, {style: plot.lines(stretches(chosen)) for style, chosen in styles.items()})
