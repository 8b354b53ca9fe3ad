"""Synthetic data for the engine's suites, and scikit-learn without its warnings."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import ortho_group
from sklearn.exceptions import ConvergenceWarning

from gmmstudio.mixture.fit_settings import MCLUST_MODELS, CovarianceType, code_of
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


def drawn_from_model(seed: int) -> tuple[Floats, int]:
    """A table from one of mclust's 14 models in turn, and its K, which is from 2 to 20."""
    rng = np.random.default_rng(seed)
    code, k, d = (
        code_of(MCLUST_MODELS[seed % 14]),
        round(np.exp(rng.uniform(np.log(2), np.log(20.5)))),
        int(rng.integers(2, 6)),
    )

    def each(letter: str, draw: Callable[[], Any], identity: Any = None) -> Floats:
        first = identity if letter == "I" else draw()
        return np.array([draw() if letter == "V" else first for _ in range(k)])

    sizes = each(code[0], lambda: np.exp(rng.uniform(-0.5, 0.5)))
    logs = each(code[1], lambda: rng.uniform(-0.7, 0.7, d), np.zeros(d))
    axes = each(code[2], lambda: ortho_group.rvs(d, random_state=rng), np.eye(d))
    deviations = sizes[:, None] * np.exp(logs - logs.mean(axis=1, keepdims=True))
    gap, means = rng.uniform(3.5, 6), []
    while len(means) < k:
        mean = rng.uniform(0, 1.3 * gap * (k ** (1 / d) + 0.2), d)
        if all(np.linalg.norm(mean - other) > gap for other in means) or rng.random() < 0.001:
            means.append(mean)
    groups = rng.choice(k, max(200, 45 * k), p=rng.dirichlet(np.full(k, 15)))
    noise = rng.normal(size=(len(groups), d)) * deviations[groups]
    return np.array(means)[groups] + np.einsum("nij,nj->ni", axes[groups], noise), k


def overlapping_points(
    size: int, d: int, k: int, covariance: CovarianceType = "full", distance: float = 4.0
) -> Floats:
    rng = np.random.default_rng([size, d, k])
    return overlapping_mixture(k, d, covariance, rng, distance).sample(size, rng)[0]
