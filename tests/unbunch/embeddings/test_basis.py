import numpy as np
import pytest

from unbunch.embeddings.basis import fit_basis


def test_the_fitted_stops_get_eight_uncorrelated_numbers_of_unit_size():
    random = np.random.default_rng(0)
    embedded = random.normal(size=(200, 30)) @ random.normal(size=(30, 30)) + 5
    projected = fit_basis("any", embedded).project(embedded)
    np.testing.assert_allclose(projected.mean(axis=0), 0, atol=0.01)
    np.testing.assert_allclose(np.cov(projected.T, ddof=0), np.eye(8), atol=0.01)


def test_the_first_number_follows_what_most_columns_share_whatever_their_scale():
    shared, loud = np.random.default_rng(0).normal(size=(2, 200))
    embedded = np.column_stack([shared, 2 * shared, -shared, 1000 * loud])
    first = fit_basis("any", embedded).project(embedded)[:, 0]
    assert abs(np.corrcoef(first, shared)[0, 1]) > 0.99


@pytest.mark.parametrize("kinds", [1, 3])
def test_too_few_kinds_of_stop_leave_the_last_numbers_at_zero(kinds):
    embedded = np.tile(np.random.default_rng(0).normal(size=(kinds, 30)), (5, 1))
    projected = fit_basis("any", embedded).project(embedded)
    assert projected.any(axis=0).tolist() == [n < kinds - 1 for n in range(8)]
