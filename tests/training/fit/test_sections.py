"""The sections that a fit adds to its report, from made-up figures."""

import numpy as np

from tests.browser import browser  # noqa: F401
from tests.handed_on import check_report
from tests.networks import DAY, line_network
from tests.results import episodes_of, results_of
from training.fit.places import PLACES, ControlStop
from training.fit.savings import RouteSaving, Savings
from training.fit.sections import assumptions_section, places_section, planning_section
from training.visit_calibration.check import DayCheck, LineCheck
from training.visit_calibration.section import calibration_section
from unbunch.results.comparison import compare
from unbunch.results.report import write_results
from unbunch.results.statistics import Estimate
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def test_a_fits_report_can_be_handed_on(tmp_path, browser):  # noqa: F811
    scenario = prepare_scenario(network := line_network(stops=20))
    results = [
        result
        for model, y_s in (("none", 0), ("welfare", [[-9]] * 5 + [[4]]), ("fitted", -30))
        for result in results_of(model, y_s, blocks=6, demands=(1.0,))
    ]
    saved = Estimate(12_345.0, 10_000.0, 14_690.0)
    route = RouteSaving(0, 23_456.0, 9_000.0, -5_655.0, saved, saved, 120.0, 95.0, assumed=True)
    cv = np.linspace(0.2, 0.8, 20)
    line = LineCheck(0, np.arange(20) * 500.0, cv, cv - 0.15, cv - 0.05, cv + 0.1)
    stops = [("Route R", [ControlStop(stop, 0.25) for stop in network.stops])]
    savings = Savings(30, [route], saved, {3: saved, 7: saved}, saved)
    sections = [
        places_section(dict.fromkeys(PLACES.values(), compare(results)), stops),
        planning_section(network, scenario.rules, "It tested best.", savings),
        assumptions_section(network, boardings_given=False, limits=None),
        calibration_section(
            network, {"Used": "3 days"}, [DayCheck(DAY, True, 1200, 1230, [line], {})]
        ),
    ]
    episodes, drained = episodes_of(scenario, results), Conditions(drained=True)
    write_results(
        tmp_path, scenario, episodes, simulator="fast", conditions=drained, sections=sections
    )
    first_screen = check_report(browser, tmp_path / "report.html")
    assert "fitted: Unbunch's default neural network, trained further" in first_screen
    assert "the fast simulator, Unbunch's own model of buses and riders" in first_screen
