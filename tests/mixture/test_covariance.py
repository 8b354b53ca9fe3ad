"""The covariance models, against R's mclust 6.0.0 and scikit-learn's factor analysis."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import FactorAnalysis

from gmmstudio.mixture.covariance import COVARIANCE_MODELS
from gmmstudio.mixture.fit_settings import (
    COVARIANCE_TITLES,
    MCLUST_MODELS,
    FitSettings,
    covariance_named,
)
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.mixture.search.sweep import Plan, run_sweep
from gmmstudio.support.errors import InputError

# For iris: minus mclustBIC at K = 2, and nMclustParams at K = 3.
MCLUST = {
    "EII": (1123.41, 15),
    "VII": (1012.24, 17),
    "EEI": (1042.97, 18),
    "VEI": (956.28, 20),
    "EVI": (1007.31, 24),
    "VVI": (857.55, 26),
    "EEE": (688.10, 24),
    "VEE": (656.33, 26),
    "EVE": (657.23, 30),
    "VVE": (605.18, 32),
    "EEV": (644.60, 36),
    "VEV": (561.73, 38),
    "EVV": (658.33, 42),
    "VVV": (574.02, 44),
}


@pytest.fixture(scope="module")
def sweep():
    return run_sweep(load_iris().data, Plan([1, 2, 3], MCLUST_MODELS))


def test_each_name_has_its_model():
    assert set(COVARIANCE_MODELS) == set(COVARIANCE_TITLES)


@pytest.mark.parametrize("code", MCLUST)
def test_bic_and_parameter_counts_on_iris_are_mclusts(sweep, code):
    _, two, three = sweep.curve(covariance_named(code))
    # mclust stops short of the optimum of VVE.
    assert two.bic == pytest.approx(MCLUST[code][0], abs=1.5 if code == "VVE" else 0.02)
    assert two.bic < MCLUST[code][0] + 0.02
    assert three.parameters == MCLUST[code][1]


def test_iris_gives_mclusts_choice(sweep):
    assert (sweep.best().covariance, sweep.best().k) == ("VEV", 2)


@pytest.mark.parametrize("code", MCLUST)
def test_with_missing_values_and_weights_a_fit_climbs_and_keeps_its_constraints(code):
    rng = np.random.default_rng(0)
    points = np.where(rng.random((150, 4)) < 0.1, np.nan, load_iris().data)
    name, textbook = covariance_named(code), FitSettings(accelerate=False, restarts=1)
    fit = fit_mixture(points, 3, name, textbook, weights=rng.integers(1, 4, 150))
    assert np.diff(fit.trace.log_likelihoods).min() > -1e-7
    matrices = fit.mixture.matrices()
    variances = fit.mixture.variances() if code[2] == "I" else np.linalg.eigvalsh(matrices)
    sizes = variances.prod(axis=1) ** (1 / 4)
    shapes = variances / sizes[:, None]
    assert np.allclose(sizes, sizes[0]) == (code[0] == "E")
    assert np.allclose(shapes, shapes[0]) == (code[1] != "V")
    assert np.allclose(matrices[0] @ matrices[1], matrices[1] @ matrices[0]) == (code[2] != "V")


def test_a_factor_model_is_factor_analysis():
    points = load_wine().data
    points = points / points.std(axis=0)
    fit = fit_mixture(points, 1, "F2", FitSettings(tolerance=1e-9))
    peer = FactorAnalysis(2, tol=1e-8, svd_method="lapack").fit(points)
    assert_allclose(fit.mixture.covariances, peer.get_covariance(), atol=5e-3)
    assert fit.mixture.parameter_count == 13 + 13 + 2 * 13 - 1


def test_a_factor_model_of_many_features_reaches_factor_analysis_in_a_few_steps():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 2)) @ rng.normal(size=(2, 80))
    points += rng.normal(size=(600, 80)) * rng.uniform(0.5, 2, 80)
    fit = fit_mixture(points, 1, "F2")
    peer = FactorAnalysis(2, tol=1e-6, svd_method="lapack").fit(points)
    assert fit.log_likelihood == pytest.approx(600 * peer.score(points), abs=0.5)
    assert fit.converged
    assert fit.trace.iterations < 10


def test_only_em_fits_a_constrained_model():
    with pytest.raises(InputError, match="Only EM"):
        fit_mixture(load_iris().data, 2, "VEV", FitSettings(optimizer="adam"))


def test_features_of_very_different_scales_keep_a_model_valid():
    points = load_iris().data * [1e-6, 1, 1e3, 1e6]
    for cell in run_sweep(points, Plan([2], MCLUST_MODELS)).cells:
        Mixture.validate(cell.fit.mixture)
