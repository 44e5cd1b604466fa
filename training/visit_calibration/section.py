"""The part of a report that sets the simulator beside the recorded days."""

from xml.etree.ElementTree import Element

import numpy as np

from training.visit_calibration.calibration import CV_RANGE, SIMULATED_DAYS, Calibrated
from unbunch.results.page.lines import line_name
from unbunch.results.page.markup import definitions, folded, legend, tag
from unbunch.results.page.plot import Plot, round_axis
from unbunch.results.page.tables import cell, table


def calibration_section(calibrated: Calibrated) -> Element:
    facts = {name: f"{text[0].upper()}{text[1:]}." for name, text in calibrated.facts().items()}
    section = tag("section", tag("h2", "The simulator and your records"), definitions(facts))
    lines = [(day.day, line) for day in calibrated.checks for line in day.lines]
    if not lines:
        return section
    highest = max(np.max([line.observed, line.high]) for _, line in lines)
    cv_axis, charts, rows = round_axis(0.0, 1.05 * highest, "{:g}"), [], []
    for day, line in sorted(lines, key=lambda each: each[1].pattern):
        title, km = f"{line_name(calibrated.network, line.pattern)}, {day}", line.distance_m / 1000
        plot = Plot(round_axis(0.0, km[-1], "{:g} km", most_ticks=4), cv_axis)
        marks = [
            plot.band(km, line.low, line.high),
            plot.lines([(km, line.median)], "model m1"),
            plot.lines([(km, line.observed)], "model m0"),
        ]
        charts.append(tag("figure", tag("figcaption", title), plot.draw(marks, title, 130)))
        cells = [
            cell(
                f"{line.observed[n]:.2f}",
                f"{'within' if inside else 'outside'} {line.low[n]:.2f} to {line.high[n]:.2f}",
            )
            for n, inside in zip(line.points, line.inside, strict=True)
        ]
        rows.append((title, cells))
    trips = [
        (
            str(day.day),
            [
                cell(f"{day.observed_trip_s / 60:.1f}"),
                cell(f"{day.simulated_trip_s / 60:.1f}", f"{day.trip_error:+.1%}"),
            ],
        )
        for day in calibrated.checks
    ]
    band = f"{CV_RANGE[1] - CV_RANGE[0]:.0%} of {SIMULATED_DAYS} simulated days"
    section.extend(
        [
            tag("h3", "Headway CV along the route, with no control"),
            tag("p", "Visits that were not recorded are hidden from the simulated days too."),
            legend([("model m0", "recorded"), ("model m1", "simulated median"), ("band", band)]),
            tag("div", *charts, class_="multiples"),
            folded("The checks", table(["Recorded CV", "Start", "Middle", "End"], rows)),
            folded("Mean trip time", table(["Minutes", "Recorded", "Simulated"], trips)),
        ]
    )
    return section
