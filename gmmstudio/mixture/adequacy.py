"""What BIC cannot see: whether there are rows enough for a model, and whether classes differ."""

import numpy as np

from gmmstudio.mixture.covariance import COVARIANCE_MODELS
from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Floats

# Classes touch if their Bhattacharyya coefficient is above this, as at seven deviations apart.
TOUCHING = 0.003
# A cut between classes that touch must add this much separation, or make up for it in likelihood.
SEPARATION_PER_CUT = 0.16
# What the whole of the separation is worth in BIC: so much for each value of the table, up to so
# many rows and columns. Being bounded, it gives way to the likelihood as the rows grow.
WORTH_PER_VALUE, COUNTED_ROWS, COUNTED_COLUMNS = 0.6, 200, 12
# A parameter needs this many values: those of its class if it has one, or else of all rows.
VALUES_PER_PARAMETER = 3
# Rounding alone gives a value this variance, in squared steps.
ROUNDING_VARIANCE = 1 / 12
# Components with a Bhattacharyya coefficient above the first number are two classes only if their
# centers are the second number of deviations apart.
OVERLAPPING, APART = 0.4, 1.25


def standard_ranks(points: Floats, weights: Floats) -> Floats:
    """Each column's ranks, with a mean of 0 and a variance of 1. A missing value has 0."""
    ranks = np.zeros(points.shape)
    for feature, column in enumerate(points.T):
        present = ~np.isnan(column)
        places = np.unique(column[present], return_inverse=True)[1]
        counts = np.bincount(places, weights[present])
        ranks[present, feature] = (counts.cumsum() - (counts + counts.sum()) / 2)[places]
    deviations = np.sqrt(np.average(ranks**2, axis=0, weights=weights))
    return np.asarray(ranks / np.where(deviations > 1e-9 * weights.sum(), deviations, np.inf))


def separation(ranks: Floats, memberships: Floats) -> float:
    """The share of the `standard_ranks`' variance that lies between the classes.

    `memberships` (N, K) are the responsibilities times the rows' weights.
    """
    counts = memberships.sum(axis=0) + 1e-300
    return float(((ranks.T @ memberships) ** 2 / counts).sum() / counts.sum() / ranks.shape[1])


def overlaps_of(responsibilities: Floats) -> Floats:
    """(K, K): the Bhattacharyya coefficient of each pair of classes, and 0 on the diagonal."""
    roots = np.sqrt(responsibilities / (responsibilities.sum(axis=0) + 1e-300))
    return np.asarray(roots.T @ roots * (1 - np.eye(roots.shape[1])))


def margin(overlaps: Floats, separation: float, rows: float, d: int) -> float:
    """What a search adds to BIC: in effect, -2 ln of a prior for classes that differ in level.

    A real group is never quite elliptical, so one more component nearly always lowers BIC. But one
    that only mends a shape touches its neighbor, and adds little separation.
    """
    touching = (overlaps > TOUCHING).astype(float)
    # The rank of a graph's Laplacian is its number of nodes, less one for each connected group.
    cuts = np.linalg.matrix_rank(np.diag(touching.sum(axis=0)) - touching, hermitian=True)
    worth = WORTH_PER_VALUE * min(rows, COUNTED_ROWS) * min(d, COUNTED_COLUMNS)
    return float(worth * (SEPARATION_PER_CUT * cuts - separation))


def least_rows(covariance: CovarianceType, d: int) -> float:
    """What one class needs, less half a row, since a class's rows are a sum of probabilities."""
    # Common axes can turn to suit one class's own shape, as if they were its own.
    model = COVARIANCE_MODELS["full" if covariance in ("EVE", "VVE") else covariance]
    own = d + model.own_parameters(d)
    return VALUES_PER_PARAMETER * own / d - 0.5


def could_support(rows: float, d: int, k: int, covariance: CovarianceType) -> bool:
    """Whether the rows are enough if the classes share them evenly."""
    shared = COVARIANCE_MODELS[covariance].shared_parameters(d)
    return rows >= k * least_rows(covariance, d) + VALUES_PER_PARAMETER * shared / d


def are_distinct(mixture: Mixture, overlaps: Floats) -> bool:
    """False if two components lie one within the other: they are one group with uneven tails."""
    for pair in np.argwhere(np.triu(overlaps) > OVERLAPPING):
        both = mixture.select(pair)
        offset = both.means[0] - both.means[1]
        if both.has_matrices:
            pull = np.linalg.solve(both.matrices().mean(axis=0), offset)
        else:
            pull = offset / both.variances().mean(axis=0)
        if offset @ pull < APART**2:
            return False
    return True


def supports(rows: float, steps: Floats, mixture: Mixture) -> bool:
    """Whether every class has its rows, and is wider than the rounding to these (d,) steps."""
    for_powers = VALUES_PER_PARAMETER * (mixture.transform is not None)
    if not could_support(rows - for_powers, mixture.d, mixture.k, mixture.covariance_type):
        return False
    if mixture.k == 1 and mixture.is_gaussian:
        return True
    if mixture.k > 1 and rows * mixture.weights.min() < least_rows(
        mixture.covariance_type, mixture.d
    ):
        return False
    if not steps.any() or mixture.storage.is_round:
        return True
    widths = steps
    if (transform := mixture.transform) is not None:
        widths = steps * transform.slopes(transform.inverse(mixture.means))
    return bool(np.all(mixture.variances() >= ROUNDING_VARIANCE * widths**2))
