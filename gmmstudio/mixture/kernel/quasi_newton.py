"""L-BFGS steps on top of EM's (after Jamshidian and Jennrich 1997), and the family's Newton step.

EM's step is the gradient times the inverse of the complete-data information, so it serves as
L-BFGS's first guess, and gives the gradient at no further pass over the data.

Parameters are flat here: the weights (the noise's last), means, covariances, any answers'
probabilities, and then the family's. Those are 1 / freedom, in which the likelihood is nearly
quadratic, and the powers.
"""

import numpy as np

from gmmstudio.mixture.kernel.matrices import add_row, dot, invert, product
from gmmstudio.support.arrays import Floats
from gmmstudio.support.jit import compiled, internal

PAIRS = 8
# The memory's rows come in threes: for the new point, for the last, then for each pair's change.
POINT, GRADIENT, STEP = range(3)
LAST, FIRST_PAIR, ROWS = 3, 6, 6 + 3 * PAIRS
# EM's step is too short in every direction; twice its length is the most that is always safe.
STRETCH = 2.0
# A step leaves at least this share of each weight and variance.
KEPT = 0.3
# A step is remembered only if the slope along it fell by this share (the curvature condition).
LEAST_CURVATURE = 1e-3
# The longest Newton steps, of 1 / freedom and of a power.
FREEDOM_STEP, POWER_STEP = 0.1, 0.5


@compiled
def propose(
    point: Floats,
    target: Floats,
    family: Floats,
    covariances: Floats,
    floor: Floats,
    k: int,
    memory: Floats,
    pairs: int,
    reach: float,
) -> tuple[Floats, int, float]:
    """The quasi-Newton step from `point`, where EM would go to `target`; then `pairs` and `reach`.

    `pairs` counts the curvature pairs in `memory`, and is -1 at first. `reach` multiplies the
    step's length. `covariances` are the point's, as (K or 1, d or 1, d or 1). Variances stay
    above half of `floor` (d,). `family` is empty, or what `family_step` gave.
    """
    size, d = point.shape[0], floor.shape[0]
    count, rows, columns = covariances.shape
    for i in range(size):
        memory[POINT, i], memory[GRADIENT, i], memory[STEP, i] = point[i], 0.0, target[i] - point[i]
    _gradient(
        point, memory[STEP], covariances, k, d, np.zeros((3, rows, columns)), memory[GRADIENT]
    )
    for row in range(family.shape[0]):
        add_row(memory, GRADIENT + row, 1.0, family, row)
    curved = _remember(memory, FIRST_PAIR + 3 * (pairs % PAIRS), pairs >= 0)
    if pairs < 0:
        return target, 0, 1.0
    # Where the likelihood curves upward, as it does leaving a saddle, steps grow instead.
    pairs, reach = (pairs + 1, 1.0) if curved else (pairs, 2 * reach)
    _two_loop_recursion(memory, pairs, np.zeros((2, PAIRS)))

    length, step, proposed, total = reach, memory[STEP], np.zeros(size), 0.0
    for i in range(k + 1):
        length = _shortened(length, point[i], step[i], 0.0)
    for c in range(count):
        for j in range(columns):
            i = k + 1 + k * d + (c * rows + (j if rows > 1 else 0)) * columns + j
            length = _shortened(length, point[i], step[i], floor[j] / 2)
    for i in range(size):
        proposed[i] = point[i] + length * step[i]
    for i in range(k + 1):
        total += proposed[i]
    for i in range(k + 1):
        proposed[i] /= total
    return proposed, pairs, reach


@internal
def _gradient(
    point: Floats, step: Floats, covariances: Floats, k: int, d: int, work: Floats, out: Floats
) -> None:
    """The information times EM's step."""
    count, rows, columns = covariances.shape
    precision, change, half = work[0], work[1], work[2]
    for c in range(k + 1):
        out[c] = step[c] / point[c] if point[c] > 0 else 0.0
    for c in range(k):
        weight = point[c] + step[c]
        mean, spread = k + 1 + c * d, k + 1 + k * d + c % count * rows * columns
        if c < count:
            invert(covariances[c], half, precision)
        for i in range(d if rows == 1 else 0):
            j, shift = i if i < columns else 0, step[mean + i]
            out[mean + i] = weight * precision[0, j] * shift
            squared = precision[0, j] * precision[0, j]
            out[spread + j] += 0.5 * weight * (step[spread + j] + shift * shift) * squared
        if rows == 1:
            continue
        for i in range(d):
            for j in range(d):
                out[mean + i] += weight * precision[i, j] * step[mean + j]
                change[i, j] = (0.5 if count < k else 0.5 * weight) * step[spread + i * d + j]
        if c < count:
            product(precision, change, half)
            for i in range(d):
                for j in range(i + 1):
                    out[spread + i * d + j] = out[spread + j * d + i] = dot(half, i, precision, j)


@internal
def _remember(memory: Floats, pair: int, has_last: bool) -> bool:
    """Make the new point the last. The change becomes a pair if it is curved; return whether."""
    curvature = slope = 0.0
    for i in range(memory.shape[1] if has_last else 0):
        move = memory[POINT, i] - memory[LAST + POINT, i]
        curvature += move * (memory[LAST + GRADIENT, i] - memory[GRADIENT, i])
        slope += move * memory[LAST + GRADIENT, i]
    curved = curvature > LEAST_CURVATURE * abs(slope)
    for row in range(3):
        sign = 1.0 if row == POINT else -1.0
        for i in range(memory.shape[1] if curved else 0):
            memory[pair + row, i] = sign * (memory[row, i] - memory[LAST + row, i])
        for i in range(memory.shape[1]):
            memory[LAST + row, i] = memory[row, i]
    return curved


@internal
def _two_loop_recursion(memory: Floats, pairs: int, notes: Floats) -> None:
    """L-BFGS's recursion, which turns the new point's EM step into its own."""
    held = pairs if pairs < PAIRS else PAIRS
    for age in range(held):
        pair = FIRST_PAIR + 3 * ((pairs - 1 - age) % PAIRS)
        notes[0, age] = curvature = dot(memory, pair + POINT, memory, pair + GRADIENT)
        notes[1, age] = alpha = dot(memory, pair + POINT, memory, GRADIENT) / curvature
        add_row(memory, GRADIENT, -alpha, memory, pair + GRADIENT)
        add_row(memory, STEP, -alpha, memory, pair + STEP)
    for i in range(memory.shape[1]):
        memory[STEP, i] *= STRETCH
    for age in range(held - 1, -1, -1):
        pair = FIRST_PAIR + 3 * ((pairs - 1 - age) % PAIRS)
        beta = dot(memory, pair + GRADIENT, memory, STEP) / notes[0, age]
        add_row(memory, STEP, notes[1, age] - beta, memory, pair + POINT)


@internal
def _shortened(length: float, value: float, step: float, floor: float) -> float:
    least = floor + KEPT * (value - floor)
    return (least - value) / step if step < 0 and value + length * step < least else length


@compiled
def family_step(
    point: Floats,
    limits: Floats,
    covariances: Floats,
    k: int,
    dots: Floats,
    freedom_slope: float,
    size: float,
) -> Floats:
    """What EM's step leaves alone: the gradient of the family's parameters, and their Newton step
    with the means' drift under it, as two rows like `point`.

    `limits` has their least and largest values as rows. `covariances` are (K or 1, d or 1, d).
    The pass's `dots`, which are empty without powers, are from points of total weight `size`.
    """
    _, rows, d = covariances.shape
    out = np.zeros((2, point.shape[0]))
    first, student = point.shape[0] - limits.shape[1], limits.shape[1] - (d if dots.size else 0)
    if student:
        freedom = 1 / point[first]
        slope = -freedom * freedom * freedom_slope / size
        if _can_move(point[first], slope, limits, 0):
            # Within a few percent of Fisher's information for 1 / freedom.
            information = d * (d + 6) / 2 * freedom * freedom / ((freedom + d) * (freedom + d + 2))
            change = slope / information
            out[0, first] = slope
            out[1, first] = change * (
                FREEDOM_STEP / abs(change) if abs(change) > FREEDOM_STEP else 1
            )
    if not dots.size:
        return out

    work, slopes, drifts = np.zeros((3, rows, d)), np.zeros((3, d)), np.zeros((k, d))
    _power_terms(covariances, dots, work, slopes, drifts)
    curvature, inverse, longest = work[2], work[1], POWER_STEP
    for i in range(d):
        free = _can_move(point[first + student + i], slopes[1, i], limits, student + i)
        out[0, first + student + i], slopes[1, i] = free * slopes[0, i] / size, free * slopes[1, i]
        # The squared logs approximate the second-order term that Gauss-Newton leaves out.
        # A power at its limit gets an infinite curvature, so that it does not move.
        curvature[i % rows, i] += dots[k, i, 1] + 1e-300 if free else 1e300
    invert(curvature, work[0], inverse)
    for i in range(d):
        slopes[2, i] = dot(inverse, i, slopes, 1) if rows > 1 else inverse[0, i] * slopes[1, i]
        longest = abs(slopes[2, i]) if abs(slopes[2, i]) > longest else longest
    for i in range(d):
        out[1, first + student + i] = change = slopes[2, i] * POWER_STEP / longest
        for c in range(k):
            out[1, k + 1 + c * d + i] = drifts[c, i] * change
    return out


@internal
def _can_move(value: float, slope: float, limits: Floats, index: int) -> bool:
    return value < limits[1, index] if slope > 0 else value > limits[0, index]  # type: ignore[no-any-return]


@internal
def _power_terms(
    covariances: Floats, dots: Floats, work: Floats, slopes: Floats, drifts: Floats
) -> None:
    """The `slopes` by the powers where the means stand, and where they move along; in `work[2]`
    the Gauss-Newton curvature of that; and the means' `drifts` (K, d) for a unit of power.

    The dots are of [deviations, 1, derivatives by the powers]; their last entry sums the logs.
    """
    (count, rows, d), k = covariances.shape, drifts.shape[0]
    precision, curvature = work[1], work[2]
    for i in range(d):
        slopes[0, i] = slopes[1, i] = dots[k, i, 0]
    for c in range(k):
        if c < count:
            invert(covariances[c], work[0], precision)
        one = d if rows > 1 else 0
        for i in range(d):
            drifts[c, i] = dots[c, d + 1 + i, one] / (dots[c, d, one] + 1e-300)
            for j in range(0 if rows > 1 else i, d if rows > 1 else i + 1):
                entry = precision[i % rows, j]
                mixed = dots[c, d + 1 + i, j if rows > 1 else 2]
                deviation = dots[c, d, j] if rows > 1 else dots[c, j, 0]
                slopes[0, i] -= entry * mixed
                slopes[1, i] -= entry * (mixed - drifts[c, i] * deviation)
                if j <= i:
                    square = dots[c, d + 1 + i, d + 1 + j if rows > 1 else 1]
                    curvature[i % rows, j] += entry * (
                        square - dots[c, d + 1 + i, one] * drifts[c, j]
                    )
