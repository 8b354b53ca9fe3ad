"""The fused pass equals the textbook, in each of its forms."""

import tracemalloc

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES
from gmmstudio.mixture.moments import Dataset, weighted_moments
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.errors import InputError
from tests.mixture import textbook

SHAPES = [(1, 1, 7), (3, 1, 50), (2, 2, 193), (5, 3, 400), (1, 6, 60), (6, 11, 250), (3, 23, 210)]


def assert_step_matches(mixture, points, weights, tolerance=1e-9):
    expected, log_likelihood = textbook.em_step(mixture, points, weights)
    found = Dataset(points, weights).expect(mixture)
    stepped = found.moments.to_mixture(0.0)
    assert found.log_likelihood == pytest.approx(log_likelihood, rel=tolerance)
    assert stepped.noise_weight == pytest.approx(expected.noise_weight, rel=tolerance)
    for name in ("weights", "means", "covariances"):
        scale = 1e-3 * np.abs(expected.covariances).min() + 1e-3
        assert_allclose(
            getattr(stepped, name), getattr(expected, name), rtol=tolerance, atol=tolerance * scale
        )


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
@pytest.mark.parametrize(("k", "d", "size"), SHAPES)
@pytest.mark.parametrize("extra", ["plain", "missing", "noise", "missing and noise"])
def test_a_step_and_the_scores_equal_the_textbook(covariance, k, d, size, extra):
    rng = np.random.default_rng([k, d, size])
    mixture = textbook.random_mixture(rng, k, d, covariance)
    points = mixture.sample(size, rng)[0]
    if "noise" in extra:
        mixture = msgspec.structs.replace(
            mixture, weights=0.9 * mixture.weights, noise_weight=0.1, noise_widths=np.ptp(points, 0)
        )
    if "missing" in extra:
        points[rng.random(points.shape) < 0.2] = np.nan
        points = points[~np.isnan(points).all(axis=1)]
    assert_step_matches(mixture, points, rng.uniform(0.5, 2, len(points)))

    shares, log_density = textbook.responsibilities(mixture, points)
    found = scoring.classify(mixture, points)
    assert_array_equal(found.labels, shares.argmax(axis=1))
    assert_array_equal(scoring.labels(mixture, points), found.labels)
    assert_allclose(found.confidence, shares.max(axis=1), atol=1e-11)
    assert_allclose(found.log_density, log_density, atol=1e-10)
    assert_allclose(scoring.responsibilities(mixture, points), shares, atol=1e-11)
    assert_allclose(scoring.log_joint(mixture, points), textbook.log_joint(mixture, points))


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
@pytest.mark.parametrize("missing", [False, True])
def test_a_tight_component_far_from_the_rest_stays_accurate(covariance, missing):
    rng = np.random.default_rng(1)
    mixture = textbook.random_mixture(rng, 3, 3, covariance)
    mixture.means[2] += 1e7
    points = mixture.sample(300, rng)[0]
    if missing:
        points[::4, 1] = np.nan
    assert_step_matches(mixture, points, np.ones(300), tolerance=1e-6)


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
def test_many_complete_rows_and_a_few_with_missing_values_add_up(covariance):
    rng = np.random.default_rng(5)
    mixture = textbook.random_mixture(rng, 2, 3, covariance)
    points = mixture.sample(1000, rng)[0]
    points[np.argsort(points[:, 0])[:100], 1] = np.nan
    assert_step_matches(mixture, points, rng.uniform(0.5, 2, 1000))


def test_groups_add_their_members_responsibilities():
    rng = np.random.default_rng(2)
    mixture = textbook.random_mixture(rng, 4, 2, "full", spread=1.0)
    points = mixture.sample(300, rng)[0]
    shares = textbook.responsibilities(mixture, points)[0]
    expected = np.zeros((300, 8))
    expected[:, 7], expected[:, 2] = shares[:, 0] + shares[:, 3], shares[:, 1] + shares[:, 2]
    groups = np.array([7, 2, 2, 7])
    assert_allclose(scoring.responsibilities(mixture, points, groups), expected, atol=1e-12)
    assert_array_equal(scoring.labels(mixture, points, groups), expected.argmax(axis=1))


def test_imputed_values_are_conditional_means():
    mixture = Mixture("full", np.ones(1), np.array([[1.0, 2.0]]), np.array([[[4, 3], [3, 9.0]]]))
    points = np.array([[3.0, np.nan], [np.nan, np.nan], [5.0, 6.0]])
    assert_allclose(scoring.impute(mixture, points), [[3, 2 + 3 / 4 * 2], [1, 2], [5, 6]])


@pytest.mark.parametrize("d", [3, 20])
@pytest.mark.parametrize("normalized", [False, True])
def test_moments_under_given_responsibilities_equal_numpys(d, normalized):
    rng = np.random.default_rng(3)
    points, shares = rng.normal(size=(500, d)) + 100, rng.dirichlet(np.full(3, 0.02), 500)
    if not normalized:
        shares *= rng.random((500, 1))
    expected = np.array([np.cov(points.T, aweights=column, bias=True) for column in shares.T])
    assert_allclose(weighted_moments(points, shares).covariances, expected, atol=1e-11)
    pooled = np.average(expected, axis=0, weights=shares.sum(axis=0))
    assert_allclose(weighted_moments(points, shares, "tied").covariances, pooled, atol=1e-11)


def test_the_pass_holds_no_array_of_rows_by_components():
    rng = np.random.default_rng(4)
    mixture = textbook.random_mixture(rng, 64, 2, "full")
    data = Dataset(mixture.sample(100_000, rng)[0])
    data.expect(mixture)
    tracemalloc.start()
    data.expect(mixture)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 64 * 8 / 20


def test_infinity_is_refused():
    with pytest.raises(InputError, match="infinity"):
        Dataset(np.array([[1.0, np.nan], [np.inf, 2.0]]))
