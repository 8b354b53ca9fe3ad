"""The M-steps of the constrained covariance models (Celeux and Govaert 1995).

A covariance is its size, times its shape along its axes. Three letters say whether size, shape and
axes are Equal for all components, Vary, or are the Identity. Steps that have no closed form go on
from the covariances of the step before, which is enough for the likelihood to rise.
"""

import numpy as np

from gmmstudio.mixture import kernel
from gmmstudio.mixture.fit_settings import TINY
from gmmstudio.support.arrays import Floats

# The rounds of an iterative step: from the step before, and from nothing.
WARM_ROUNDS, COLD_ROUNDS = 2, 4
# Factors leave each feature at least this share of its variance.
LEAST_UNIQUENESS = 0.005
# Factors are refitted until the features' own variances move by less than this share.
FACTORS_SETTLED, MOST_FACTOR_ROUNDS = 0.005, 8


def likeliest(code: str, free: Floats, weights: Floats, previous: Floats | None) -> Floats:
    """The covariances of the model `code`, from each component's own. Singular ones give NaN."""
    shapes, k, equal_size = kernel.constrained_steps, len(free), code[0] == "E"
    if k == 1:
        return free
    free, rounds = np.ascontiguousarray(free), COLD_ROUNDS if previous is None else WARM_ROUNDS
    weights = (weights + TINY) / (sum(weights.tolist()) + TINY)
    if code[2] == "I":
        variances = shapes.untilted(free.reshape(k, -1), weights, equal_size, code[1] != "V")
        return variances.reshape(free.shape)
    if code in ("VEE", "EVV"):
        sizes = np.ones(k) if previous is None else previous[:, 0, 0].copy()
        return shapes.scaled(free, weights, equal_size, sizes, rounds)
    source = free
    if code[2] == "E":  # matrices with the same axes share them with any sum of theirs
        summed = weights.dot((free if previous is None else previous).reshape(k, -1))
        source = summed.reshape(1, *free.shape[1:])
    try:
        axes = np.linalg.eigh(source)[1].swapaxes(1, 2).copy()
    except np.linalg.LinAlgError:
        return free
    return shapes.tilted(free, weights, equal_size, axes, rounds)


def round_but_for_one_axis(free: Floats, weights: Floats, previous: Floats | None) -> Floats:
    """Probabilistic PCA (Tipping and Bishop 1999) of one covariance (d, d), with one component."""
    if len(free) < 3 or not np.isfinite(free).all():
        return free
    values, axes = np.linalg.eigh(free)
    rest, longest = values[:-1].mean(), axes[:, -1]
    return np.asarray(rest * np.eye(len(free)) + (values[-1] - rest) * np.outer(longest, longest))


def factored(factors: int, free: Floats, weights: Floats, previous: Floats | None) -> Floats:
    """Maximum-likelihood factor analysis of one covariance (d, d)."""
    d, variances = len(free), free.diagonal()
    if not variances.min() > 0 or factors >= d - 1:
        return free
    guess = (free + np.diag(variances)) / 2 if previous is None else previous
    axes = np.cos(np.arange(1, factors + 1)[:, None] * np.arange(d))  # any independent ones will do
    limits = LEAST_UNIQUENESS * variances, FACTORS_SETTLED, MOST_FACTOR_ROUNDS
    return kernel.factors.fit_factors(free.copy(), guess.copy(), axes, *limits)
