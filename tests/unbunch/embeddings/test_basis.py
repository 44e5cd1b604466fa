from itertools import product

import numpy as np
import pytest

from unbunch.bundle.store import read_bundle
from unbunch.embeddings.basis import FamilyBasis, fit_family_basis, fit_text_basis
from unbunch.embeddings.tags import TAGS, VOCABULARY, family_tags


def test_the_fitted_stops_get_eight_uncorrelated_numbers_of_unit_size():
    random = np.random.default_rng(0)
    embedded = random.normal(size=(200, 30)) @ random.normal(size=(30, 30)) + 5
    projected = fit_text_basis("any", embedded).project(embedded)
    np.testing.assert_allclose(projected.mean(axis=0), 0, atol=0.01)
    np.testing.assert_allclose(np.cov(projected.T, ddof=0), np.eye(8), atol=0.01)


def test_the_first_number_follows_what_most_columns_share_whatever_their_scale():
    shared, loud = np.random.default_rng(0).normal(size=(2, 200))
    embedded = np.column_stack([shared, 2 * shared, -shared, 1000 * loud])
    first = fit_text_basis("any", embedded).project(embedded)[:, 0]
    assert abs(np.corrcoef(first, shared)[0, 1]) > 0.99


@pytest.mark.parametrize("kinds", [1, 3])
def test_too_few_kinds_of_stop_leave_the_last_numbers_at_zero(kinds):
    embedded = np.tile(np.random.default_rng(0).normal(size=(kinds, 30)), (5, 1))
    projected = fit_text_basis("any", embedded).project(embedded)
    assert projected.any(axis=0).tolist() == [n < kinds - 1 for n in range(8)]


@pytest.mark.parametrize("family", VOCABULARY)
def test_a_linear_read_out_recovers_each_family_from_the_shipped_dqns_numbers(family):
    sets = list(product(*map(family_tags, VOCABULARY)))
    basis = read_bundle("dqn-campus").manifest.basis
    vectors = np.array([basis.vector(tags) for tags in sets])
    has = np.array([[tag in tags for tag in family_tags(family)] for tags in sets], float)
    # The nearest class mean is a linear classifier.
    means = has.T @ vectors / has.sum(axis=0)[:, None]
    scores = vectors @ means.T - (means**2).sum(axis=1) / 2
    assert (scores.argmax(axis=1) == has.argmax(axis=1)).all()
    # With k numbers for n tags, least squares can explain at most k / (n - 1).
    centred = has - has.mean(axis=0)
    r_squared = 1 - np.linalg.lstsq(vectors, centred)[1].sum() / (centred**2).sum()
    most = {"place": 3 / 8, "network": 1 / 2, "history": 1 / 2}.get(family, 1.0)
    assert r_squared == pytest.approx(most, abs=0.01)


def test_a_family_whose_words_are_alike_counts_as_much_as_the_others():
    random = np.random.default_rng(0)
    embedded = {tag: random.normal(size=30) * (0.01 if "volume" in tag else 1) for tag in TAGS}
    basis = fit_family_basis("any", embedded)
    assert basis.vector(["volume:quiet", "timing:surges"]) == (0, 0, 0, 0, -1, 1, 0, 0)


@pytest.mark.parametrize("vector", [None, (1.0,), (float("nan"),) * 8])
def test_a_basis_by_family_needs_eight_numbers_for_every_tag(vector):
    tags = dict.fromkeys(TAGS[1:], (0.0,) * 8) | ({TAGS[0]: vector} if vector else {})
    with pytest.raises(ValueError, match="a basis by family has"):
        FamilyBasis("any", tags)
