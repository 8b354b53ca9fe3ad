"""Missing values in a block, exactly.

Under a Gaussian with precision P, the missing part m of a deviation u has the conditional mean
-inv(P_mm) P_mo u_o and the covariance inv(P_mm). With that mean filled in, the complete-data
density needs one constant to become the marginal one, and the moments need that covariance.

Vectors run over components here. A run of points that miss the same features shares one inverse.
"""

import math
from typing import NamedTuple

from gmmstudio.mixture.kernel.simd import NARROW, load_narrow, log, narrow, store
from gmmstudio.mixture.kernel.terms import LOG_TWO_PI
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.jit import internal

# The rows of the table of a block's missing cells.
FEATURE, COLUMN = range(2)


class MissingValues(NamedTuple):
    """What one thread needs for a block's missing cells. K is padded to whole vectors."""

    precisions: Floats  # (d * d, K), or (d, K) if diagonal
    offsets: Floats  # (d, K): the means, less the origin
    cells: Integers  # (2, cells): where each is, point by point
    ends: Integers  # point n's cells are those from ends[n] to ends[n + 1]
    inverse: Floats  # (d * d + 1, K): the current run's inv(P_mm), then its constant
    fills: Floats  # (cells, K): each cell's conditional deviation from the mean
    constants: Floats  # (points, K): the marginal log-density, less the completed one


@internal
def _run_end(cells: Integers, ends: Integers, first: int, count: int) -> int:
    """The first point after `first` that misses other features than it does."""
    size = ends[first + 1] - ends[first]
    for n in range(first + 1, count):
        if ends[n + 1] - ends[n] != size:
            return n
        for a in range(size):
            if cells[FEATURE, ends[n] + a] != cells[FEATURE, ends[first] + a]:
                return n
    return count


@internal
def _invert(
    precisions: Floats, d: int, cells: Integers, cell: int, size: int, inverse: Floats
) -> None:
    """inv(P_mm) in the first size * size rows of `inverse`, and the density's constant next."""
    diagonal = precisions.shape[0] == d
    for k in range(0, precisions.shape[1], NARROW):
        for a in range(size):
            for b in range(size):
                i, j = cells[FEATURE, cell + a], cells[FEATURE, cell + b]
                entry = load_narrow(precisions, i if diagonal else i * d + j, k)
                store(inverse, a * size + b, k, narrow(0.0) if diagonal and a != b else entry)
        constant = narrow(0.5 * size * LOG_TWO_PI)
        for p in range(size):  # Gauss-Jordan; a positive definite matrix needs no pivoting
            pivot = load_narrow(inverse, p * size + p, k)
            constant += -0.5 * log(pivot)
            reciprocal = 1.0 / pivot
            store(inverse, p * size + p, k, narrow(1.0))
            for b in range(size):
                store(inverse, p * size + b, k, load_narrow(inverse, p * size + b, k) * reciprocal)
            for a in range(0 if diagonal else size):
                if a != p:
                    factor = load_narrow(inverse, a * size + p, k)
                    store(inverse, a * size + p, k, narrow(0.0))
                    for b in range(size):
                        step = factor * load_narrow(inverse, p * size + b, k)
                        entry = load_narrow(inverse, a * size + b, k)
                        store(inverse, a * size + b, k, entry - step)
        store(inverse, size * size, k, constant)


@internal
def condition(incomplete: MissingValues, values: Floats, count: int, width: int) -> None:
    """Find the block's missing cells, and work out their `fills` and `constants`."""
    precisions, means, cells, ends, inverse, fills, constants = incomplete
    d, found, first = means.shape[0], 0, 0
    for n in range(count):
        for j in range(d):
            cells[FEATURE, found], cells[COLUMN, found] = j, n
            found += math.isnan(values[j, n])
        ends[n + 1] = found
    for n in range(count, width):  # the padding must hold no NaN
        for j in range(d):
            values[j, n] = 0.0
    while first < count:
        end, size = _run_end(cells, ends, first, count), ends[first + 1] - ends[first]
        _invert(precisions, d, cells, ends[first], size, inverse)
        for n in range(first, end):
            for k in range(0, means.shape[1], NARROW):
                store(constants, n, k, load_narrow(inverse, size * size, k))
                for a in range(size):
                    store(fills, ends[n] + a, k, narrow(0.0))
                for b in range(size if precisions.shape[0] > d else 0):
                    pull, row = narrow(0.0), cells[FEATURE, ends[n] + b] * d
                    for j in range(d):
                        if not math.isnan(values[j, n]):
                            deviation = load_narrow(means, j, k) - values[j, n]
                            pull += load_narrow(precisions, row + j, k) * deviation
                    for a in range(size):
                        share = load_narrow(inverse, a * size + b, k) * pull
                        store(fills, ends[n] + a, k, load_narrow(fills, ends[n] + a, k) + share)
        first = end


@internal
def fill(incomplete: MissingValues, values: Floats, count: int, k: int) -> None:
    """Complete the block as component k expects it."""
    for cell in range(incomplete.ends[count]):
        j, n = incomplete.cells[FEATURE, cell], incomplete.cells[COLUMN, cell]
        values[j, n] = incomplete.offsets[j, k] + incomplete.fills[cell, k]


@internal
def to_marginal(constants: Floats, joint: Floats, components: int, count: int) -> None:
    """From the completed points' log-joints to those of the values that they have."""
    for k in range(components):
        for n in range(count):
            joint[k, n] += constants[n, k]


@internal
def impute(
    incomplete: MissingValues, means: Floats, joint: Floats, start: int, count: int, out: Floats
) -> None:
    """Add each cell's conditional means, weighted by the responsibilities, to `out` (N, d)."""
    for cell in range(incomplete.ends[count]):
        j, n = incomplete.cells[FEATURE, cell], incomplete.cells[COLUMN, cell]
        for k in range(means.shape[0]):
            out[start + n, j] += joint[k, n] * (means[k, j] + incomplete.fills[cell, k])


@internal
def add_conditional_covariances(
    incomplete: MissingValues, responsibilities: Floats, components: int, count: int, dots: Floats
) -> None:
    precisions, offsets, cells, ends, inverse, _, _ = incomplete
    d, first = offsets.shape[0], 0
    while first < count:
        end, cell = _run_end(cells, ends, first, count), ends[first]
        size = ends[first + 1] - cell
        _invert(precisions, d, cells, cell, size, inverse)
        for k in range(components if size else 0):
            mass = 0.0
            for n in range(first, end):
                mass += responsibilities[k, n]
            for a in range(size):
                i = cells[FEATURE, cell + a]
                if precisions.shape[0] == d:
                    dots[k, i, 1] += mass * inverse[a * size + a, k]
                    continue
                for b in range(a + 1):
                    dots[k, i, cells[FEATURE, cell + b]] += mass * inverse[a * size + b, k]
        first = end
