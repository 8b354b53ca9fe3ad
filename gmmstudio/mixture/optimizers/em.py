"""Expectation-maximization. Like every optimizer here, it is an endless generator of steps."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import kernel
from gmmstudio.mixture.categories import Categories
from gmmstudio.mixture.family import LEAST_FREEDOM, MOST_FREEDOM
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset, Expectation, Moments
from gmmstudio.mixture.optimizers.run import Step
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import (
    EMPTY_TABLE,
    SingularCovariance,
    as_doubles,
    stacked_covariances,
)
from gmmstudio.support.arrays import Floats, principal_axes

# A component with less than this share of one row is empty.
EMPTY_SHARE = 1e-6
# How often in one run an empty component is started again, beyond once for each component.
SPARE_REVIVALS = 2
# The halves of a split lie this many deviations from the old mean, as a cut Gaussian's do.
SPLIT_OFFSET = 0.8


def em_steps(problem: Problem, data: Dataset, mixture: Mixture) -> Iterator[Step]:
    """Textbook EM."""
    maximize = MStep(problem, data, mixture)
    while True:
        expected = data.expect(mixture)  # responsibilities, then counts, means and covariances
        yield Step(mixture, expected.log_likelihood)
        mixture = maximize(expected.moments, mixture)


def accelerated_em_steps(problem: Problem, data: Dataset, mixture: Mixture) -> Iterator[Step]:
    """EM with quasi-Newton steps, each of which is kept only if it raises the likelihood."""
    maximize, history = MStep(problem, data, mixture), QuasiNewton(mixture, problem.ridge)
    expected, trust = data.expect(mixture), 1.0
    while True:
        yield Step(mixture, expected.log_likelihood, entropy=expected.entropy)
        stepped, landed = maximize(expected.moments, mixture), None
        if proposed := history.propose(mixture, stepped, expected.moments, data.size):
            landed = _if_likelier(data, problem.allowed(proposed, stepped), expected)
            if not landed:
                history.forget()
        if not (landed or mixture.is_gaussian):
            landed = _if_likelier(data, history.with_family_step(stepped, trust), expected)
            trust = min(1.0, 2 * trust) if landed else trust / 4
        mixture, expected = landed or (stepped, data.expect(stepped))


def kmeans_steps(problem: Problem, data: Dataset, mixture: Mixture) -> Iterator[Step]:
    """Hard assignment to the nearest mean: equal weights, and one variance for everything."""
    covariance, means = mixture.covariance_type, mixture.means
    variance = float(mixture.weights @ mixture.variances().mean(axis=1))
    while True:
        nearest = Mixture.around(means, np.full(data.d, variance), "spherical")
        objective, _, moments = data.expect(nearest, hard=True)
        yield Step(nearest.as_type(covariance), data.score(nearest)[0], objective)
        means = moments.means
        variance = float(moments.counts @ problem.maximize(moments).covariances / data.size)


class MStep:
    """The M-step of one run. It starts an empty component again, a bounded number of times."""

    def __init__(self, problem: Problem, data: Dataset, start: Mixture) -> None:
        self._problem = problem
        self._least = EMPTY_SHARE * data.size / len(problem.profile.data.points)
        plain = problem.settings.least_gain == 0 and problem.settings.ridge is not None
        self._revivals = 0 if plain else start.k + SPARE_REVIVALS

    def __call__(self, moments: Moments, previous: Mixture) -> Mixture:
        mixture = self._problem.maximize(moments, previous)
        if min(moments.counts.tolist()) >= self._least:
            return mixture
        for empty in np.flatnonzero(moments.counts < self._least):
            if self._revivals:
                self._revivals -= 1
                mixture = self._revive(mixture, int(empty))
            elif moments.counts[empty] == 0 and not mixture.storage.is_shared:
                mixture.covariances[empty] = previous.covariances[empty]
        return mixture

    def _revive(self, mixture: Mixture, empty: int) -> Mixture:
        """Give it half of the component that holds the most scatter."""
        within = self._problem.within
        scatter = mixture.weights * (mixture.variances() / within).sum(axis=1)
        grown = split_along_axis(mixture, int(np.argmax(scatter)), np.sqrt(within))
        order = np.arange(mixture.k)
        order[empty] = mixture.k
        return grown.select(order)


def split_along_axis(mixture: Mixture, component: int, scale: Floats) -> Mixture:
    """One component more: this one is halved along its longest axis, in units of `scale` (d,)."""
    mean, matrix = mixture.means[component], mixture.matrices()[component]
    halves = Mixture("tied", np.full(2, 0.5), np.array([mean, mean]), matrix)
    if categories := mixture.categories:  # they have no axis, so any small difference will do
        tilt = np.random.default_rng(component).uniform(-0.5, 0.5, sum(categories.levels))
        counts = (categories.probabilities[component] + 0.01) * (1 + np.array([tilt, -tilt]))
        halves = replace(halves, categories=Categories.from_counts(categories.levels, counts))
    if not mixture.d:
        return mixture.split(component, halves)
    variances, axes = principal_axes(matrix / np.outer(scale, scale))
    offset = SPLIT_OFFSET * scale * axes[:, 0] * np.sqrt(variances[0])
    means, narrowed = np.array([mean + offset, mean - offset]), matrix - np.outer(offset, offset)
    return mixture.split(component, replace(halves, means=means, covariances=narrowed))


class QuasiNewton:
    """Remembers a run's last steps, and from them proposes a longer one. See its kernel."""

    def __init__(self, start: Mixture, ridge: Floats) -> None:
        storage, d = start.storage, start.d
        self._floor = np.full(d, ridge.mean()) if storage.is_round else ridge
        count = 1 if storage.is_shared else start.k
        self._shape = (count, d if storage.has_matrices else 1, 1 if storage.is_round else d)
        self._memory = np.empty((kernel.quasi_newton.ROWS, len(_flat(start))))
        self._pairs, self._reach, self._family = -1, 1.0, EMPTY_TABLE
        limits = [np.zeros((2, 0))]
        if start.freedom is not None:
            limits.append(1 / np.array([[MOST_FREEDOM], [LEAST_FREEDOM]]))
        if start.transform is not None:
            limits.append(np.array(start.transform.limits()))
        self._limits = np.concatenate(limits, axis=1)

    def forget(self) -> None:
        self._pairs, self._reach = 0, 1.0

    def propose(
        self, mixture: Mixture, stepped: Mixture, moments: Moments, size: float
    ) -> Mixture | None:
        """From the E-step under `mixture`, on points of total weight `size`. None at first."""
        first, point, k = self._pairs < 0, _flat(mixture), len(mixture.weights)
        if self._limits.size:
            covariances, slope = stacked_covariances(mixture), moments.freedom_slope
            self._family = kernel.quasi_newton.family_step(
                point, self._limits, covariances, k, moments.dots, slope, size
            )
        if mixture.categories and stepped.categories:
            if not self._limits.size:
                self._family = np.zeros((2, len(point)))
            old, new = mixture.categories.probabilities, stepped.categories.probabilities
            first_answer = k + 1 + mixture.means.size + mixture.covariances.size
            slopes = moments.answer_counts / size * (1 / old - 1 / new)
            self._family[0, first_answer : first_answer + old.size] = slopes.ravel()
        flat, self._pairs, self._reach = kernel.quasi_newton.propose(
            point,
            _flat(stepped),
            self._family,
            as_doubles(mixture.covariances).reshape(self._shape),
            self._floor,
            k,
            self._memory,
            self._pairs,
            self._reach,
        )
        return None if first else self._mixture(flat, mixture)

    def with_family_step(self, stepped: Mixture, share: float) -> Mixture:
        """EM's step, and this share of the family's last Newton step."""
        return self._mixture(_flat(stepped) + share * self._family[1], stepped)

    def _mixture(self, flat: Floats, like: Mixture) -> Mixture:
        k, d = like.means.shape
        end = k + 1 + k * d
        last = end + like.covariances.size
        freedom, transform, categories = like.freedom, like.transform, like.categories
        if categories:
            old = categories.probabilities
            new = flat[last : last + old.size].reshape(old.shape)
            new = np.maximum(new, kernel.quasi_newton.KEPT * old)
            categories = Categories.from_counts(categories.levels, new)
        if self._limits.size:
            family = np.fmin(
                np.fmax(flat[-self._limits.shape[1] :], self._limits[0]), self._limits[1]
            )
            freedom = freedom and 1 / float(family[0])
            transform = transform and replace(transform, powers=family[-d:])
        return Mixture(
            like.covariance_type,
            flat[:k],
            flat[k + 1 : end].reshape(k, d),
            flat[end:last].reshape(like.covariances.shape),
            float(flat[k]),
            like.noise_widths,
            freedom,
            transform,
            categories,
        )


def _flat(mixture: Mixture) -> Floats:
    noise = np.array([mixture.noise_weight])
    parts = [mixture.weights, noise, mixture.means.ravel(), mixture.covariances.ravel()]
    if mixture.categories is not None:
        parts.append(mixture.categories.probabilities.ravel())
    if mixture.freedom is not None:
        parts.append(np.array([1 / mixture.freedom]))
    if mixture.transform is not None:
        parts.append(mixture.transform.powers)
    return np.concatenate(parts)


def _if_likelier(
    data: Dataset, mixture: Mixture, before: Expectation
) -> tuple[Mixture, Expectation] | None:
    try:
        expected = data.expect(mixture)
    except SingularCovariance:
        return None
    return (mixture, expected) if expected.log_likelihood >= before.log_likelihood else None
