"""Gradient descent, variational fits and k-means, against calculus and scikit-learn."""

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES, FitSettings
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.optimizers import variational
from gmmstudio.mixture.optimizers.gradient import Coordinates
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.search.comparison import compare_optimizers
from gmmstudio.mixture.search.fit import fit_mixture, plan_starts
from gmmstudio.support.task import UNWATCHED
from tests.mixture.textbook import random_mixture


@pytest.fixture
def points():
    rng = np.random.default_rng(5)
    return rng.normal(size=(600, 2)) + np.repeat([[0, 0], [6, 0], [2, 7]], [300, 200, 100], axis=0)


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
@pytest.mark.parametrize("awkward", [False, True])
def test_gradients_equal_finite_differences(covariance, awkward):
    rng = np.random.default_rng(0)
    mixture = random_mixture(rng, 3, 3, covariance)
    points = random_mixture(rng, 3, 3, "full").sample(200, rng)[0]
    if awkward:
        points[::5, 1] = np.nan
        mixture = msgspec.structs.replace(
            mixture, weights=0.8 * mixture.weights, noise_weight=0.2, noise_widths=np.full(3, 9.0)
        )
    coordinates = Coordinates(mixture, np.array([0.5, 1, 3]), np.array([0.01, 0.02, 0.03]))
    vector = coordinates.start() + 0.1 * rng.normal(size=len(coordinates.start()))
    moments = Dataset(points).expect(coordinates.mixture(vector)).moments
    numeric = approx_fprime(
        vector, lambda at: -scoring.log_density(coordinates.mixture(at), points).mean(), 1e-7
    )
    assert_allclose(coordinates.gradient(vector, moments), numeric, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["gradient", "momentum", "rmsprop", "adam"])
@pytest.mark.parametrize("batch_size", [None, 200])
def test_gradient_methods_reach_ems_optimum(points, optimizer, batch_size):
    settings = FitSettings(
        optimizer=optimizer, restarts=1, batch_size=batch_size, max_iterations=60
    )
    fit = fit_mixture(points, 3, "full", settings)
    fit.mixture.validate()
    assert fit.log_likelihood / 600 == pytest.approx(
        fit_mixture(points, 3).log_likelihood / 600, abs=0.01
    )


def test_divergence_is_reported_with_a_valid_mixture(points):
    fit = fit_mixture(points, 3, "full", FitSettings(optimizer="gradient", learning_rate=1e4))
    assert fit.stop_reason == "diverged"
    fit.mixture.validate()


def test_compared_optimizers_share_their_start_and_all_improve(points):
    traces = compare_optimizers(points, 3, settings=FitSettings(max_iterations=40))
    assert list(traces) == ["em", "gradient", "momentum", "rmsprop", "adam"]
    assert len({trace.log_likelihoods[0] for trace in traces.values()}) == 1
    assert all(trace.log_likelihoods[-1] > trace.log_likelihoods[0] for trace in traces.values())


@pytest.mark.parametrize("covariance", ["full", "diag", "spherical"])
def test_the_variational_fit_equals_scikit_learns(points, covariance):
    settings = FitSettings(optimizer="variational", tolerance=1e-13, ridge=1e-6)
    ours = fit_mixture(points, 3, covariance, settings).mixture
    matrix = np.cov(points.T, bias=True)
    prior = {"full": matrix, "diag": np.diag(matrix), "spherical": np.diag(matrix).mean()}
    theirs = BayesianGaussianMixture(
        n_components=3,
        covariance_type=covariance,
        weight_concentration_prior_type="dirichlet_distribution",
        weight_concentration_prior=variational.CONCENTRATION,
        covariance_prior=prior[covariance],
        tol=1e-11,
        max_iter=1000,
        random_state=0,
    ).fit(points)
    order = np.argsort(-theirs.weights_)
    assert_allclose(ours.weights, theirs.weights_[order], atol=1e-6)
    assert_allclose(ours.means, theirs.means_[order], atol=1e-5)
    assert_allclose(ours.covariances, theirs.covariances_[order], atol=1e-5)


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
def test_the_variational_bound_rises_and_unneeded_components_go(points, covariance):
    settings = FitSettings(optimizer="variational", restarts=1, ridge=0)
    profile = DataProfile(Dataset(points), 0)
    problem, data, (start,) = plan_starts(profile, 8, covariance, settings, UNWATCHED)
    steps = variational.variational_steps(problem, data, start)
    assert np.diff([next(steps).objective for _ in range(60)]).min() > -1e-8
    assert fit_mixture(points, 8, covariance, settings).mixture.k == 3


def test_hard_assignment_is_k_means(points):
    points = points * [1, 0.3]
    ours = fit_mixture(points, 3, "full", FitSettings(optimizer="kmeans")).mixture
    theirs = KMeans(3, n_init=10, tol=0, random_state=0).fit(points)
    assert adjusted_rand_score(scoring.labels(ours, points), theirs.labels_) == 1
    assert_allclose(np.sort(ours.means, axis=0), np.sort(theirs.cluster_centers_, axis=0))
