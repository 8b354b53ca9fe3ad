"""Whole fits are right by default, on data that trips other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES, FitSettings
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.support.errors import Cancelled, InputError
from gmmstudio.support.task import Task
from tests.mixture.textbook import random_mixture

UNIT_FREE = ("full", "tied", "diag")


def blobs(size=600, seed=0):
    """Three clusters that differ in the first feature alone."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 3, size)
    return rng.normal(size=(size, 2)) + np.outer(truth, [9, 0]), truth


def overlapping(size, seed=0, k=4, d=3):
    rng = np.random.default_rng(seed)
    return random_mixture(rng, k, d, "full", spread=1.2).sample(size, rng)[0]


def agreement(fit, points, truth):
    return adjusted_rand_score(truth, scoring.labels(fit.mixture, points)[: len(truth)])


@pytest.mark.parametrize("covariance", UNIT_FREE)
@pytest.mark.parametrize("size", [400, 20_000])
def test_units_do_not_change_the_labels(covariance, size):
    points = overlapping(size)
    rescaled = points * [1e-7, 1, 1e5]
    fit, other = fit_mixture(points, 4, covariance), fit_mixture(rescaled, 4, covariance)
    assert agreement(other, rescaled, scoring.labels(fit.mixture, points)) > 0.99
    assert other.log_likelihood / size == pytest.approx(
        fit.log_likelihood / size - np.log(1e-2), abs=1e-5
    )


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
@pytest.mark.parametrize("size", [600, 30_000])
@pytest.mark.parametrize("far_rows", [1, 200, 0.6])
def test_an_outlier_or_a_far_cluster_does_not_merge_the_others(covariance, size, far_rows):
    points, truth = blobs(size)
    count = far_rows if far_rows >= 1 else round(size * far_rows / (1 - far_rows))
    far = np.random.default_rng(1).normal(size=(count, 2)) + np.array([999_999, 0])
    points = np.vstack([points, far])
    fit = fit_mixture(points, 4, covariance)
    assert agreement(fit, points, truth) > 0.99
    assert not fit.collapsed


AWKWARD = {
    "constant column": lambda x: np.column_stack([x, np.full(len(x), 7.1)]),
    "copied column": lambda x: np.column_stack([x, 1.8 * x[:, 0] + 32]),
    "duplicates": lambda x: np.tile(x, (4, 1)),
    "float32 with an offset": lambda x: (x + 1e5).astype(np.float32),
    "large offset": lambda x: x + 1e12,
    "tiny": lambda x: x * 1e-30,
    "column order": np.asfortranarray,
}


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_columns_fit(covariance, change):
    points, truth = blobs()
    points = AWKWARD[change](points)
    fit = fit_mixture(points, 3, covariance)
    fit.mixture.validate()
    assert agreement(fit, points, truth) > 0.99
    assert fit.converged
    assert not fit.collapsed


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_likelihood_never_falls_and_each_value_is_true(covariance, accelerate, seed):
    points = overlapping(500, seed)
    if seed % 2:
        points[::3, 0] = np.nan
    settings = FitSettings(ridge=0, restarts=1, accelerate=accelerate, seed=seed)
    fit = fit_mixture(points, 3, covariance, settings)
    trace = fit.trace
    assert np.diff(trace.log_likelihoods).min() > -1e-11
    for iteration, mixture in zip(trace.mixture_iterations, trace.mixtures, strict=True):
        true = scoring.log_density(mixture, points).mean()
        assert trace.log_likelihoods[iteration] == pytest.approx(true, abs=1e-10)
    assert fit.log_likelihood == pytest.approx(scoring.log_density(fit.mixture, points).sum())


def test_the_thread_count_does_not_change_a_bit(monkeypatch):
    points, fits = overlapping(40_000, k=8, d=6), []
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("GMMSTUDIO_THREADS", threads)
        fits.append(fit_mixture(points, 8))
    for fit in fits[1:]:
        assert_array_equal(fit.mixture.covariances, fits[0].mixture.covariances)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (FitSettings(), "likelihood"),
        (FitSettings(tolerance=0, parameter_tolerance=1e-3), "parameters"),
        (FitSettings(max_iterations=2), "limit"),
    ],
)
def test_the_reason_for_stopping_is_reported(settings, reason):
    assert fit_mixture(overlapping(500), 3, "full", settings).stop_reason == reason


def test_an_empty_component_is_started_again():
    points, truth = blobs()
    start = Mixture.around(np.array([[0.0, 0], [13, 0], [1e4, 1e4]]), np.ones(2), "full")
    assert agreement(fit_mixture(points, 3, start=start), points, truth) > 0.99


def test_a_spike_is_marked_and_loses_to_a_sound_restart():
    rng = np.random.default_rng(0)
    points = np.vstack([blobs()[0], np.column_stack([rng.normal(9, 0.3, 40), np.zeros(40)])])
    centers = np.array([[0.0, 0], [9, 0], [18, 0], [9, 0]])
    start = Mixture("diag", np.full(4, 0.25), centers, np.array([[1, 1]] * 3 + [[0.1, 1e-3]]))
    spike = fit_mixture(points, 4, "diag", start=start)
    sound = fit_mixture(points, 4, "diag", FitSettings(restarts=20))
    assert spike.collapsed_features == (1,)
    assert not sound.collapsed
    assert sound.log_likelihood < spike.log_likelihood


@pytest.mark.parametrize("seed", range(3))
def test_random_starts_on_iris_end_at_the_published_optimum(seed):
    fit = fit_mixture(
        load_iris().data, 3, "full", FitSettings(start="random", restarts=40, seed=seed)
    )
    assert fit.log_likelihood == pytest.approx(-180.186, abs=0.01)  # mclust's VVV, K = 3


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
def test_under_a_floor_that_binds_the_likelihood_still_rises(covariance):
    floor = np.array([1.0, 2, 0.5])
    fit = fit_mixture(overlapping(500), 5, covariance, FitSettings(ridge=0), variance_floor=floor)
    assert np.diff(fit.trace.log_likelihoods).min() > -1e-11
    unit = np.sqrt(np.outer(floor, floor))
    assert np.linalg.eigvalsh(fit.mixture.matrices() / unit).min() == pytest.approx(1)


def test_with_a_floor_a_flat_color_is_a_sound_class():
    points = np.vstack([blobs()[0], np.full((300, 2), 30.0)])
    fit = fit_mixture(points, 4, variance_floor=np.full(2, 1 / 12))
    assert not fit.collapsed
    assert_allclose(fit.mixture.covariances[0], np.eye(2) / 12, atol=1e-12)


@pytest.mark.parametrize("size", [10, 20_000])
def test_too_few_distinct_points_are_named(size):
    with pytest.raises(InputError, match="only 2 distinct points, too few for 3"):
        fit_mixture(np.tile([[0.0, 1], [2, 3]], (size, 1)), 3)


def test_a_rare_value_in_flat_data_gets_its_component():
    points = np.zeros((50_000, 2))
    points[12_345], points[777] = [1, 0], [0, 1]
    assert len(set(scoring.labels(fit_mixture(points, 3).mixture, points))) == 3


def test_noise_keeps_outliers_from_dragging_the_fit():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(size=(900, 2)), rng.uniform(-10, 40, (100, 2))])
    mixture = fit_mixture(points, 1, "full", FitSettings(noise=True)).mixture
    mixture.validate()
    assert mixture.noise_weight == pytest.approx(0.1, abs=0.02)
    assert_allclose(mixture.covariances[0], np.eye(2), atol=0.15)


def test_missing_values_are_not_dropped():
    """With y missing where x is large, dropping those rows would bias both means."""
    points = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 4000)
    points[points[:, 0] > 0, 1] = np.nan
    # Anderson's (1957) closed form for a monotone pattern.
    slope, intercept = np.polyfit(*points[~np.isnan(points[:, 1])].T, 1)
    mean = points[:, 0].mean()
    fit = fit_mixture(points, 1, settings=FitSettings(tolerance=1e-13))
    assert_allclose(fit.mixture.means[0], [mean, intercept + slope * mean], atol=1e-4)


def test_a_fit_can_be_watched_stopped_and_cancelled():
    points, seen = overlapping(30_000), []
    task = Task(on_partial=lambda fit: (seen.append(fit), task.stop()))
    fit = fit_mixture(points, 4, task=task)
    assert (seen[0].stop_reason, fit.stop_reason) == ("running", "stopped")
    assert fit.log_likelihood == pytest.approx(scoring.log_density(fit.mixture, points).sum())
    cancelled = Task(on_partial=lambda fit: cancelled.cancel())
    with pytest.raises(Cancelled):
        fit_mixture(points, 4, task=cancelled)
