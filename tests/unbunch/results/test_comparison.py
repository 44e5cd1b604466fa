import pytest

from tests.results import by_block, results_of
from unbunch.errors import UnbunchError
from unbunch.results.comparison import compare


def pair_of(y_s, completion=0.0, blocks=10):
    results = results_of("none", blocks=blocks) + results_of("new", y_s, completion, blocks)
    return compare(results).pair("new", "none")


@pytest.mark.parametrize(
    ("y_s", "completion", "outcome"),
    [
        pytest.param(by_block(*[-10] * 9, 5), 0, "confirmed", id="nine of ten"),
        pytest.param(by_block(*[-10] * 8, 1, 1), 0, "not_confirmed", id="eight of ten"),
        pytest.param(by_block(*[-10] * 8, 0, 0), 0, "not_confirmed", id="ties on Y lose"),
        pytest.param(by_block(*[-1] * 9, 50), 0, "not_confirmed", id="the mean rises"),
        pytest.param([1, -20, -20], 0, "not_confirmed", id="one level's Y rises"),
        pytest.param(-10, -0.0029, "confirmed", id="completion inside the margin"),
        pytest.param(-10, -0.003, "not_confirmed", id="ties on completion lose"),
        pytest.param(-10, by_block(*[0] * 8, -0.004, -0.004), "not_confirmed", id="two strand"),
        pytest.param(-10, by_block(*[0] * 9, -0.04), "not_confirmed", id="mean completion falls"),
        pytest.param(-10, [0, 0, -0.006], "not_confirmed", id="one level's completion falls"),
        pytest.param(by_block(*[10] * 9, -5), 0, "worse", id="nine losses"),
        pytest.param(0, 0, "not_confirmed", id="no difference"),
    ],
)
def test_a_gain_is_confirmed_only_as_published(y_s, completion, outcome):
    assert pair_of(y_s, completion).outcome == outcome


@pytest.mark.parametrize(("y_s", "with_six"), [(-100, "confirmed"), (100, "worse")])
def test_five_blocks_neither_claim_nor_deny_a_gain(y_s, with_six):
    assert pair_of(y_s, blocks=5).outcome == "too_few_blocks"
    assert pair_of(y_s, blocks=6).outcome == with_six


def test_differences_are_averaged_within_a_block_before_they_are_counted():
    pair = pair_of([[3, 3, -36], [3, -9, -54], [-30, -30, -30]], blocks=3)
    assert pair.y_s_by_block == [-10, -20, -30]
    assert (pair.y_test.wins, pair.y_test.blocks) == (3, 3)
    assert pair.overall["y_s"].high == pytest.approx(-20 + 4.3027 * 10 / 3**0.5, abs=1e-3)
    assert [level["y_s"].mean for level in pair.by_demand.values()] == [-8, -12, -40]
    assert pair.y_share == pytest.approx(-20 / 1100)


def test_pairing_does_not_depend_on_the_order_of_episodes():
    comparison = compare(results_of("new", -7)[::-1] + results_of("none"))
    assert comparison.baseline == "none"
    assert comparison.pair("new", "none").y_s_by_block == [-7] * 10


def test_training_seeds_are_averaged_and_add_no_blocks():
    results = results_of("none") + results_of("a", -30) + results_of("b", 10)
    comparison = compare(results, {"learner": ["a", "b"]})
    assert list(comparison.models) == ["none", "learner"]
    assert comparison.pair("learner", "none").y_s_by_block == [-10] * 10


def test_rounding_error_in_a_groups_mean_wins_nothing():
    results = [result for model in ("none", "a", "b", "c") for result in results_of(model, 0.1)]
    comparison = compare(results, {"same": ["a", "b", "c"]})
    assert [pair.y_test.wins for pair in comparison.pairs] == [0, 0]


def test_learned_models_meet_the_rule_with_the_lowest_y():
    changes_s = {"none": 0, "daganzo": -5, "welfare:gain=0.5": -20, "general": -30}
    comparison = compare([r for model, y_s in changes_s.items() for r in results_of(model, y_s)])
    [pair] = comparison.against_best_rule
    assert (pair.model, pair.against, pair.overall["y_s"].mean) == (
        "general",
        "welfare:gain=0.5",
        -10,
    )
    assert len(comparison.pairs) == 12


def test_the_first_model_is_the_baseline_where_no_control_was_not_run():
    comparison = compare(results_of("welfare") + results_of("general", -1))
    assert [pair.against for pair in comparison.against_baseline] == ["welfare"]
    assert comparison.against_best_rule == []


@pytest.mark.parametrize(
    ("results", "groups", "message"),
    [
        ([], None, "no episodes"),
        (results_of("none") + results_of("a")[:-1], None, "a has no episode for block 9 at .*1.25"),
        (results_of("a") * 2, None, "a has two episodes for block 0"),
        (results_of("a", float("nan")), None, "a has no finite y_s"),
        (results_of("a"), {"g": ["a", "b"]}, "group 'g' must list some of a"),
        (results_of("a") + results_of("b"), {"a": ["b"]}, "the name of a model"),
    ],
)
def test_results_that_cannot_be_paired_are_refused(results, groups, message):
    with pytest.raises(UnbunchError, match=message):
        compare(results, groups)


def test_a_service_measure_is_compared_only_where_every_result_has_it():
    unheld = {"holds_per_trip": 0.0, "on_time_share": None, "bus_hours": 90.0}
    held = {"holds_per_trip": 2.5, "on_time_share": None}
    results = [r | unheld for r in results_of("none")] + [r | held for r in results_of("held")]
    comparison = compare(results)
    assert [column.key for column in comparison.service_columns] == ["holds_per_trip"]
    assert comparison.pair("held", "none").overall["holds_per_trip"].mean == 2.5
