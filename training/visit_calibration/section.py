"""The part of a report that sets the simulator beside the recorded days."""

import numpy as np
from markupsafe import Markup

from training.visit_calibration.calibration import CV_RANGE, SIMULATED_DAYS, Calibrated
from unbunch.results.charts import Chart, Plot, line_name, round_axis
from unbunch.results.report import render


def calibration_section(calibrated: Calibrated) -> Markup:
    checked = [(day.day, line) for day in calibrated.checks for line in day.lines]
    highest = max((np.max([line.observed, line.high]) for _, line in checked), default=0.0)
    cv_axis, lines = round_axis(0.0, 1.05 * highest, "{:g}"), []
    for day, line in sorted(checked, key=lambda each: each[1].pattern):
        title, km = f"{line_name(calibrated.network, line.pattern)}, {day}", line.distance_m / 1000
        plot = Plot(round_axis(0.0, km[-1], "{:g} km", most_ticks=4), cv_axis)
        paths = {
            "band": plot.band(km, line.low, line.high),
            "model m1": plot.lines([(km, line.median)]),
            "model m0": plot.lines([(km, line.observed)]),
        }
        lines.append((title, line, Chart(plot, paths)))
    band = f"{CV_RANGE[1] - CV_RANGE[0]:.0%} of {SIMULATED_DAYS} simulated days"
    return render(__package__, "calibration.html", calibrated=calibrated, lines=lines, band=band)


def calibration_page(calibrated: Calibrated) -> Markup:
    name, section = calibrated.network.name, calibration_section(calibrated)
    return render(__package__, "calibration_page.html", name=name, section=section)
