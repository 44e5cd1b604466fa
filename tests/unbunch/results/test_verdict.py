import pytest

from tests.results import by_block, results_of
from unbunch.results.columns import SERVICE_COLUMNS
from unbunch.results.comparison import compare
from unbunch.results.summary import summarise
from unbunch.results.verdict import give_verdict, print_comparison


@pytest.mark.parametrize(
    ("y_s", "completion", "blocks", "headline", "finding"),
    [
        (-29, 0, 10, "better off with the new model than with no control", "2.0% lower with new"),
        (29, 0, 10, "worse off with the new", "higher on 10 of 10"),
        (by_block(*[-9] * 8, 1, 1), 0, 10, "No gain", "8 of 10 simulated days (p = 0.055)"),
        (-29, -0.01, 10, "No gain", "completion fell by 0.3 points or more on 10"),
        ([1, -9, -9], 0, 10, "No gain", "at every demand level"),
        (0, 0, 10, "No gain", "the same"),
        (-29, 0, 5, "Too few days", "neither shows nor rules out"),
    ],
)
def test_the_verdict_gives_its_reason(y_s, completion, blocks, headline, finding):
    results = results_of("none", blocks=blocks) + results_of("new", y_s, completion, blocks)
    verdict = give_verdict(compare(results))
    assert headline in verdict.headline
    assert finding in " ".join(verdict.findings)


def test_a_larger_gain_that_strands_riders_does_not_lead():
    results = results_of("none") + results_of("harsh", -90, -0.02) + results_of("mild", -10)
    assert "better off with the mild" in give_verdict(compare(results)).headline


def test_a_learned_model_that_loses_to_a_rule_is_said_to():
    results = results_of("none") + results_of("general", -10) + results_of("welfare", -50)
    verdict = give_verdict(compare(results))
    assert "better off with the welfare" in verdict.headline
    assert "2.9% higher with general than with welfare" in verdict.findings[-1]


def test_the_printout_has_the_figures_and_keeps_names_as_text(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    print_comparison(compare(results_of("none") + results_of("[red]\x1b[2J", -29)))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    for expected in ("[red]\\x1b[2J", "1,450.0", "1,421.0", "10/10", "Gain confirmed"):
        assert expected in printed


def test_every_measure_fits_a_terminal_of_80_columns_beside_a_rules_name(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    service = {column.key: 0.5 for column in SERVICE_COLUMNS}
    results = results_of("none", blocks=1) + results_of("prediction", -29, blocks=1)
    print_comparison(compare([result | service for result in results]))
    assert capsys.readouterr().out.count("\nprediction ") == 3


def unheld(model):
    return [result | {"mean_hold_s": 0.0} for result in results_of(model)]


def test_a_comparison_in_which_no_bus_was_held_is_no_result(capsys):
    comparison = compare(unheld("none") + unheld("new"))
    print_comparison(comparison)
    said = capsys.readouterr().out
    assert "No bus was held, so there is nothing to compare." in said
    assert "Not confirmed" not in said
    assert summarise(comparison) is None


def test_a_model_that_held_no_bus_is_named_beside_one_that_did():
    verdict = give_verdict(compare(unheld("none") + unheld("idle") + results_of("new", -29)))
    assert "better off with the new model" in verdict.headline
    assert "No bus was held by idle on any day." in verdict.findings


def test_a_model_that_only_wins_back_what_the_rules_cost_is_no_gain():
    results = results_of("none", 50) + results_of("welfare", 20) + results_of("general", 0)
    verdict = give_verdict(compare(results + results_of("today")))
    assert verdict.headline == "No gain over today's service is confirmed"
    said = " ".join(verdict.findings)
    assert "rules change it by +3.4%, and holding then changes it by -3.3%" in said
    assert "lower with general than with welfare" in said
    assert "confirmed" not in said


def test_the_verdict_goes_to_the_lower_objective_and_not_to_the_lower_weighted_time():
    def costing(model, y_s, cost_s):
        return [each | {"objective": each["y_s"] + cost_s} for each in results_of(model, y_s)]

    comparison = compare(costing("none", 0, 0) + costing("late", -50, 60) + costing("kept", -20, 5))
    assert "better off with the kept" in give_verdict(comparison).headline
    assert comparison.pair("late", "none").outcome == "worse"
