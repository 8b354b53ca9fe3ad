"""`GaussianMixture` against scikit-learn's, and against worked examples."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture as peer
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from gmmstudio import GaussianMixture
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES
from tests.mixture.textbook import random_mixture


@parametrize_with_checks([GaussianMixture()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
@pytest.mark.parametrize(("k", "d", "size"), [(3, 1, 500), (4, 3, 30_000), (3, 20, 2000)])
def test_plain_steps_from_a_start_match_scikit_learn(covariance, k, d, size):
    rng = np.random.default_rng(d)
    points = random_mixture(rng, k, d, "full").sample(size, rng)[0] + 50
    start = random_mixture(rng, k, d, covariance)
    arguments = {
        "covariance_type": covariance,
        "weights_init": start.weights,
        "means_init": points[:k],
        "precisions_init": (np.linalg.inv if start.has_matrices else np.reciprocal)(
            start.covariances
        ),
        "tol": 0,
        "reg_covar": 1e-4,
        "max_iter": 12,
    }
    ours = GaussianMixture(k, **arguments).fit(points)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs = peer.GaussianMixture(k, init_params="random", **arguments).fit(points)
    assert (ours.n_iter_, ours.stop_reason_) == (12, "limit")
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=1e-8)
    for name in ("predict_proba", "score_samples", "score", "bic", "aic", "predict"):
        assert_allclose(getattr(ours, name)(points), getattr(theirs, name)(points), 1e-8, 1e-8)
    assert ours.lower_bound_ == pytest.approx(theirs.score(points), abs=1e-8)


def test_auto_gives_a_gross_outlier_a_component_label_unless_noise_is_on():
    points = np.vstack([np.random.default_rng(0).normal(size=(200, 2)), [[300.0, -200.0]]])
    model = GaussianMixture("auto").fit(points)
    assert model.predict(points).max() < model.n_components_
    assert model.predict_proba(points).shape == (201, model.n_components_)


def test_one_iteration_on_four_points():
    model = GaussianMixture(
        2,
        weights_init=[0.5, 0.5],
        means_init=[[1.5], [9.5]],
        precisions_init=[[[1.0]], [[1.0]]],
        max_iter=1,
        tol=0,
    ).fit([[1], [2], [9], [10]])
    assert_allclose(model.means_.ravel(), [1.5, 9.5], atol=1e-9)
    assert_allclose(model.covariances_.ravel(), 0.25 + 1e-6, atol=1e-9)


def test_collinear_points_are_not_singular_and_the_middle_one_is_shared():
    points = np.repeat([[0], [0.5], [1], [2.5], [4], [4.5], [5]], 2, axis=1)
    start = {
        "weights_init": [0.5, 0.5],
        "means_init": [[0.5, 0.5], [4.5, 4.5]],
        "precisions_init": [np.eye(2)] * 2,
    }
    for steps in (0, 1):
        model = GaussianMixture(2, max_iter=steps, tol=0, **start).fit(points)
        assert_allclose(model.predict_proba(points)[3], [0.5, 0.5], atol=1e-6)
        assert np.linalg.eigvalsh(model.covariances_).min() > 0
        assert not model.collapsed_


def test_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    points = random_mixture(rng, 3, 2, "full", spread=4).sample(300, rng)[0]
    repeats = rng.integers(0, 4, 300)
    weighed = GaussianMixture(3, tol=1e-12).fit(points, sample_weight=repeats)
    repeated = GaussianMixture(3, tol=1e-12).fit(np.repeat(points, repeats, axis=0))
    assert_allclose(weighed.means_, repeated.means_, atol=1e-4)


def test_means_alone_are_a_start_and_keep_their_order():
    points = np.random.default_rng(0).normal(size=(300, 1)) + np.repeat([0, 10], [50, 250])[:, None]
    model = GaussianMixture(2, means_init=[[1], [9]]).fit(points)
    assert_array_equal(model.predict([[0], [10]]), [0, 1])


def test_a_warm_start_goes_on_where_the_last_fit_ended():
    points = np.random.default_rng(0).normal(size=(200, 2))
    arguments = {"n_init": 1, "tol": 0, "reg_covar": 1e-6}
    twice = GaussianMixture(2, max_iter=3, warm_start=True, **arguments).fit(points).fit(points)
    once = GaussianMixture(2, max_iter=6, **arguments).fit(points)
    assert twice.score(points) == pytest.approx(once.score(points), abs=1e-12)


@pytest.mark.parametrize("arguments", [{}, {"covariance_type": "VVE", "family": "t"}])
def test_single_steps_with_a_warm_start_equal_one_accelerated_fit(arguments):
    points = np.random.default_rng(0).random((100, 2))
    once = GaussianMixture(3, n_init=1, max_iter=7, **arguments)
    stepped = GaussianMixture(3, n_init=1, max_iter=1, warm_start=True, **arguments)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        once.fit(points)
        for _ in range(7):
            stepped.fit(points)
        assert_allclose(stepped.covariances_, once.covariances_, rtol=1e-12)
        assert stepped.n_iter_ == 1
        copy = pickle.loads(pickle.dumps(stepped))
        assert_array_equal(copy.predict(points), once.predict(points))
        points += 100  # other data, in the same array
        assert stepped.fit(points).means_.max() > 100


@pytest.mark.parametrize(
    ("size", "n_init", "steps"), [(150, None, 70), (150, 12, 9), (9000, None, 9)]
)
def test_stepping_equals_one_fit_with_restarts_and_samples(size, n_init, steps):
    points = np.random.default_rng(0).random((size, 2))
    arguments = {"n_init": n_init, "tol": 1e-13}
    stepped = GaussianMixture(4, max_iter=1, warm_start=True, **arguments)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        once = GaussianMixture(4, max_iter=steps, **arguments).fit(points)
        for _ in range(steps):
            stepped.fit(points)
    assert_array_equal(stepped.covariances_, once.covariances_)


def test_criteria_count_a_weight_as_repeated_rows():
    rng = np.random.default_rng(0)
    points, repeats = rng.normal(size=(80, 2)), rng.integers(0, 4, 80)
    model, repeated = GaussianMixture(2).fit(points), np.repeat(points, repeats, axis=0)
    assert model.bic(points, sample_weight=repeats) == pytest.approx(model.bic(repeated))
    assert model.aic(points, sample_weight=repeats) == pytest.approx(model.aic(repeated))


def test_only_a_seed_repeats_a_sample():
    points = np.random.default_rng(0).normal(size=(80, 2))
    model, seeded = GaussianMixture().fit(points), GaussianMixture(random_state=3).fit(points)
    assert not np.array_equal(model.sample(5)[0], model.sample(5)[0])
    assert_array_equal(model.sample(5, random_state=1)[0], model.sample(5, random_state=1)[0])
    assert_array_equal(seeded.sample(5)[0], seeded.sample(5)[0])


def test_auto_counts_skewed_groups_and_gives_their_means_in_the_datas_units():
    groups = np.arange(400) % 2
    points = np.exp(np.random.default_rng(0).normal(3 * groups[:, None], 0.6, (400, 2)))
    model = GaussianMixture("auto", covariance_type="auto", power_transform="auto").fit(points)
    assert model.n_components_ == 2
    assert_allclose(model.powers_, 0, atol=0.15)
    expected = [points[groups == group].mean(axis=0) for group in (0, 1)]
    assert_allclose(np.sort(model.means_, axis=0), expected, rtol=0.05)
    assert model.bic(points) == pytest.approx(model.sweep_.best(None).bic)


def test_samples_have_the_models_moments():
    rng = np.random.default_rng(0)
    model = GaussianMixture(2).fit(random_mixture(rng, 2, 2, "full").sample(500, rng)[0])
    points, components = model.sample(40_000)
    assert np.mean(components == 0) == pytest.approx(model.weights_[0], abs=0.01)
    assert_allclose(np.cov(points[components == 1].T), model.covariances_[1], atol=0.08)


def test_the_estimator_does_not_import_qt():
    code = "import sys; from gmmstudio import GaussianMixture; sys.exit('PySide6' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
