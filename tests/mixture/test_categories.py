"""Components with categorical columns, against formulas written out and a published table."""

from itertools import product

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from gmmstudio.mixture import scoring
from gmmstudio.mixture.categories import Categories, indicators
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.search.fit import fit_mixture

LEVELS = (2, 3, 4)
RANDOM = np.random.default_rng(0)
TRUTH = Mixture(
    "full",
    np.array([0.5, 0.3, 0.2]),
    np.array([[0.0, 0], [3, 0], [0, 4]]),
    np.array([[[1, 0.5], [0.5, 1]], np.eye(2), 2 * np.eye(2)]),
    categories=Categories.from_counts(LEVELS, RANDOM.exponential(size=(3, 9))),
)
POINTS = TRUTH.sample(3000, RANDOM)[0]


def test_the_pass_multiplies_the_blocks_and_skips_what_is_missing():
    points, weights = POINTS[:500].copy(), np.random.default_rng(1).exponential(size=500)
    points[:50, 0], points[40:90, 1], points[30:150, 4:7] = np.nan, np.nan, 0
    joint = np.log(TRUTH.weights) + points[:, 2:] @ np.log(TRUTH.categories.probabilities.T)
    for row, k in product(range(500), range(3)):
        if (seen := ~np.isnan(points[row, :2])).any():
            own = TRUTH.means[k, seen], TRUTH.covariances[k][np.ix_(seen, seen)]
            joint[row, k] += multivariate_normal.logpdf(points[row, :2][seen], *own)
    densities = logsumexp(joint, axis=1)
    np.testing.assert_allclose(scoring.log_density(TRUTH, points), densities)
    expected = Dataset(points, weights, LEVELS).expect(TRUTH)
    assert expected.log_likelihood == pytest.approx(weights @ densities)
    counts = (np.exp(joint - densities[:, None]).T * weights) @ points[:, 2:]
    np.testing.assert_allclose(expected.moments.answer_counts, counts)


def test_noise_gives_every_answer_alike():
    noisy = replace(
        TRUTH, weights=TRUTH.weights / 2, noise_weight=0.5, noise_widths=np.full(2, 9.0)
    )
    np.testing.assert_allclose(scoring.log_joint(noisy, POINTS)[:, 3], np.log(0.5 / 81 / 24))


@pytest.mark.parametrize("covariance", ["full", "tied", "VEI", "spherical"])
def test_a_mixed_fit_finds_the_answers_probabilities(covariance):
    found = fit_mixture(POINTS, 3, covariance, levels=LEVELS).mixture
    found.validate()
    np.testing.assert_allclose(
        found.categories.probabilities, TRUTH.categories.probabilities, atol=0.08
    )


def test_latent_classes_reach_the_likelihood_published_for_stouffer_and_tobys_table():
    """Its 216 answers to four questions, and the likelihood, are those of R's poLCA."""
    counts = [20, 2, 9, 2, 6, 1, 4, 1, 38, 7, 24, 6, 25, 6, 23, 42]
    patterns = indicators((2,) * 4, list(np.array([*product((0, 1), repeat=4)]).T))
    fit = fit_mixture(patterns.repeat(counts, axis=0), 2, "diag", levels=(2,) * 4)
    assert fit.log_likelihood == pytest.approx(-504.4677, abs=0.01)
    assert fit.mixture.parameter_count == 9
    assert (np.diff(fit.trace.log_likelihoods) > -1e-12).all()
