import numpy as np
import pytest

from unbunch import load_network
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def day_of(name):
    return draw_day(prepare_scenario(load_network(name)), 1, Conditions())


@pytest.mark.parametrize(("name", "buses"), [("campus-a", 5), ("campus-b", 4)])
def test_a_fixed_fleet_makes_all_the_laps(name, buses):
    day = day_of(name)
    assert len(set(day.bus)) == buses < len(day.bus) / 5


def test_riders_crowd_a_lecture_hall_as_classes_change_but_not_a_dormitory():
    day = day_of("campus-a")
    names = [stop.name for stop in day.scenario.network.stops]

    def share_at_ten_to(name):
        start_s = day.riders.start_s[day.riders.origin == names.index(name)]
        return np.mean(start_s % 3600 >= 3000)

    assert share_at_ten_to("Forum Building") == pytest.approx(0.7 + 0.3 / 6, abs=0.1)
    assert share_at_ten_to("Alder Hall") == pytest.approx(1 / 6, abs=0.06)
