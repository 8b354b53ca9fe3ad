"""Expectation-maximization. Like every optimizer here, it is an endless generator of steps."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from gmmstudio.arrays import Floats
from gmmstudio.mixture.moments import Dataset, Expectation, Moments
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.mixture.problem import Problem
from gmmstudio.mixture.starts import split

# A component with less than this share of one row is empty.
EMPTY = 1e-6
# How often in one run an empty component is started again, beyond once for each component.
SPARE_REVIVALS = 2
# SQUAREM's longest leap grows by this factor after a success, and shrinks by it after a failure.
LEAP_FACTOR = 4.0


class Step(NamedTuple):
    """A mixture and its total log-likelihood. The first step is the start."""

    mixture: Mixture
    log_likelihood: float
    objective: float
    """What the optimizer raises; for EM, the log-likelihood."""


def em_steps(problem: Problem, data: Dataset, mixture: Mixture) -> Iterator[Step]:
    """Textbook EM."""
    maximize = MStep(problem, data, mixture)
    while True:
        expected = data.expect(mixture)  # responsibilities, then counts, means and covariances
        yield _step(mixture, expected)
        mixture = maximize(expected.moments, mixture)


def accelerated_em_steps(problem: Problem, data: Dataset, mixture: Mixture) -> Iterator[Step]:
    """SQUAREM (Varadhan and Roland 2008): after two EM steps, leap along their path.

    A leap is kept only if it raises the likelihood.
    """
    maximize, reach = MStep(problem, data, mixture), LEAP_FACTOR
    while True:
        expected = data.expect(mixture)
        yield _step(mixture, expected)
        first = maximize(expected.moments, mixture)
        expected = data.expect(first)
        yield _step(first, expected)
        second = maximize(expected.moments, first)

        length = min(_leap_length(mixture, first, second, problem.within), reach)
        leap = _leap(mixture, first, second, length, problem.ridge)
        landed = None if leap is None else _expect_if_valid(data, leap)
        if leap and landed and landed.log_likelihood >= expected.log_likelihood:
            yield _step(leap, landed)
            mixture = maximize(landed.moments, leap)
            reach *= LEAP_FACTOR if length == reach else 1
        else:
            mixture = second
            reach = max(2.0, length / LEAP_FACTOR) if length > 1 else reach


def kmeans_steps(problem: Problem, data: Dataset, mixture: Mixture) -> Iterator[Step]:
    """Hard assignment to the nearest mean: equal weights, and one variance for everything."""
    covariance, means = mixture.covariance_type, mixture.means
    variance = float(mixture.weights @ mixture.variances().mean(axis=1))
    while True:
        nearest = Mixture.around(means, np.full(data.d, variance), "spherical")
        objective, _, moments = data.expect(nearest, hard=True)
        yield Step(nearest.as_type(covariance), data.score(nearest)[0], objective)
        means = moments.means
        variance = moments.counts @ moments.covariances / data.size + problem.ridge.mean()


class MStep:
    """The M-step of one run. It starts an empty component again, a bounded number of times."""

    def __init__(self, problem: Problem, data: Dataset, start: Mixture) -> None:
        self._problem = problem
        self._least = EMPTY * data.size / len(problem.survey.data.points)
        plain = problem.settings.tolerance == 0 and problem.settings.ridge is not None
        self._revivals = 0 if plain else start.k + SPARE_REVIVALS

    def __call__(self, moments: Moments, previous: Mixture) -> Mixture:
        mixture = self._problem.maximize(moments)
        if min(moments.counts.tolist()) >= self._least:
            return mixture
        for empty in np.flatnonzero(moments.counts < self._least):
            if self._revivals:
                self._revivals -= 1
                mixture = self._revive(mixture, int(empty))
            elif moments.counts[empty] == 0 and mixture.covariance_type != "tied":
                mixture.covariances[empty] = previous.covariances[empty]
        return mixture

    def _revive(self, mixture: Mixture, empty: int) -> Mixture:
        """Give it half of the component that holds the most scatter."""
        within = self._problem.within
        scatter = mixture.weights * (mixture.variances() / within).sum(axis=1)
        grown = split(mixture, int(np.argmax(scatter)), np.sqrt(within))
        order = np.arange(mixture.k)
        order[empty] = mixture.k
        return grown.select(order)


def _step(mixture: Mixture, expected: Expectation) -> Step:
    return Step(mixture, expected.log_likelihood, expected.log_likelihood)


def _expect_if_valid(data: Dataset, mixture: Mixture) -> Expectation | None:
    try:
        return data.expect(mixture)
    except SingularCovariance:
        return None


def _leap_length(start: Mixture, first: Mixture, second: Mixture, within: Floats) -> float:
    """The first step's size over the change between the steps, on the means and weights."""
    step = first.means - start.means
    bend = second.means - first.means - step
    weight_step = first.weights - start.weights
    weight_bend = second.weights - first.weights - weight_step
    unit = 1 / within
    size = first.weights @ (step * step) @ unit + start.k * (weight_step @ weight_step)
    change = first.weights @ (bend * bend) @ unit + start.k * (weight_bend @ weight_bend)
    return math.sqrt(size / change) if change > 0 else 0.0


def _leap(
    start: Mixture, first: Mixture, second: Mixture, length: float, ridge: Floats
) -> Mixture | None:
    """None if it would be no longer than the two steps, or leave the valid parameters."""
    if length <= 1:
        return None
    back, back_two = 2 * length * (1 - length), (1 - length) ** 2

    def along(old: Floats, middle: Floats, new: Floats) -> Floats:
        return new + back * (middle - new) + back_two * (old - new)

    weights = along(start.weights, first.weights, second.weights)
    noise = 1 - float(weights.sum()) if second.has_noise else 0.0
    covariances = along(start.covariances, first.covariances, second.covariances)
    variances = covariances.diagonal(0, -2, -1) if start.has_matrices else covariances
    least = ridge.mean() if start.covariance_type == "spherical" else ridge
    if weights.min() <= 0 or (second.has_noise and noise <= 0) or (variances < least).any():
        return None
    means = along(start.means, first.means, second.means)
    return msgspec.structs.replace(
        second, weights=weights, means=means, covariances=covariances, noise_weight=noise
    )
