"""From a mixture's parameters to the pass's coefficients, and from its sums to moments.

A log-density is linear in a basis of z = x - origin: [z, 1, then the quadratic terms]. One matrix
product then serves all components. That expansion cancels for a component that is tight and far
from the origin, so such a one is *centered*: computed about its own mean, by itself.

Covariances come as (K, d, d), as (1, d, d) if tied, or as (K, 1, d) if diagonal.
"""

import math
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.kernel.matrices import dot, whiten
from gmmstudio.mixture.kernel.simd import TILE, padded
from gmmstudio.support.arrays import Floats
from gmmstudio.support.jit import compiled, internal

# The quadratic terms of the basis.
LINEAR = 0  # none: under a tied covariance they are the same for all components
RADIAL = 1  # |z|^2
SQUARES = 2  # each z_i^2
PRODUCTS = 3  # each z_i z_j, for j <= i

# The expansion loses this factor in accuracy, which leaves ten digits.
MAX_CANCELLATION = 1e6
# A variance is raised by its rounding error, so that rounding never makes a covariance singular:
# these shares of the square that it was taken from, and of itself.
SQUARE_ROUNDING, OWN_ROUNDING = 2e-15, 2e-13
LOG_TWO_PI = math.log(2 * math.pi)


class Terms(NamedTuple):
    """A mixture as the pass reads it."""

    basis: int
    origin: Floats  # (d,)
    weights: Floats  # (K,)
    means: Floats  # (K, d)
    offsets: Floats  # (K, d): the means, less the origin
    coefficients: Floats  # (K, basis): each log-joint in the expansion
    whitening: Floats  # (K or 1, d or 1, d): each covariance's inverse Cholesky factor W
    shifts: Floats  # (K, d): -W offset
    peaks: Floats  # (K,): the log-joint at the mean
    centered: Floats  # (K,): 1 for a component that the expansion leaves out
    centered_count: int
    noise: Floats  # empty, or (1 + d,): the logs of the noise's weight and widths
    freedom: float  # of Student's t, or 0 for Gaussians
    transform: Floats  # empty, or (5, d); it needs every component centered
    answer_logs: Floats  # empty, or (K and the noise, answers): each answer's log-probability


@internal
def _cancellation(covariance: Floats, whitening: Floats, offsets: Floats, k: int) -> float:
    """About how large the expansion's terms are, where their sum is about 1."""
    rows, size = covariance.shape[0], 0.0
    for j in range(offsets.shape[1]):
        first = j if rows > 1 else 0
        reach = offsets[k, j] * offsets[k, j] + covariance[first, j]
        for i in range(first, rows):
            size += whitening[i, j] * whitening[i, j] * reach
    return size


@internal
def _expand(whitening: Floats, shifts: Floats, k: int, basis: int, out: Floats) -> None:
    """Add -|W z + shift|^2 / 2, in the basis, to row k of `out`."""
    d = whitening.shape[1]
    for i in range(d):
        out[k, d] -= 0.5 * shifts[k, i] * shifts[k, i]
        if whitening.shape[0] == 1:
            entry = whitening[0, i]
            out[k, i] = -entry * shifts[k, i]
            if basis != LINEAR:
                out[k, d + 1 + (i if basis == SQUARES else 0)] = -0.5 * entry * entry
            continue
        term = d + 1
        for j in range(i + 1):
            entry = whitening[i, j]
            out[k, j] -= entry * shifts[k, i]
            if basis == PRODUCTS:
                for m in range(j):
                    out[k, term + m] -= entry * whitening[i, m]
                out[k, term + j] -= 0.5 * entry * entry
                term += j + 1


@compiled
def prepare(
    weights: Floats,
    means: Floats,
    covariances: Floats,
    origin: Floats,
    basis: int,
    center_all: bool,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats, int]:
    """`Terms` from `offsets` to `centered_count`, which is -1 if a covariance is singular."""
    count, d = means.shape
    own, rows, _ = covariances.shape
    quadratic = d * (d + 1) // 2 if basis == PRODUCTS else d if basis == SQUARES else basis
    coefficients = np.zeros((0 if center_all else padded(count, TILE), d + 1 + quadratic))
    whitening = np.zeros((own, padded(d, TILE) if rows > 1 else 1, d))
    offsets, shifts = np.zeros((count, d)), np.zeros((count, padded(d, TILE)))
    peaks, centered = np.zeros(count), np.zeros(count)
    centered_count, log_determinant = 0, 0.0
    for k in range(count):
        covariance, factor = covariances[k % own], whitening[k % own]
        if k < own:
            log_determinant = whiten(covariance, factor)
            if math.isnan(log_determinant):
                centered_count = -1
                break
        log_weight = math.log(weights[k]) if weights[k] > 0 else -1e300
        peaks[k] = log_weight + log_determinant - 0.5 * d * LOG_TWO_PI
        for j in range(d):
            offsets[k, j] = means[k, j] - origin[j]
            shifts[k, j] = (
                -dot(factor, j, offsets, k) if rows > 1 else -factor[0, j] * offsets[k, j]
            )
        if center_all or _cancellation(covariance, factor, offsets, k) > MAX_CANCELLATION:
            centered[k] = 1.0
            centered_count += 1
        else:
            coefficients[k, d] = peaks[k]
            _expand(factor, shifts, k, basis, coefficients)
    return offsets, coefficients, whitening, shifts, peaks, centered, centered_count


@compiled
def unpack(
    sums: Floats,
    scatter: Floats,
    means: Floats,
    centered: Floats,
    origin: Floats,
    basis: int,
    student: bool,
    shared: bool,
    is_round: bool,
) -> tuple[Floats, Floats, Floats]:
    """The counts (K,), means (K, d) and covariances. An empty component keeps its mean.

    Only the linear basis reads `scatter` (d, d), the sum of z z^T over all points.
    """
    count, d = means.shape
    rows, columns = 1 if RADIAL <= basis <= SQUARES else d, 1 if is_round else d
    counts, new_means, size = np.zeros(count), np.zeros((count, d)), 0.0
    covariances = np.zeros((1 if shared else count, rows, columns))
    squares = np.zeros((covariances.shape[0], columns))
    for k in range(count):  # under a t, far points pull less, but count in full
        counts[k] = sums[k, sums.shape[1] - 2 if student else d]
        size += counts[k]
    for k in range(count):
        own, term, total = 0 if shared else k, d + 1, size if shared else counts[k]
        share = columns / (d * total) if total > 0 else 0.0
        scale = 1 / sums[k, d] if sums[k, d] > 0 else 0.0
        for i in range(d):
            shift, row, moment = sums[k, i] * scale, i if rows > 1 else 0, 0.0
            new_means[k, i] = shift + (means[k, i] if centered[k] or scale == 0 else origin[i])
            for j in range(row + 1):
                if basis >= SQUARES:
                    moment, term = sums[k, term], term + 1
                elif basis == RADIAL or k == 0:
                    moment = sums[k, term] / d if basis == RADIAL else scatter[i, j]
                if j < row:
                    covariances[own, i, j] += (moment - shift * sums[k, j]) * share
                    covariances[own, j, i] = covariances[own, i, j]
            covariances[own, row, 0 if is_round else i] += (moment - shift * sums[k, i]) * share
            squares[own, 0 if is_round else i] += moment * share
    for k in range(covariances.shape[0]):
        for j in range(columns):
            row = j if rows > 1 else 0
            variance = covariances[k, row, j] if covariances[k, row, j] > 0 else 0.0
            covariances[k, row, j] = (1 + OWN_ROUNDING) * variance + SQUARE_ROUNDING * squares[k, j]
    return counts, new_means, covariances
