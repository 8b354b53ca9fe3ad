"""Whether ratings alone explain a mixture's gain over one class.

Answers that pile up at the end of a scale are not Gaussian, even if one smooth trait lies behind
them, and more components always describe them better. So the gain is compared with that on
simulated tables of one group, which have the same answers as often, and the same correlations.
"""

import math

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import STRONG_EVIDENCE
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.task import Task

SIMULATIONS, MOST_ROWS, MOST_ITERATIONS = 4, 10_000, 50
# The real gain must lie this many standard errors above the simulated one.
STANDARD_ERRORS = 2.5
LEAST_EIGENVALUE = 0.01


def ratings_explain(
    data: Dataset, one: Mixture, several: Mixture, floor: Floats, settings: FitSettings, task: Task
) -> bool:
    """`one` and `several` are fits to the data, whose ratings are the features with a `floor`."""
    rng = np.random.default_rng(settings.seed)
    weights = np.ones(len(data.points)) if data.weights is None else data.weights
    count = min(math.ceil(data.size), MOST_ROWS)
    rows = data.points[weights.cumsum().searchsorted((np.arange(count) + 0.5) * data.size / count)]
    gains = 2 * (scoring.log_density(several, rows) - scoring.log_density(one, rows))
    latent = _behind_the_answers(rows, one, floor, rng)
    settings, simulated = replace(settings, max_iterations=MOST_ITERATIONS), []
    for _ in range(SIMULATIONS):
        points = _as_answers(latent.sample(len(rows), rng)[0], rows, floor > 0)
        simple, mixed = (
            fit_mixture(
                points, m.k, m.covariance_type, settings, variance_floor=floor, start=m, task=task
            ).log_likelihood
            for m in (one, several)
        )
        simulated.append(2 * (mixed - simple))
    error = gains.std() * math.sqrt(len(rows) * (1 + 1 / SIMULATIONS))
    return bool(gains.sum() < np.mean(simulated) + STANDARD_ERRORS * error + STRONG_EVIDENCE)


def _behind_the_answers(
    rows: Floats, one: Mixture, floor: Floats, rng: np.random.Generator
) -> Mixture:
    """One group, with the rows' correlations as they were before rounding weakened them."""
    filled = scoring.impute(one, rows)
    filled = filled if one.transform is None else one.transform.apply(filled)
    normal = rng.standard_normal(rows.shape)
    answers = np.nan_to_num(_as_answers(normal, rows, floor > 0) - filled.mean(axis=0))
    kept = (answers * normal).mean(axis=0) / (answers.std(axis=0) * normal.std(axis=0) + 1e-300)
    deviations = np.sqrt(one.variances()[0])
    centered = (filled - filled.mean(axis=0)) / (filled.std(axis=0) + 1e-300)
    centered /= np.where(floor > 0, np.maximum(kept, 0.5), 1)
    correlations = centered.T @ centered / len(rows)
    np.fill_diagonal(correlations, 1)
    values, axes = np.linalg.eigh(correlations)
    factor = deviations[:, None] * axes * np.sqrt(np.maximum(values, LEAST_EIGENVALUE))
    return replace(one, covariance_type="tied", covariances=factor @ factor.T)


def _as_answers(points: Floats, rows: Floats, ratings: Array) -> Floats:
    """The points with the rows' missing values, and with their answers in the order of its own."""
    points = np.where(np.isnan(rows), np.nan, points)
    answers = np.empty_like(points)
    np.put_along_axis(answers, points.argsort(axis=0), np.sort(rows, axis=0), axis=0)
    return np.where(ratings, answers, points)
