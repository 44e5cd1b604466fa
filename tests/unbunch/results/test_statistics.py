import numpy as np
import pytest
from scipy import stats

from unbunch.results.statistics import Estimate, critical_t, estimate, sign_test


@pytest.mark.parametrize(
    ("wins", "blocks", "p", "passed"),
    [
        (10, 10, 1 / 1024, True),
        (9, 10, 11 / 1024, True),
        (8, 10, 56 / 1024, False),
        (0, 10, 1.0, False),
        (6, 6, 1 / 64, True),
        (5, 5, 1 / 32, False),
    ],
)
def test_the_sign_test_is_exact_and_takes_nine_of_ten(wins, blocks, p, passed):
    test = sign_test(np.arange(blocks) < wins)
    assert (test.wins, test.p, test.passed) == (wins, p, passed)


def test_the_sign_test_does_not_overflow_on_many_blocks():
    expected = stats.binomtest(800, 1500, alternative="greater").pvalue
    assert sign_test(np.arange(1500) < 800).p == pytest.approx(expected)


@pytest.mark.parametrize("freedom", [1, 2, 5, 9, 29, 999, 9999])
def test_critical_values_agree_with_scipy(freedom):
    assert critical_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-5)


def test_the_interval_is_students():
    # The standard deviation is 2, and the tables give 4.3027 for two degrees of freedom.
    found, margin = estimate(np.array([1.0, 3.0, 5.0])), 4.3027 * 2 / 3**0.5
    assert (found.low, found.mean, found.high) == pytest.approx((3 - margin, 3, 3 + margin), 1e-4)


def test_one_block_gives_no_interval():
    assert estimate(np.array([4.0])) == Estimate(4.0, None, None)
