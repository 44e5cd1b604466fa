import numpy as np

from tests.networks import line_network
from tests.results import episodes_of, results_of
from unbunch.results.comparison import compare
from unbunch.results.page.time_space import time_space_section
from unbunch.scenarios.scenario import prepare_scenario


def test_holds_and_bunching_are_drawn_where_they_happened():
    scenario = prepare_scenario(line_network(stops=3, trips=3))
    unheld, held = results_of("none", blocks=1), results_of("general", blocks=1)
    # Without control the second bus leaves 280 s late, 20 s ahead of the third.
    episodes = episodes_of(scenario, unheld, late_s=np.repeat([0, 280, 0], 3))
    episodes += episodes_of(scenario, held, hold_s=48.0 * (np.arange(9) == 4))
    section = time_space_section(compare(unheld + held), scenario, episodes)
    without, with_control = (
        {path.get("class"): path.get("d") for path in figure.iter("path")}
        for figure in section.iter("figure")
    )
    # 2,000 units span 08:00 to 10:00, and run down from the last stop.
    assert without["bunched"].startswith("M167,2000 183,1000")
    assert (without["hold long"], with_control["bunched"]) == ("", "")
    assert with_control["hold long"] == "M93,1000h0"
    assert with_control["bus"].count("M") == 3
