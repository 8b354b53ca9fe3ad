"""The steps that Student-t components and the power transform add to a block."""

import math

from gmmstudio.mixture.kernel.block import WEIGHT
from gmmstudio.mixture.kernel.simd import (
    WIDE,
    add_totals,
    exp,
    load,
    log,
    store,
    where_greater,
    wide,
)
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.jit import internal

# The rows of `Terms.transform`. The first is subtracted as the points are read.
ZERO, CENTER, LOW, HIGH, POWER = range(5)
# The rows of the t's scratch, before two for each component.
OBSERVED, CONSTANT, SLOPE, TAIL_ROWS = range(4)


@internal
def transform(table: Floats, origin: Floats, values: Floats, powers: Floats, width: int) -> None:
    """Transform `values` in place, and subtract the origin. NaN stays NaN.

    `powers` gets d rows of derivatives by the powers, d of logs, and the log of the Jacobian.
    """
    d = table.shape[1]
    for column in range(0, width, WIDE):
        jacobian = wide(0.0)
        for j in range(d):
            zero, center, power = table[ZERO, j], table[CENTER, j], table[POWER, j]
            power = power if abs(power) > 1e-5 else 1e-5
            low, high = table[LOW, j] - zero, table[HIGH, j] - zero
            value = load(values, j, column)
            inside = where_greater(value, low, where_greater(value, high, high, value), low)
            logs = log(inside * (1 / center))
            raised = exp(power * logs)
            bent = (raised - 1.0) * (center / power)
            beyond = (value - inside) * raised * center / inside
            store(values, j, column, bent + beyond + (zero + center - origin[j]))
            derivative = (center * logs * raised - bent) * (1 / power)
            store(powers, j, column, where_greater(value, -1e300, derivative, 0.0))
            logs = where_greater(value, -1e300, logs, 0.0)
            store(powers, d + j, column, logs)
            jacobian += (power - 1) * logs
        store(powers, 2 * d, column, jacobian)


@internal
def weigh_derivatives(powers: Floats, d: int, weighed: Floats, width: int) -> None:
    """Append the derivatives by the powers to the d + 1 rows of `block.weigh`, weighted alike."""
    for j in range(d):
        for column in range(0, width, WIDE):
            store(weighed, d + 1 + j, column, load(powers, j, column) * load(weighed, d, column))


@internal
def add_logs(
    powers: Floats, notes: Floats, joint: Floats, noise_row: int, width: int, out: Floats
) -> None:
    """Sum each feature's logs and their squares, less the noise's share if its row is not 0."""
    d = powers.shape[0] // 2
    for j in range(d):
        first = second = wide(0.0)
        for column in range(0, width, WIDE):
            weight, logs = load(notes, WEIGHT, column), load(powers, d + j, column)
            if noise_row:
                weight = weight - load(joint, noise_row, column)
            first += weight * logs
            second += weight * logs * logs
        add_totals(out, j, 0, first, second)


@internal
def _t_constant(freedom: float, observed: float) -> float:
    """The log of the t's normalizing constant over the Gaussian's."""
    half = freedom / 2
    return math.lgamma(half + observed / 2) - math.lgamma(half) - observed / 2 * math.log(half)


@internal
def count_observed(freedom: float, d: int, ends: Integers, count: int, tails: Floats) -> None:
    """Write each point's number of observed values, its t constant and that one's derivative."""
    before, constant, slope, step = -1, 0.0, 0.0, 1e-4 * freedom
    for n in range(tails.shape[1]):
        observed = d - (ends[n + 1] - ends[n] if n < count else 0)
        if observed != before:
            before, constant = observed, _t_constant(freedom, observed)
            rise = _t_constant(freedom + step, observed) - _t_constant(freedom - step, observed)
            slope = rise / (2 * step)
        tails[OBSERVED, n], tails[CONSTANT, n], tails[SLOPE, n] = observed, constant, slope


@internal
def to_student(freedom: float, peaks: Floats, joint: Floats, tails: Floats, width: int) -> None:
    """Turn Gaussian log-joints, which are `peaks` (K,) at the means, into Student's.

    For each point and component, `tails` gets the E-step's robust weight u (Peel and McLachlan
    2000), and the log-density's derivative by the degrees of freedom.
    """
    for k in range(peaks.shape[0]):
        peak = peaks[k]
        for column in range(0, width, WIDE):
            ratio = (peak - load(joint, k, column)) * (2 / freedom)  # squared distance / freedom
            ratio = where_greater(ratio, 0.0, ratio, 0.0)
            exponent, logs = load(tails, OBSERVED, column) + freedom, log(ratio + 1.0)
            store(joint, k, column, peak + load(tails, CONSTANT, column) - 0.5 * exponent * logs)
            u = exponent / (freedom * (ratio + 1.0))
            slope = load(tails, SLOPE, column) + 0.5 * (u * ratio - logs)
            store(tails, TAIL_ROWS + 2 * k, column, u)
            store(tails, TAIL_ROWS + 2 * k + 1, column, slope)


@internal
def apply_robust_weights(
    tails: Floats, joint: Floats, count: int, width: int, sums: Floats
) -> None:
    """Scale the responsibilities by u, after adding to the last two columns of `sums`."""
    for k in range(count):
        mass = slope = wide(0.0)
        for column in range(0, width, WIDE):
            share = load(joint, k, column)
            mass += share
            slope += share * load(tails, TAIL_ROWS + 2 * k + 1, column)
            store(joint, k, column, share * load(tails, TAIL_ROWS + 2 * k, column))
        add_totals(sums, k, sums.shape[1] - 2, mass, slope)
