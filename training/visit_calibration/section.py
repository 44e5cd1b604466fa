"""The part of a report that sets the simulator beside the recorded days."""

from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

from training.visit_calibration.calibration import Calibrated
from training.visit_calibration.check import CV_RANGE, SIMULATED_DAYS, DayCheck
from unbunch.network.model import Network
from unbunch.results.charts import Chart, Plot, line_name, round_axis
from unbunch.results.report import render


def calibration_section(
    network: Network, facts: Mapping[str, str], checks: Sequence[DayCheck]
) -> Markup:
    checked = [(day.day, line) for day in checks for line in day.lines]
    highest = max((np.max([line.observed, line.high]) for _, line in checked), default=0.0)
    cv_axis, lines = round_axis(0.0, 1.05 * highest, "{:g}"), []
    for day, line in sorted(checked, key=lambda each: each[1].pattern):
        title, km = f"{line_name(network, line.pattern)}, {day}", line.distance_m / 1000
        plot = Plot(round_axis(0.0, km[-1], "{:g} km", most_ticks=4), cv_axis)
        paths = {
            "band": plot.band(km, line.low, line.high),
            "model m1": plot.lines([(km, line.median)]),
            "model m0": plot.lines([(km, line.observed)]),
        }
        lines.append((title, line, Chart(plot, paths)))
    band = f"{CV_RANGE[1] - CV_RANGE[0]:.0%} of {SIMULATED_DAYS} simulated days"
    return render(
        __package__, "calibration.html", facts=facts, checks=checks, lines=lines, band=band
    )


def calibration_page(calibrated: Calibrated) -> Markup:
    network = calibrated.network
    section = calibration_section(network, calibrated.facts(), calibrated.checks)
    return render(__package__, "calibration_page.html", name=network.name, section=section)
