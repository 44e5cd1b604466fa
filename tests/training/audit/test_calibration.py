from dataclasses import replace

import numpy as np
import pytest

from tests.networks import line_network
from training.audit.agreement import fit_calibration
from training.audit.calibration import Calibration, calibrate, read_calibration, write_calibration
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.core.rules import DEFAULT_RULES
from unbunch.errors import UnbunchError
from unbunch.network.model import Operations
from unbunch.scenarios.day import TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario


def staged(network, block=0):
    scenario = prepare_scenario(network)
    return stage_day(set_stage(scenario), draw_day(scenario, TUNING_SEEDS + block))


def unheld(day):
    return Simulation(day).run_rule(DEFAULT_RULES["none"]).trace


def test_a_calibration_changes_run_times_and_dwell_but_not_the_day_it_was_given():
    steady = Operations(run_cv=0.0, dispatch_sd_s=0.0, missed_trip_share=0.0)
    day = staged(line_network(riders=0.0, operations=steady))
    slower = unheld(calibrate(day, Calibration(run_scale=1.5, run_extra_s=2.0, door_extra_s=3.0)))
    plain = unheld(day)
    # The timetable's minute is 56 s of driving and 4 s of doors.
    np.testing.assert_allclose(plain.arrival_s[1] - plain.departure_s[0], 56.0)
    np.testing.assert_allclose(slower.arrival_s[1] - slower.departure_s[0], 86.0)
    np.testing.assert_allclose(slower.departure_s[1] - slower.arrival_s[1], 7.0)


def test_the_fit_finds_the_constants_of_another_simulator():
    days = [staged(line_network(), block) for block in range(3)]
    true = Calibration(0.9, 8.0, door_extra_s=1.5, min_dwell_extra_s=5.0, rider_scale=1.2)
    found = fit_calibration(days, [unheld(calibrate(day, true)) for day in days])
    assert (found.run_scale, found.run_extra_s) == pytest.approx((0.9, 8.0), abs=0.01)
    assert (found.door_extra_s, found.min_dwell_extra_s) == pytest.approx((1.5, 5.0), abs=0.3)
    assert found.rider_scale == pytest.approx(1.2, abs=0.03)


def test_too_few_links_are_not_fitted():
    day = staged(line_network(stops=3, trips=2))
    with pytest.raises(UnbunchError, match="raise --calibration-days"):
        fit_calibration([day], [unheld(day)])


def test_the_file_is_read_back_and_checked(tmp_path):
    path, fitted = tmp_path / "calibration.json", Calibration(run_scale=1.25)
    write_calibration(path, fitted)
    assert read_calibration(path) == fitted
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(UnbunchError, match="format version 2"):
        read_calibration(path)
    write_calibration(path, replace(fitted, run_scale=-1.0))
    with pytest.raises(UnbunchError, match="run_scale"):
        read_calibration(path)
