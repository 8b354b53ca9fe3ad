"""Standard errors of anything that follows from a fit, by the weighted likelihood bootstrap.

Each replicate gives the rows random weights and fits again (Newton and Raftery 1994). No row is
dropped, so small classes and rare answers stay. It serves every covariance model and family, and
sampling weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gmmstudio.mixture.fit_settings import DEFAULT_SETTINGS
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.optimizers.em import accelerated_em_steps
from gmmstudio.mixture.optimizers.run import Run
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.model.kind import Features
from gmmstudio.model.settings import REPLICATES
from gmmstudio.support.arrays import Array, Floats, Integers, even_sample
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.task import Task

Z = 1.959964
"""A 95% interval reaches so many standard errors to each side."""
MOST_ROWS = 20_000
"""A longer table's replicates use so many rows, and their scatter is scaled to all."""
SETTLED = 0.005
"""A refit ends when it gains less log-likelihood than this. Ending early shrinks the errors."""

Statistic = Callable[[Mixture, Integers, Floats], Floats]
"""From a mixture, the indices of the points that it was fitted to, and their weights."""


@single_threaded()
def deviations_of(
    statistic: Statistic, features: Features[Any], mixture: Mixture, task: Task, *, refit: bool
) -> Floats:
    """(replicates, ...): how the statistic would scatter about its mean over new samples.

    Without `refit` the mixture is taken as known, as when it was fitted on other rows.
    """
    rows = even_sample(len(features.points), MOST_ROWS)
    points, rng = features.points[rows], np.random.default_rng(0)
    sampling = np.ones(len(rows)) if features.weights is None else features.weights[rows]
    if refit:
        profile = DataProfile(
            Dataset(points, sampling, features.levels), 0, features.variance_floor
        )
        problem = Problem.starting_at(mixture, profile, DEFAULT_SETTINGS)
    values = []
    for done in range(REPLICATES):
        task.report(done / REPLICATES, "Finding standard errors")
        weights, fitted = sampling * rng.exponential(size=len(rows)), mixture
        if refit:
            data = Dataset(points, weights, features.levels)
            run = Run(accelerated_em_steps(problem, data, mixture), data.size, window=2)
            fitted = run.advance(DEFAULT_SETTINGS.max_iterations, SETTLED / data.size).mixture
        values.append(statistic(fitted, rows, weights))
    scale = np.sqrt(len(rows) / len(features.points) * REPLICATES / (REPLICATES - 1))
    return np.asarray((values - np.mean(values, axis=0)) * scale)


def class_estimates(mixture: Mixture, places: Array) -> Floats:
    """(classes, 1 + width): each class's share, means and answers' probabilities.

    `places` has each component's class. Outliers have a share alone.
    """
    weights = mixture.all_weights
    shares = (places == np.arange(places.max() + 1)[:, None]) * weights
    clusters = shares[:, : mixture.k]
    with np.errstate(invalid="ignore"):
        means = clusters @ mixture.expected_points() / clusters.sum(axis=1, keepdims=True)
    return np.column_stack([shares.sum(axis=1), means])
