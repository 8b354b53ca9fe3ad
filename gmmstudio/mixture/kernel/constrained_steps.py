"""The loops of the constrained M-steps (Celeux and Govaert 1995).

Each takes the covariances that the components would have if they were free, and their weights
(K,), and returns the likeliest ones that its models allow. What is singular gives NaN.
"""

import math

import numpy as np

from gmmstudio.mixture.kernel.matrices import add_row, clear, dot, gram, invert, product, whiten
from gmmstudio.support.arrays import Floats
from gmmstudio.support.jit import compiled, internal

# Sizes and a common shape are fitted in turn, until no size moves by this share.
SETTLED, MOST_TURNS = 1e-7, 50


@internal
def _equalize(free: Floats, weights: Floats, sizes: Floats, out: Floats) -> None:
    """Scale each row of `free`, whose size is given, to the mean size."""
    common = 0.0
    for k in range(free.shape[0]):
        common += weights[k] * sizes[k]
    clear(out)
    for k in range(free.shape[0]):
        add_row(out, k, common / sizes[k], free, k)


@internal
def _fit_widths(
    free: Floats, weights: Floats, equal_size: bool, equal_shape: bool, sizes: Floats, out: Floats
) -> None:
    count, d = free.shape
    for k in range(count):
        logs = 0.0
        for j in range(d if equal_size and not equal_shape else 0):
            logs += math.log(free[k, j])
        sizes[k] = math.exp(logs / d)
    if not equal_shape:
        _equalize(free, weights, sizes, out)
        return
    for _ in range(MOST_TURNS):
        clear(out)
        for k in range(count):
            add_row(out, 0, weights[k] / sizes[k], free, k)  # the shape, for now
        moved = False
        for k in range(0 if equal_size else count):
            size = 0.0
            for j in range(d):
                size += free[k, j] / out[0, j] / d
            moved |= abs(size - sizes[k]) > SETTLED * size
            sizes[k] = size
        if not moved:
            break
    _multiply_first(sizes, out)


@internal
def _multiply_first(sizes: Floats, out: Floats) -> None:
    for k in range(out.shape[0] - 1, -1, -1):
        for j in range(out.shape[1]):
            out[k, j] = sizes[k] * out[0, j]


@compiled
def untilted(free: Floats, weights: Floats, equal_size: bool, equal_shape: bool) -> Floats:
    """For variances (K, d)."""
    out = np.zeros(free.shape)
    _fit_widths(free, weights, equal_size, equal_shape, np.zeros(free.shape[0]), out)
    return out


@compiled
def scaled(free: Floats, weights: Floats, equal_size: bool, sizes: Floats, rounds: int) -> Floats:
    """For matrices (K, d, d): of equal size and otherwise free, or else multiples of one.

    `sizes` holds a guess, and is overwritten.
    """
    count, d, _ = free.shape
    out, work = np.zeros(free.shape), np.zeros((2, d, d))
    flat, flat_out = free.reshape((count, d * d)), out.reshape((count, d * d))
    if equal_size:
        for k in range(count):
            sizes[k] = math.exp(-2 * whiten(free[k], work[0]) / d)
        _equalize(flat, weights, sizes, flat_out)
        return out
    for _ in range(rounds):
        clear(out[0])
        for k in range(count):
            add_row(flat_out, 0, weights[k] / sizes[k], flat, k)
        invert(out[0], work[0], work[1])
        for k in range(count):
            sizes[k] = dot(work.reshape((2, d * d)), 1, flat, k) / d
    _multiply_first(sizes, flat_out)
    return out


@internal
def _rotate(rows: Floats, i: int, j: int, cosine: float, sine: float) -> None:
    for m in range(rows.shape[1]):
        a, b = rows[i, m], rows[j, m]
        rows[i, m], rows[j, m] = cosine * a + sine * b, cosine * b - sine * a


@internal
def _turn_axes(
    axes: Floats, images: Floats, weights: Floats, seen: Floats, variances: Floats
) -> None:
    """Rotate common axes in one plane at a time, by the angle that is best while the `variances`
    stand (Flury and Gautschi 1986). The axes' `images` and the variances `seen` along them follow.
    """
    count, d = seen.shape
    for i in range(d):
        for j in range(i):
            along = across = 0.0
            for k in range(count):
                contrast = weights[k] * (1 / variances[k, j] - 1 / variances[k, i])
                along += contrast * (seen[k, i] - seen[k, j]) / 2
                across += contrast * dot(images[k], i, axes, j)
            angle = math.atan2(across, along) / 2
            cosine, sine = math.cos(angle), math.sin(angle)
            _rotate(axes, i, j, cosine, sine)
            for k in range(count):
                _rotate(images[k], i, j, cosine, sine)
                both, seen[k, i] = seen[k, i] + seen[k, j], dot(images[k], i, axes, i)
                seen[k, j] = both - seen[k, i]


@compiled
def tilted(free: Floats, weights: Floats, equal_size: bool, axes: Floats, rounds: int) -> Floats:
    """For matrices (K, d, d): of equal shape along their own `axes` (K, d, d), which are rows, or
    of their own shapes along common ones (1, d, d), which are improved in place.
    """
    count, d, _ = free.shape
    common, sizes = axes.shape[0] == 1, np.zeros(count)
    images, out = np.zeros(free.shape), np.zeros(free.shape)
    seen, variances = np.zeros((count, d)), np.zeros((count, d))
    for done in range(rounds + 1 if common else 1):
        if done:
            _turn_axes(axes[0], images, weights, seen, variances)
        for k in range(count):
            own = axes[0 if common else k]
            if not done:
                product(own, free[k], images[k])
            # Unlike eigenvalues, these stay positive where features differ widely in scale.
            for j in range(d):
                seen[k, j] = dot(images[k], j, own, j)
        _fit_widths(seen, weights, equal_size, not common, sizes, variances)
    for k in range(count):
        clear(images[k])
        for j in range(d):
            add_row(images[k], j, math.sqrt(variances[k, j]), axes[0 if common else k], j)
        gram(images[k], out[k])
    return out
