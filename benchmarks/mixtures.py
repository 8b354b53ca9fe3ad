"""Synthetic data for the engine's suites, and scikit-learn without its warnings."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Floats

warnings.filterwarnings("ignore", category=ConvergenceWarning)


def overlapping_mixture(
    k: int, d: int, covariance: CovarianceType, rng: np.random.Generator, distance: float = 4.0
) -> Mixture:
    """Two means are typically `distance` deviations apart, so neighbors overlap in any d."""
    factors = np.eye(d) + 0.3 * rng.normal(size=(k, d, d)) / np.sqrt(d)
    matrices = factors @ factors.transpose(0, 2, 1) + 0.05 * np.eye(d)
    means = rng.normal(size=(k, d)) * distance / np.sqrt(2 * d)
    return Mixture("full", rng.dirichlet(np.full(k, 10.0)), means, matrices).as_type(covariance)


def overlapping_points(
    size: int, d: int, k: int, covariance: CovarianceType = "full", distance: float = 4.0
) -> Floats:
    rng = np.random.default_rng([size, d, k])
    return overlapping_mixture(k, d, covariance, rng, distance).sample(size, rng)[0]
