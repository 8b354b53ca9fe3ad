"""The loops of a start: greedy k-means++ (Arthur and Vassilvitskii 2007), and merging clusters."""

import math

import numpy as np

from gmmstudio.mixture.kernel.matrices import whiten
from gmmstudio.mixture.kernel.simd import WIDE, load, store, total, where_greater, wide
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.jit import compiled, internal

# How much the weights' part of the likelihood counts in a merge. In full, it joins large neighbors
# too readily; left out, it joins small distant clusters first.
WEIGHT_TERM = 0.5


@internal
def _try_center(
    columns: Floats, weights: Floats, center: int, distances: Floats, row: int
) -> float:
    """Write the squared distances with this center added to row 0's; return their weighted sum."""
    potential = wide(0.0)
    for n in range(0, columns.shape[1], WIDE):
        distance = wide(0.0)
        for j in range(columns.shape[0]):
            difference = load(columns, j, n) - columns[j, center]
            distance += difference * difference
        nearest = load(distances, 0, n)
        distance = where_greater(distance, nearest, nearest, distance)
        store(distances, row, n, distance)
        potential += distance * load(weights, 0, n)
    return total(potential)


@compiled
def choose_seeds(columns: Floats, weights: Floats, draws: Floats) -> Integers:
    """A point for each row of `draws`, the best of as many candidates as the row has numbers.

    `columns` is (d, N) and `weights` (1, N), padded to whole vectors with weight 0.
    """
    size = columns.shape[1]
    seeds = np.zeros(draws.shape[0], np.int64)
    distances, running = np.zeros((2, size)), np.zeros((1, size))
    for n in range(size):
        distances[0, n] = 1e300
    for k in range(draws.shape[0]):
        mass = 0.0
        for n in range(size):
            mass += weights[0, n] * (distances[0, n] if k else 1.0)
            running[0, n] = mass
        lowest = np.inf
        for trial in range(draws.shape[1] if k else 1):
            low, high = 0, size - 1
            while low < high:
                middle = (low + high) // 2
                if running[0, middle] >= (1 - draws[k, trial]) * mass:
                    high = middle
                else:
                    low = middle + 1
            potential = _try_center(columns, weights, low, distances, 1)
            if potential < lowest:
                lowest, seeds[k] = potential, low
        _try_center(columns, weights, seeds[k], distances, 0)
    return seeds


@internal
def _join(counts: Floats, means: Floats, spreads: Floats, i: int, j: int, into: int) -> None:
    """The moments of clusters i and j together."""
    share = counts[j] / (counts[i] + counts[j]) if counts[j] > 0 else 0.0
    rows, d = spreads.shape[1], spreads.shape[2]
    for a in range(rows):
        for b in range(d):
            other = b if rows == 1 else a
            between = (means[j, other] - means[i, other]) * (means[j, b] - means[i, b])
            step = spreads[j, a, b] - spreads[i, a, b] + (1 - share) * between
            spreads[into, a, b] = spreads[i, a, b] + share * step
    for b in range(d):
        means[into, b] = means[i, b] + share * (means[j, b] - means[i, b])
    counts[into] = counts[i] + counts[j]


@internal
def _cost(counts: Floats, spreads: Floats, i: int, scratch: Floats) -> float:
    """Minus the cluster's log-likelihood, but for a constant."""
    cost = -counts[i] * (whiten(spreads[i], scratch) + WEIGHT_TERM * math.log(counts[i]))
    return 1e300 if math.isnan(cost) else cost


@compiled
def merge_down(counts: Floats, means: Floats, spreads: Floats, k: int) -> None:
    """Join pairs in place, by the least loss of likelihood, until k counts are above 0.

    Unlike k-means, this ignores the features' scales, and follows long clusters. The last entry of
    each array is scratch. `spreads` is (M + 1, d, d) or (M + 1, 1, d), and positive definite.
    """
    size = counts.shape[0] - 1
    scratch = np.zeros((spreads.shape[1], spreads.shape[2]))
    table = np.zeros((size, size))  # each cluster's cost on the diagonal, each pair's below it
    changed = -1
    for _ in range(size - k):
        least, first, second = math.inf, 0, 0
        for j in range(size):
            for i in range(j, -1, -1):
                if counts[i] == 0 or counts[j] == 0:
                    continue
                if changed < 0 or changed == i or changed == j:  # noqa: SIM109
                    if i < j:
                        _join(counts, means, spreads, i, j, size)
                    table[j, i] = _cost(counts, spreads, size if i < j else i, scratch)
                loss = table[j, i] - table[i, i] - table[j, j]
                if i < j and loss < least:
                    least, first, second = loss, i, j
        _join(counts, means, spreads, first, second, first)
        counts[second], changed = 0.0, first
