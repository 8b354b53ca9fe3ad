"""Run the fused pass: choose its form for a mixture, and spread it over the cores."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from gmmstudio.mixture import kernel
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError

# Beyond this, a square overflows.
MAX_MAGNITUDE = 1e100
# Multiply-adds in a chunk: about 0.1 ms, below which waking a thread costs more than it gains.
CHUNK_WORK = 1_500_000

EMPTY, EMPTY_TABLE, EMPTY_STACK = np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0, 0))


class SingularCovariance(InputError):
    """A covariance is not positive definite."""

    def __init__(self, *_: object) -> None:
        cause = "A component's covariance became singular. Use a ridge above 0, or a smaller K."
        super().__init__(cause)


def as_doubles(array: Array) -> Floats:
    """The one array type that the kernels are compiled for; a copy only where needed."""
    doubles = np.ascontiguousarray(array, np.float64)
    return doubles if doubles.flags.behaved else doubles.copy()


def as_points(points: Array) -> Floats:
    """Like `as_doubles`, but read-only, so that a memory map or a data frame needs no copy."""
    doubles = np.ascontiguousarray(points, np.float64)
    view = doubles.view() if doubles.flags.aligned else doubles.copy()
    view.flags.writeable = False
    return view


def has_missing(points: Floats) -> bool:
    """Whether a value is missing. Refuses values that cannot be computed with."""
    if not points.size:
        return False
    low, high = points.min(), points.max()
    if missing := bool(np.isnan(low)):
        low, high = np.fmin.reduce(points, axis=None), np.fmax.reduce(points, axis=None)
    if low < -MAX_MAGNITUDE or high > MAX_MAGNITUDE:
        raise InputError(
            f"The data holds infinity or a value beyond {MAX_MAGNITUDE:g}. "
            "Remove it, or leave it empty."
        )
    return missing


def stacked_covariances(mixture: Mixture) -> Floats:
    """As the kernel reads them: (K, d, d), or (1, d, d) if shared, or (K, 1, d) if diagonal."""
    storage, covariances, d = mixture.storage, as_doubles(mixture.covariances), mixture.d
    if storage.is_round:
        covariances = covariances.repeat(d)
    return covariances.reshape(
        1 if storage.is_shared else mixture.k, d if storage.has_matrices else 1, d
    )


def terms_for(
    mixture: Mixture, origin: Floats, *, missing: bool = False, linear: bool = False
) -> kernel.terms.Terms:
    """The cheapest accurate form. `linear` allows a tied mixture to omit its shared quadratic."""
    terms, storage, covariances = kernel.terms, mixture.storage, stacked_covariances(mixture)
    means, weights = as_doubles(mixture.means), as_doubles(mixture.weights)
    k, d = means.shape
    noise, transform, freedom = EMPTY, EMPTY_TABLE, float(mixture.freedom or 0)
    if mixture.noise_widths is not None and mixture.has_noise:
        noise = np.log(np.append(mixture.noise_weight, mixture.noise_widths))
    if mixture.transform is not None:
        transform = mixture.transform.table()

    general = terms.PRODUCTS if storage.has_matrices and d > 1 else terms.SQUARES
    centering = missing or mixture.transform is not None
    short = terms.RADIAL if storage.is_round else general
    if linear and storage.is_shared and not (freedom or len(noise)):
        short = terms.LINEAR
    # The short bases hold no room for a centered component's sums.
    for basis in (general,) if centering or short == general else (short, general):
        # Building d^2 / 2 products pays only while they stay in cache and serve several components.
        center_all = centering or (basis == terms.PRODUCTS and (d >= 36 or d * d >= 64 * k))
        prepared = terms.prepare(weights, means, covariances, origin, basis, center_all)
        if prepared[-1] < 0:
            raise SingularCovariance
        if prepared[-1] == 0:
            break
    logs = _answer_logs(mixture)
    return terms.Terms(basis, origin, weights, means, *prepared, noise, freedom, transform, logs)


def _answer_logs(mixture: Mixture) -> Floats:
    """Padded to whole tiles. The noise, which follows the clusters, gives all answers alike."""
    if (categories := mixture.categories) is None:
        return EMPTY_TABLE
    logs = np.zeros((mixture.k + kernel.simd.TILE, categories.probabilities.shape[1]))
    np.log(categories.probabilities, out=logs[: mixture.k])
    if mixture.has_noise:
        logs[mixture.k] = -np.log(categories.levels).repeat(categories.levels)
    return logs


def missing_values_for(terms: kernel.terms.Terms) -> kernel.missing.MissingValues:
    """Tables for one thread, with a column for each component. The padding is never read."""
    (k, d), whitening, block = terms.means.shape, terms.whitening, kernel.block.BLOCK
    padded_k = k + -k % kernel.simd.NARROW
    inverses = whitening.transpose(0, 2, 1) @ whitening if whitening.shape[1] > 1 else whitening**2
    precisions = np.zeros((inverses[0].size, padded_k))
    precisions[:, :k] = inverses.reshape(len(inverses), -1).T
    offsets = np.zeros((d, padded_k))
    offsets[:, :k] = terms.offsets.T
    cells, ends = np.empty((2, block * d + 1), np.int64), np.zeros(block + 1, np.int64)
    inverse, fills, constants = (np.empty((n, padded_k)) for n in (d * d + 1, block * d, block))
    return kernel.missing.MissingValues(precisions, offsets, cells, ends, inverse, fills, constants)


def work_per_point(terms: kernel.terms.Terms) -> int:
    """Multiply-adds, roughly; an exponential and a point's upkeep count as about 20."""
    k, d = terms.means.shape
    return int(
        (k + 1) * (2 * (terms.coefficients.shape[1] + terms.answer_logs.shape[1]) + 20) + 8 * d
    )


def chunks(size: int, terms: kernel.terms.Terms, most: int) -> list[slice]:
    """Rows in whole blocks. The cuts ignore the thread count, so sums are always the same."""
    blocks = -(-size // kernel.block.BLOCK)
    wanted = max(1, min(size * work_per_point(terms) // CHUNK_WORK, blocks // 2, most))
    count = 1 << (wanted.bit_length() - 1)  # a power of two divides evenly among cores
    cuts = [kernel.block.BLOCK * (blocks * index // count) for index in range(count + 1)]
    return [slice(start, end) for start, end in pairwise(cuts)]
