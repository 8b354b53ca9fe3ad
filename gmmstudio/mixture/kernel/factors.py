"""Maximum-likelihood factor analysis of one covariance, by Fisher scoring.

With each feature in units of its unique deviation, the best loadings lie along the matrix's
leading axes. Orthogonal iteration follows those axes while the unique variances are improved.
"""

import math

import numpy as np

from gmmstudio.mixture.kernel.matrices import add_row, clear, dot, gram, product, whiten
from gmmstudio.support.arrays import Floats
from gmmstudio.support.jit import compiled, internal

POWER_STEPS = 8
# Added to the information, which is singular where a factor loads on two features alone.
DAMPING = 0.01


@compiled
def fit_factors(
    free: Floats, guess: Floats, axes: Floats, least: Floats, settled: float, rounds: int
) -> Floats:
    """The factor model's covariance that is likeliest for `free` (d, d), sought from `guess`.

    `axes` (factors, d) holds independent rows, and is overwritten. Unique variances stay above
    `least` (d,), and are refitted until their relative steps are shorter than `settled`.
    """
    factors, d = axes.shape
    squares, vectors = np.zeros((3, d, d)), np.zeros((3, d))
    loadings, small = np.zeros((factors, d)), np.zeros((2, factors, factors))
    scaled, information, root, common = squares[0], squares[1], squares[2], np.zeros((d, d))
    deviations, excess, step = vectors[0], vectors[1], vectors[2]

    # What the other features cannot tell of each is a little more than its unique variance.
    whiten(guess, root)
    for i in range(d):
        precision = 0.0
        for j in range(i, d):
            precision += root[j, i] * root[j, i]
        deviations[i] = math.sqrt(max(1 / precision, least[i]))
    _follow_axes(guess, deviations, scaled, axes, loadings, small)

    for done in range(rounds):
        _follow_axes(free, deviations, scaled, axes, loadings, small)
        _best_loadings(scaled, axes, small[0], loadings)
        gram(loadings, common)
        gram(axes, information)
        for i in range(d):
            excess[i] = scaled[i, i] - common[i, i] - 1
            is_held = excess[i] < 0 and deviations[i] <= math.sqrt(least[i])
            for j in range(i + 1):
                information[i, j] = ((i == j) - information[i, j]) ** 2
            information[i, i] += 1e300 if is_held else DAMPING
        whiten(information, root)  # the step is the information's inverse times the excess
        for i in range(d):
            step[i] = 0.0
        for i in range(d):
            add_row(vectors, 2, dot(root, i, vectors, 1), root, i)
        if dot(vectors, 2, vectors, 2) < settled * settled or done == rounds - 1:
            break
        for i in range(d):
            change = math.sqrt(min(max(1 + step[i], 1 / 3), 3))
            deviations[i] = max(deviations[i] * change, math.sqrt(least[i]))
            for axis in range(factors):
                axes[axis, i] /= change

    for i in range(d):
        for j in range(d):
            common[i, j] = (common[i, j] + (i == j)) * (deviations[i] * deviations[j])
    return common


@internal
def _follow_axes(
    matrix: Floats, deviations: Floats, scaled: Floats, axes: Floats, images: Floats, small: Floats
) -> None:
    """Write the matrix in these units to `scaled`, and turn `axes` toward its leading ones."""
    factors, d = axes.shape
    for i in range(d):
        for j in range(d):
            scaled[i, j] = matrix[i, j] / (deviations[i] * deviations[j])
    for _ in range(POWER_STEPS):
        product(axes, scaled, images)
        for i in range(factors):
            add_row(images, i, -0.5, axes, i)  # widens the lead of the variances above 1
            for j in range(i + 1):
                small[0, i, j] = dot(images, i, images, j)
        whiten(small[0], small[1])
        product(small[1], images, axes)


@internal
def _best_loadings(scaled: Floats, axes: Floats, surplus: Floats, out: Floats) -> None:
    """Along orthonormal `axes`: the Cholesky factor of the covariance there that is not unique."""
    factors = axes.shape[0]
    product(axes, scaled, out)
    for i in range(factors):
        for j in range(factors):
            surplus[i, j] = dot(out, i, axes, j) - (i == j)
    clear(out)
    for i in range(factors):
        if surplus[i, i] > 0:  # or else the factor explains nothing
            for j in range(i, factors):
                add_row(out, i, surplus[i, j] / math.sqrt(surplus[i, i]), axes, j)
                if j > i:
                    add_row(surplus, j, -surplus[i, j] / surplus[i, i], surplus, i)
