"""Gradient descent on the mean negative log-likelihood.

The parameters are free numbers that always make a valid mixture: logits for the weights, and
for each covariance a Cholesky factor with the log of its diagonal, all in within-cluster units.
"""

from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.optimizers.run import Step
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.support.arrays import Floats

LEARNING_RATES = {"gradient": 0.2, "momentum": 0.05, "rmsprop": 0.01, "adam": 0.03}
# The decay of the running means of the gradient and of its square, as in Kingma and Ba (2014).
MOMENTUM, ADAM_SQUARES, RMSPROP_SQUARES, EPSILON = 0.9, 0.999, 0.9, 1e-8
# A run has diverged once it is this far below its start, in nats per point and feature.
DIVERGED = 5.0


class Coordinates:
    """Mixtures of one shape as flat vectors, and the gradient in those terms."""

    def __init__(self, template: Mixture, within: Floats, ridge: Floats) -> None:
        self._template, self._scale = template, np.sqrt(within)
        self._ridge = template.storage.diagonal(ridge)
        self._unit = (
            np.outer(self._scale, self._scale)
            if template.has_matrices
            else template.storage.diagonal(within)
        )
        logits = template.component_count
        self._cuts = [logits, logits + template.means.size]
        self._diagonal = np.eye(template.d, dtype=bool)

    def start(self) -> Floats:
        mixture = self._template
        if mixture.has_matrices:
            factors = np.linalg.cholesky(mixture.covariances / self._unit)
            factors[..., self._diagonal] = np.log(factors[..., self._diagonal])
        else:
            factors = 0.5 * np.log(mixture.covariances / self._unit)
        logits = np.log(mixture.all_weights)
        return np.concatenate([logits, np.zeros(mixture.means.size), factors.ravel()])

    def mixture(self, vector: Floats) -> Mixture:
        logits, shifts, _ = np.split(vector, self._cuts)
        weights = np.exp(logits - logits.max())
        weights /= weights.sum()
        template, factors = self._template, self._factors(vector)
        square = factors @ np.swapaxes(factors, -1, -2) if template.has_matrices else factors**2
        return msgspec.structs.replace(
            template.with_weights(weights),
            means=template.means + shifts.reshape(template.means.shape) * self._scale,
            covariances=square * self._unit + self._ridge,
        )

    def gradient(self, vector: Floats, moments: Moments) -> Floats:
        """Of the mean negative log-likelihood, from the E-step's moments at `vector`."""
        mixture, factors = self.mixture(vector), self._factors(vector)
        size = moments.counts.sum() + moments.noise_count
        shares, offsets = moments.counts / size, moments.means - mixture.means
        by_logit = np.append(shares, moments.noise_count / size)[: mixture.component_count]
        by_logit -= mixture.all_weights

        if mixture.has_matrices:
            precisions = np.linalg.inv(mixture.covariances / self._unit) / self._unit
            by_mean = shares[:, None] * (precisions @ offsets[:, :, None])[:, :, 0]
            scatter = moments.covariances + offsets[:, :, None] * offsets[:, None, :]
            excess = shares[:, None, None] * (scatter - mixture.covariances)
            if mixture.storage.is_shared:
                excess = excess.sum(axis=0)
            by_factor = np.tril((precisions @ excess @ precisions * self._unit) @ factors)
            by_factor[..., self._diagonal] *= factors[..., self._diagonal]
        else:
            variances = mixture.variances()
            by_mean = shares[:, None] * offsets / variances
            scatter = moments.covariances.reshape(mixture.k, -1) + offsets**2
            by_variance = shares[:, None] * (scatter - variances) / variances**2
            if mixture.storage.is_round:
                by_variance = by_variance.sum(axis=1)
            by_factor = by_variance * self._unit * factors**2
        return -np.concatenate([by_logit, (by_mean * self._scale).ravel(), by_factor.ravel()])

    def _factors(self, vector: Floats) -> Floats:
        free = vector[self._cuts[1] :].reshape(self._template.covariances.shape)
        if not self._template.has_matrices:
            return np.exp(free)
        factors = np.tril(free)
        factors[..., self._diagonal] = np.exp(free[..., self._diagonal])
        return factors


def descent_rule(method: str, size: int) -> Callable[[Floats], Floats]:
    """A function from each gradient in turn to the direction that the method takes."""
    mean, square, steps = np.zeros(size), np.zeros(size), 0

    def direction(gradient: Floats) -> Floats:
        nonlocal mean, square, steps
        steps += 1
        if method == "momentum":
            mean = MOMENTUM * mean + gradient
            return mean
        if method == "rmsprop":
            square = RMSPROP_SQUARES * square + (1 - RMSPROP_SQUARES) * gradient**2
            return gradient / (np.sqrt(square) + EPSILON)
        if method == "adam":
            mean = MOMENTUM * mean + (1 - MOMENTUM) * gradient
            square = ADAM_SQUARES * square + (1 - ADAM_SQUARES) * gradient**2
            deviation = np.sqrt(square / (1 - ADAM_SQUARES**steps))
            return np.asarray(mean / (1 - MOMENTUM**steps) / (deviation + EPSILON))
        return gradient

    return direction


def gradient_steps(problem: Problem, data: Dataset, mixture: Mixture) -> Iterator[Step]:
    """One step for each pass over the data. It ends if the run diverges."""
    settings, size = problem.settings, len(data.points)
    rate = settings.learning_rate or LEARNING_RATES[settings.optimizer]
    batches = -(-size // (settings.batch_size or size))
    # A sum is smooth where a bound is not, so here a floor is added like the ridge.
    least = problem.ridge + (0 if problem.profile.floor is None else problem.profile.floor)
    coordinates = Coordinates(mixture, problem.within, least)
    vector = coordinates.start()
    direction = descent_rule(settings.optimizer, len(vector))
    rng = np.random.default_rng(settings.seed)
    expected = data.expect(mixture)
    lowest = expected.log_likelihood - DIVERGED * data.size * data.d
    while expected.log_likelihood >= lowest:
        yield Step(mixture, expected.log_likelihood)
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                for rows in np.array_split(rng.permutation(size if batches > 1 else 0), batches):
                    batch = data.take(np.sort(rows)).expect(mixture) if batches > 1 else expected
                    vector = vector - rate * direction(coordinates.gradient(vector, batch.moments))
                    mixture = coordinates.mixture(vector)
                expected = data.expect(mixture)
        except (FloatingPointError, SingularCovariance, np.linalg.LinAlgError):
            return
