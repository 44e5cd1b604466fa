""""""

from itertools import product

import pytest

from training.audit.agreement import audit_checks

UNHELD = {
    **{"riders": 1000, "decisions": 400, "y_s": 2000.0, "wait_s": 500.0, "ride_s": 1000.0},
    **{"trip_s": 3000.0, "completion": 0.95, "mean_hold_s": 0.0, "zero_hold_share": 1.0},
}
HELD = UNHELD | {"y_s": 1800.0, "mean_hold_s": 10.0, "zero_hold_share": 0.6}


def results(unheld=(), held=(), extra_y_s=lambda block, demand: 0.0):
    models = {"none": UNHELD | dict(unheld), "rule": HELD | dict(held)}
    return [
        figures
        | {"model": model, "block": block, "demand": demand}
        | {"y_s": figures["y_s"] + extra_y_s(block, demand)}
        for (model, figures), block, demand in product(models.items(), range(10), (0.75, 1, 1.25))
    ]


def failures(sumo, fast):
    return {(check.model, check.measure) for check in audit_checks(sumo, fast) if not check.passed}


@pytest.mark.parametrize(
    ("measure", "inside", "outside"),
    [
        ("riders", 1029, 1031),
        ("decisions", 381, 379),
        ("y_s", 2299, 2301),
        ("wait_s", 426, 424),
        ("ride_s", 1099, 1101),
        ("trip_s", 3149, 3151),
        ("completion", 0.921, 0.919),
    ],
)
def test_no_control_fails_just_past_each_published_tolerance(measure, inside, outside):
    def fast(value):  # The rule's effect stays as in SUMO.
        return results({measure: value}, {measure: value + HELD[measure] - UNHELD[measure]})

    assert failures(results(), fast(inside)) == set()
    assert failures(results(), fast(outside)) == {("none", measure)}


@pytest.mark.parametrize(
    ("measure", "inside", "outside"),
    [
        ("y_s", 1601, 1599),
        ("wait_s", 549, 551),
        ("ride_s", 901, 899),
        ("decisions", 419, 421),
        ("trip_s", 3149, 3151),
        ("completion", 0.979, 0.981),
        ("mean_hold_s", 13.4, 13.6),
        ("zero_hold_share", 0.51, 0.49),
    ],
)
def test_a_policy_fails_just_past_each_published_tolerance(measure, inside, outside):
    assert failures(results(), results(held={measure: inside})) == set()
    assert failures(results(), results(held={measure: outside})) == {("rule", measure)}


def test_equal_means_fail_if_days_vary_too_much_to_show_it():
    noisy = results(extra_y_s=lambda block, demand: 800.0 * (-1) ** block)
    checks = {(check.model, check.measure): check for check in audit_checks(noisy, noisy)}
    # Resampled apart, each mean has a standard error of 800 / √30 s, which is 7.3% of Y.
    width = checks["none", "y_s"].high - checks["none", "y_s"].low
    assert width == pytest.approx(2 * 1.96 * 2**0.5 * 0.073, rel=0.07)
    assert checks["none", "y_s"].difference == 0
    assert not checks["none", "y_s"].passed
    # Within a simulator the models stay paired, so the day's luck cancels.
    assert checks["rule", "y_s"].high == pytest.approx(0, abs=1e-9)


def test_differences_between_demand_levels_do_not_widen_an_interval():
    levels = results(extra_y_s=lambda block, demand: 4000.0 * (demand - 1))
    assert max(check.high - check.low for check in audit_checks(levels, levels)) < 1e-9


def test_a_rule_that_never_holds_in_sumo_must_never_hold_in_the_fast_simulator():
    idle = results(held={"mean_hold_s": 0.0})
    assert failures(idle, idle) == set()
    assert failures(idle, results(held={"mean_hold_s": 0.5})) == {("rule", "mean_hold_s")}
