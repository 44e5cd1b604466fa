from datetime import date

import numpy as np
import pytest

from tests.networks import line_network, separate_network
from training.fit.source import on_date, with_boardings, with_holding
from unbunch.errors import NetworkError
from unbunch.scenarios.scenario import prepare_scenario


def test_boardings_are_given_by_route_and_for_the_rest_together():
    network = with_boardings(separate_network(routes=3), ["600", "R1 = 1200"])
    timetable = prepare_scenario(network).timetable
    assert np.bincount(timetable.pattern, timetable.riders).tolist() == [300, 1200, 300]


def test_the_chosen_date_is_the_one_simulated():
    assert prepare_scenario(on_date(line_network(), date(2026, 6, 6))).timetable.day.day == 6


def test_control_stops_may_be_repeated_or_listed():
    holding = with_holding(line_network(), ["S7", "S1, S3"], 90, None).holding
    assert (holding.control_stops, holding.max_hold_s, holding.wait_weight) == ((1, 3, 7), 90, 2)


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda network: with_boardings(network, ["12,000"]), "not of the form 12000"),
        (lambda network: with_boardings(network, ["X=5"]), "the routes are R"),
        (lambda network: with_boardings(network, ["R=5", "9"]), "given already"),
        (lambda network: with_holding(network, ["S99"], None, None), "no stop 'S99'"),
        (lambda network: with_holding(network, [], float("nan"), None), "max_hold_s"),
        (lambda network: on_date(network, date(2030, 1, 1)), "nothing runs on 2030-01-01"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(choose, message):
    with pytest.raises(NetworkError, match=message):
        choose(line_network())
