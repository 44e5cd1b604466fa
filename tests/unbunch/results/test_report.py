import json
from dataclasses import replace

import numpy as np
import pytest
from markupsafe import Markup

from tests.browser import browser  # noqa: F401
from tests.handed_on import check_report
from tests.networks import line_network, loop_network, separate_network
from tests.results import episodes_of, results_of
from unbunch.bundle.store import shipped_bundles
from unbunch.core.rules import DEFAULT_RULES
from unbunch.dispatch.limits_file import STREET
from unbunch.errors import UnbunchError
from unbunch.network.model import Route
from unbunch.network.store import load_network
from unbunch.results.report import write_results
from unbunch.results.terms import model_meaning
from unbunch.scenarios.scenario import Conditions, prepare_scenario

MARKUP = "</title><img src=x onerror=alert(1)>\"'&amp; Łódź"
LINE = prepare_scenario(line_network())


def write(folder, episodes, scenario=LINE, **conditions):
    write_results(folder, scenario, episodes, simulator="sumo", conditions=Conditions(**conditions))
    return json.loads((folder / "results.json").read_text()), (folder / "report.html").read_text()


def test_results_list_the_episodes_and_every_pair(tmp_path):
    results = results_of("none") + results_of("welfare", -10) + results_of("general", -30)
    document, _ = write(tmp_path, episodes_of(LINE, results), compliance=0.7)
    assert document["episodes"] == results
    assert (document["simulator"], document["conditions"]["compliance"]) == ("sumo", 0.7)
    pairs = {(pair["model"], pair["against"]): pair for pair in document["pairs"]}
    assert len(pairs) == 6
    assert pairs["general", "welfare"]["y_test"]["p"] == 1 / 1024
    assert pairs["welfare", "general"]["by_demand"]["1.25"]["y_s"]["mean"] == 20


@pytest.mark.parametrize("drained", [False, True])
def test_demand_that_is_not_drained_gets_a_warning(tmp_path, drained):
    episodes = episodes_of(LINE, results_of("none") + results_of("general", -30))
    _, page = write(tmp_path, episodes, drained=drained)
    assert ("can fake a gain" in page) is not drained


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        ({"teleports": 2}, "short: 6 in all"),
        ({"unanswered": 1}, "held: 3 in all"),
        ({"trial": True}, "confirms nothing"),
    ],
)
def test_episodes_that_cannot_be_trusted_get_a_warning(tmp_path, extra, warning):
    results = [result | extra for result in results_of("none", blocks=1)]
    document, page = write(tmp_path, episodes_of(LINE, results), drained=True)
    [caution] = document["cautions"]
    assert warning in caution
    assert warning in page


def test_nothing_is_written_for_episodes_that_cannot_be_paired(tmp_path):
    with pytest.raises(UnbunchError, match="no episode for block 0"):
        write(tmp_path, episodes_of(LINE, results_of("none") + results_of("general")[1:]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("network", "late_s"),
    [
        pytest.param(line_network(stops=2, trips=1), 0.0, id="one short trip"),
        pytest.param(line_network(), np.nan, id="no bus came"),
        pytest.param(line_network(start_s=23.5 * 3600, riders=0.0), 0.0, id="empty at midnight"),
        pytest.param(loop_network(frequencies=True), 0.0, id="a loop"),
    ],
)
def test_odd_days_are_drawn_with_no_undefined_number(tmp_path, network, late_s):
    scenario = prepare_scenario(network)
    results = results_of("none", blocks=2) + results_of("general", blocks=2)
    _, page = write(tmp_path, episodes_of(scenario, results, late_s), scenario)
    assert "<path" in page
    assert not any(word in page for word in ("nan", "inf,", ",inf", "inf%"))


def test_the_page_of_a_large_network_stays_small(tmp_path):
    scenario = prepare_scenario(separate_network(routes=40, stops=60, trips=60))
    results = results_of("none", blocks=1) + results_of("general", blocks=1)
    _, page = write(tmp_path, episodes_of(scenario, results, hold_s=20.0), scenario)
    assert "busiest 12 of 40 lines" in page
    assert len(page) < 1_000_000


def test_the_report_can_be_handed_on_with_many_models_and_names_as_text(tmp_path, browser):  # noqa: F811
    network = separate_network(routes=4, stops=8, trips=10)
    routes = (Route("R", MARKUP), *network.routes[1:])
    scenario = prepare_scenario(replace(network, name=MARKUP, routes=routes))
    episodes = episodes_of(scenario, results_of("none", blocks=6, demands=(1.0, 1.25)))
    for n, model in enumerate([*DEFAULT_RULES, "general", MARKUP][1:], 1):
        results = results_of(model, -101.0 * n, blocks=6, demands=(1.0, 1.25))
        episodes += episodes_of(scenario, results, hold_s=20.0)
    write(tmp_path, episodes, scenario)
    first_screen = check_report(browser, tmp_path / "report.html")
    assert f"better off with the {MARKUP} model than" in first_screen
    assert "made-up" not in first_screen


def test_the_top_of_the_demos_report_explains_its_names(tmp_path):
    scenario = prepare_scenario(load_network("city"), STREET)
    results = results_of("none", blocks=1, demands=(1.0,))
    results += results_of("general", -30, blocks=1, demands=(1.0,))
    settings = {"simulator": "sumo", "conditions": Conditions(drained=True), "limits": "street"}
    write_results(tmp_path, scenario, episodes_of(scenario, results), **settings)
    page = (tmp_path / "report.html").read_text()
    top = Markup(page[page.index("<header>") : page.index("<table>")]).striptags()
    for words in (
        "city, a made-up network",
        "SUMO, an open-source traffic simulator",
        "general: Unbunch's default model",
        "no control: the same days with no bus held",
        "as agencies usually do it",
    ):
        assert words in top
    assert "A hold is at most 150 s in mid-route, and 300 s at a terminal." in page
    diagrams = page[page.index("bus by bus") : page.index("Regularity along the route")]
    assert (diagrams.count("<h3>"), diagrams.count("<details")) == (4, 0)


@pytest.mark.parametrize("model", ["today", *DEFAULT_RULES, *shipped_bundles(), "welfare:gain=0.5"])
def test_every_model_that_comes_with_unbunch_is_explained(model):
    assert model_meaning(model) != model_meaning("somebody's own")
