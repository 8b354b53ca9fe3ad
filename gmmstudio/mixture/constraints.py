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
# Factors are refitted until no feature's own variance moves by this share.
FACTORS_SETTLED, MOST_FACTOR_ROUNDS = 0.005, 8
# From this many features, one round and a step of EM come as close, at a part of the cost.
MANY_FEATURES = 64
# Added to their information, which is singular where a factor loads on two features alone.
DAMPING = 0.01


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
    """Maximum-likelihood factor analysis of one covariance (d, d), by Fisher scoring."""
    d, variances = len(free), free.diagonal()
    if not variances.min() > 0 or factors >= d - 1:
        return free
    least = LEAST_UNIQUENESS * variances
    try:
        # What the other features cannot tell of each is a little more than its unique variance.
        unique = variances / 2 if previous is None else 1 / np.linalg.inv(previous).diagonal()
        for _ in range(MOST_FACTOR_ROUNDS):
            unique = np.maximum(unique, least)
            scale = np.sqrt(unique)
            values, axes = np.linalg.eigh(free / scale / scale[:, None])
            lengths = np.sqrt(np.maximum(values[-factors:] - 1, 0))
            axes = axes[:, -factors:] * (lengths > 0)
            loadings = scale[:, None] * axes * lengths
            unexplained = variances - (loadings**2).sum(axis=1)
            if d >= MANY_FEATURES:
                return _after_em_step(free, loadings, np.maximum(unexplained, least), least)
            excess = unexplained / unique - 1
            movable = (unique > least) | (excess > 0)
            information = (np.eye(d) - axes @ axes.T) ** 2 * (movable & movable[:, None])
            step = np.linalg.solve(information + DAMPING * np.eye(d), excess * movable)
            if np.abs(step).max() < FACTORS_SETTLED:
                break
            unique = unique * np.clip(1 + step, 0.3, 3)
    except np.linalg.LinAlgError:
        return free
    return np.asarray(loadings @ loadings.T + np.diag(scale**2))


def _after_em_step(free: Floats, loadings: Floats, unique: Floats, least: Floats) -> Floats:
    """The factor model's covariance, after one step of EM for its loadings and unique variances."""
    weighted = loadings / unique[:, None]
    posterior = np.linalg.inv(np.eye(loadings.shape[1]) + loadings.T @ weighted)
    regression = weighted @ posterior
    cross = free @ regression
    common = cross @ np.linalg.inv(np.linalg.cholesky(posterior + regression.T @ cross)).T
    unique = np.maximum(free.diagonal() - (common**2).sum(axis=1), least)
    return np.asarray(common @ common.T + np.diag(unique))
